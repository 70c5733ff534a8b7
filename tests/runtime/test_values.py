"""assign, stand_in and after_import."""

import importlib.util
import sys

import pytest

from portkit_runtime import PatchError, deactivate
from tests.runtime.lab import state, up


def test_a_constant_moves_where_it_was_imported_and_nowhere_else(lab):
    lab.install(
        "FLAG = False",
        init="from .core import *",
        user="from up import FLAG as ON",
        stranger="FLAG = False",
        late="from up.core import FLAG",
    )
    user, stranger = up("user"), up("stranger")
    lab.hook('assign("up.core:FLAG", True)')
    assert (up().FLAG, user.ON, up("late").FLAG, stranger.FLAG) == (True, True, True, False)
    deactivate()
    assert (up().FLAG, user.ON, up("late").FLAG) == (False, False, False)


def test_a_setting_that_holds_a_function_does_not_take_the_function_along(lab):
    lab.install("from up.maths import relu\nACTIVATION = relu", maths="def relu(): pass")
    lab.hook('assign("up.core:ACTIVATION", abs)')
    assert up().ACTIVATION is abs
    assert up().relu is up("maths").relu is not abs


def test_a_class_is_replaced_in_aliases_and_registries(lab):
    lab.install(
        "class Layer: pass",
        user="""
            from up.core import Layer as L
            class Registry:
                shared = {"layer": L}
                def __init__(self): self.own = [L]
            REGISTRY = Registry()
        """,
    )
    old, user = up().Layer, up("user")

    def holders():
        return {up().Layer, user.L, user.Registry.shared["layer"], *user.REGISTRY.own}

    lab.hook("""
        @after_import("up.core")
        def _(core):
            @replace("up.core:Layer")
            class Fast(core.Layer): pass
    """)
    assert [cls.__name__ for cls in holders()] == ["Fast"]
    deactivate()
    assert holders() == {old}


def test_entries_and_attributes_old_and_new(lab):
    lab.install("TABLE = {'a': 1}\nclass Base: size = 1\nclass Sub(Base): pass")
    lab.hook("""
        assign("up.core:TABLE", 2, key="a")
        assign("up.core:TABLE", 3, key=None, new=True)
        assign("up.core:Sub.size", 4)
        assign("up.core:EXTRA", 5, new=True)
    """)
    core = up()
    assert (core.TABLE, core.Base.size, core.Sub.size, core.EXTRA) == ({"a": 2, None: 3}, 1, 4, 5)
    deactivate()
    assert core.TABLE == {"a": 1}
    assert "size" not in vars(core.Sub)
    assert not hasattr(core, "EXTRA")


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ('assign("up.core:TABEL", 1)', "no attribute 'TABEL'"),
        ('assign("up.core:TABLE", 1, key="b")', "no key 'b'"),
        ('assign("up.core:TABLE", 2, key="a", new=True)', "exists"),
        ('assign("up.core:f", 1, key="a")', "not a dict"),
        ('wrap("up.core:f")(print); assign("up.core:f", 1)', "wraps it"),
    ],
)
def test_an_assignment_that_would_mislead_is_refused(lab, hook, message):
    lab.install("TABLE = {'a': 1}\ndef f(): pass")
    up()
    with pytest.raises(PatchError, match=message):
        lab.hook(hook)


def test_a_new_value_that_upstream_has_gained_is_upstream(lab):
    lab.install("SIZE = 1024")
    lab.hook('assign("up.core:SIZE", 1024, new=True)')
    assert (up().SIZE, state()) == (1024, "already upstream")


def test_a_stand_in_for_a_package_that_is_not_installed(lab):
    lab.install("import absent.sub\nfrom absent_too import count")
    hooks = """
        import types
        stand_in("absent", lambda: types.ModuleType("absent"))
        stand_in("absent.sub", ".facade")
        stand_in("absent_too", ".facade")
    """
    lab.hook(hooks, files={"facade.py": "def count(): return 8"})
    assert importlib.util.find_spec("absent")
    assert state() == "waiting"
    assert (up().count(), up().absent.sub.count(), state()) == (8, 8, "applied")
    deactivate()
    assert importlib.util.find_spec("absent") is None


def test_a_stand_in_displaces_a_module_that_was_imported(lab):
    lab.install("def f(): return 1", user="from up import core\nfrom up.core import f")
    user, real = up("user"), up()
    lab.hook('stand_in("up.core", ".other")', files={"other.py": "def f(): return 2"})
    assert (up().f(), user.core.f(), user.f()) == (2, 2, 2)
    deactivate()
    assert (sys.modules["up.core"], user.core, user.f()) == (real, real, 1)


def test_a_stand_in_whose_own_import_needs_it(lab):
    lab.install("def count(): return 8\nimport up.user", user="import absent")
    lab.hook('stand_in("absent", "up.core")')
    assert importlib.import_module("absent").count() == up("user").absent.count() == 8


def test_after_import_runs_once_and_can_be_undone(lab):
    lab.install("LOG = []")
    lab.hook("""
        @after_import("up.core")
        def _(core):
            core.LOG.append("on")
            return lambda: core.LOG.append("off")
    """)
    assert up().LOG == ["on"]
    lab.activate("fix")
    deactivate()
    assert up().LOG == ["on", "off"]


def test_added_files_are_importable_beside_hooks(lab):
    lab.install("def f(): return 1")
    hooks = '@replace("up.core:f")\ndef f():\n    from up.vendor.logic import N\n    return N'
    files = {"files/src/up/vendor/logic.py": "from ..core import f\nN = 7"}
    lab.hook(hooks, manifest='runtime = "hooks"', files=files)
    assert up().f() == 7
    deactivate()
    with pytest.raises(ImportError):
        up("vendor.logic")
