"""What a program may import. Changing any of this breaks somebody's `hooks.py`."""

import inspect
import pkgutil

import portkit_runtime
from portkit_runtime import startup

SURFACE = {
    "PatchError": "message, hint=''",
    "activate": "*selectors, path=None, on_error='raise'",
    "activated": "*selectors, path=None",
    "after_import": "module, *, unless=None",
    "already_upstream": "target",
    "assign": "target, value, *, key=..., new=False, unless=None, only_here=False",
    "deactivate": "*selectors",
    "replace": "target, source=None, *, unless=None, only_here=False",
    "stand_in": "name, source",
    "status": "",
    "wrap": "target, source=None, *, unless=None, only_here=False",
}


def parameters(function):
    plain = [
        part.replace(annotation=part.empty)
        for part in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(plain))[1:-1].replace(
        repr(portkit_runtime._state.registry.ABSENT), "..."
    )


def test_the_public_names_and_their_parameters():
    public = {name: getattr(portkit_runtime, name) for name in portkit_runtime.__all__}
    assert {name: parameters(value) for name, value in public.items()} == SURFACE
    assert {name for name in vars(portkit_runtime) if name[0] != "_"} == {*SURFACE, "startup"}
    assert all(value.__doc__ for value in public.values())


def test_the_only_public_submodule_is_the_one_that_start_up_files_call():
    names = [found.name for found in pkgutil.iter_modules(portkit_runtime.__path__)]
    assert [name for name in names if name[0] != "_"] == ["startup"]
    assert startup.__all__ == ["from_environment", "use_by_default"]
