"""The ways in which a module's `hooks.py` declares what it changes."""

from __future__ import annotations

import sys
from types import ModuleType

from portkit_runtime import _compat as _interpreter
from portkit_runtime._activation import lifecycle as _activation
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.state import ABSENT, Hook
from portkit_runtime._format.errors import PatchError
from portkit_runtime._imports import already_imported as _catch_up
from portkit_runtime._imports import delivery as _delivery
from portkit_runtime._typing import Any, Callable, TypeVar

F = TypeVar("F")
Unless = Callable[[Any], object]


def wrap(target: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Run the decorated function in place of `module:name`, with the original as first argument.

    `unless` is given the imported module; if it returns true, this hook stands down.
    """
    return _decorator("wrap", _checked(target, attribute=True), unless)


def replace(target: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Run the decorated function in place of `module:name`, inside any wrappers."""
    return _decorator("replace", _checked(target, attribute=True), unless)


def after_import(module: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Call the decorated function with the module. It may return a function that undoes it."""
    return _decorator("after_import", _checked(module, attribute=False), unless)


def already_upstream(target: str) -> Callable[[F], F]:
    """Stand the whole module down if the decorated function, given the target, returns true."""
    return _decorator("already_upstream", _checked(target, attribute=None), None)


def assign(
    target: str,
    value: object,
    *,
    key: object = ABSENT,
    new: bool = False,
    unless: Unless | None = None,
) -> None:
    """Set `module:name`, or with `key` an entry in that dict. It must exist unless `new` is set."""
    _declare("assign", _checked(target, attribute=True), value, key=key, new=new, unless=unless)


def stand_in(name: str, source: str | Callable[[], ModuleType]) -> None:
    """Make `import name` give the module named `source`, or the one that `source()` returns."""
    if isinstance(source, str) and source.startswith("."):
        source = f"{sys._getframe(1).f_globals.get('__package__')}{source}"
    if source == name or not (isinstance(source, str) or callable(source)):
        raise PatchError(
            f"{name}: a stand-in is another module's name, or a function that makes one"
        )
    _declare("stand_in", _checked(name, attribute=False), source)


def _checked(target: str, attribute: bool | None) -> str:
    """`attribute` says whether the target must have a part after the colon, or must not."""
    if isinstance(target, str):
        module, colon, rest = target.partition(":")
        parts = [*module.split("."), *(rest.split(".") if colon else ())]
        named = all(part and f"_{part}".replace("-", "_").isidentifier() for part in parts)
        if named and attribute in (None, bool(colon)):
            return target
    form = "package.module:Class.method" if attribute is not False else "package.module"
    raise PatchError(f"{target!r} is not a target", f"Write it as a string like {form!r}.")


def _decorator(kind: str, target: str, unless: Unless | None) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        if not callable(function) and not isinstance(function, (classmethod, property)):
            raise PatchError(f"{target}: the hook is not a function", "Use assign() for a value.")
        _declare(kind, target, function, unless=unless)
        return function

    return decorate


def _declare(kind: str, target: str, value: object, **options: Any) -> None:
    """In `hooks.py` a step waits for the rest of the file; anywhere else it applies at once."""
    patch, imported = _delivery.declaring.patch, _delivery.declaring.imported
    immediate = patch is None or imported is not None
    patch = patch or _activation.patch_for_code_in(sys._getframe(2).f_globals.get("__name__", "?"))
    step = Hook(patch, kind, target, value)
    vars(step).update(options, owner=imported)
    with _state.lock:
        patch.add(step)
    if not immediate:
        return
    module = sys.modules.get(step.module)
    if module is not None and kind in _state.HOOKS and patch.seen.get(step.module) is module:
        _delivery.apply(step, module)
    elif imported is not None and kind != "stand_in":
        _catch_up.reach(patch, step.module)
    else:
        _catch_up.catch_up(patch)
    if imported is None and module is not None:
        _interpreter.forget_compiled()
