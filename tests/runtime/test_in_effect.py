"""Ways in which a hook could be listed as applied while the old behaviour lives on."""

import importlib
import multiprocessing
import pkgutil

import pytest

from portkit_runtime import PatchError, deactivate, status
from tests.runtime.lab import diff, state, up

ONE = "def f(): return 1\n"
PLUS_ONE = 'wrap("up.core:f")(lambda original: original() + 1)\n'


@pytest.mark.parametrize("more", ["", 'after_import("up.core")(id)'])
def test_what_a_module_builds_while_it_is_imported_is_patched(lab, more):
    core = """
        def f(): return 1
        COUNT = f()
        BLOCK = 128
        HALF = BLOCK // 2
        def pad(size=BLOCK): return size
        class Layer:
            name = "old"
        class Sub(Layer): pass
        KINDS = (Layer,)
        import up.user
    """
    lab.install(core, user="from up.core import f\nCOUNT = f()")
    hooks = 'assign("up.core:BLOCK", 16)\n@replace("up.core:Layer")\nclass Fast: name = "new"\n'
    lab.hook(PLUS_ONE + hooks + more)
    core = up()
    assert (core.COUNT, up("user").COUNT, core.f(), core.HALF, core.pad()) == (2, 2, 2, 8, 16)
    assert (core.Sub.name, core.KINDS[0].name, state()) == ("new", "new", "applied")
    deactivate()
    assert (core.f(), core.BLOCK, core.Layer.name) == (1, 128, "old")


@pytest.mark.parametrize(
    "core",
    [
        "def f(): return 5\nf = (lambda inner: lambda: inner() - 4)(f)",
        "import typing\n@typing.overload\ndef f(): ...\n" + ONE,
        ONE + "f = f",
        "def g(): return 1\ndef f(): return 5\nglobals()['f'] = g",
        "exec('def f(): return 1', locals())",
        "from up.other import *\nassert 'f' in dir()\ndel f\n" + ONE,
    ],
)
def test_the_last_definition_is_the_one_that_is_hooked_and_only_once(lab, core):
    lab.install(core, other=ONE)
    lab.hook(PLUS_ONE)
    assert (up().f(), up("other").f(), state()) == (2, 1, "applied")
    deactivate()
    assert up().f() == 1


def test_an_assigned_table_is_not_filled_by_the_rest_of_the_module(lab):
    lab.install("NAMES = []\nNAMES.append('cuda')")
    lab.hook('assign("up.core:NAMES", ["npu"])')
    assert up().NAMES == ["npu"]


def test_a_failed_import_leaves_no_hook_behind(lab):
    lab.install("from up.other import f\nimport absent", other=ONE)
    lab.hook(PLUS_ONE)
    with pytest.raises(ImportError):
        up()
    assert (up("other").f(), state()) == (1, "waiting")


def test_a_class_replaced_late_moves_in_attributes_and_defaults(lab, capsys):
    user = """
        from up.core import Layer
        class Table(dict): pass
        TABLE = Table(layer=Layer)
        class Model:
            kind = Layer
            def __init__(self, first=Layer, *, second=Layer): self.kinds = first, second
        class Sub(Layer): pass
    """
    lab.install("class Layer: pass", user=user)
    user, old = up("user"), up().Layer

    def held():
        return {user.TABLE["layer"], user.Model.kind, *user.Model().kinds}

    lab.hook('import up.core\n@replace("up.core:Layer")\nclass Fast(up.core.Layer): pass')
    assert [kind.__name__ for kind in held()] == ["Fast"]
    assert "old class is still the base of up.user.Sub\n" in capsys.readouterr().err
    deactivate()
    assert held() == {old}


def test_a_dataclass_default_is_refused(lab):
    lab.install("import dataclasses\n@dataclasses.dataclass\nclass Config:\n    size: int = 1")
    lab.hook('assign("up.core:Config.size", 2)')
    with pytest.raises(PatchError, match="dataclass field"):
        up()


@pytest.mark.parametrize("hook", [PLUS_ONE, 'assign("up.core:f", 2)'])
def test_a_package_that_rebinds_the_target_fails(lab, hook):
    lab.install(ONE, init="from . import core\ncore.f = lambda: 1")
    lab.hook(hook)
    with pytest.raises(PatchError, match=r"fix: up\.core:f: was rebound"):
        up()


@pytest.mark.parametrize(
    "rebinding",
    [
        "core.C.f = (lambda old: lambda self: old(self))(core.C.f)",
        "old = core.C.f\ncore.C.f = lambda self: old(self)",
        "core.C.old = core.C.f\ncore.C.f = lambda self: self.old()",
        "import functools\ncore.C.f = functools.partialmethod(core.C.f)",
        "class D(core.C):\n    def f(self): return super().f()\ncore.C = D",
    ],
)
def test_a_rebinding_that_goes_round_the_hook_is_no_failure(lab, rebinding):
    lab.install("class C:\n    def f(self): return 1", init=f"from . import core\n{rebinding}")
    lab.hook('replace("up.core:C.f")(lambda self: 2)')
    assert (up().C().f(), state()) == (2, "applied")


def test_a_later_rebinding_is_reported_while_it_lasts(lab, capsys):
    lab.install(ONE)
    lab.hook(PLUS_ONE)
    hooked, up().f = up().f, lambda: 1
    assert (state(), state()) == ("failed", "failed")
    assert capsys.readouterr().err.count("fix: up.core:f: was rebound") == 1
    up().f = hooked
    assert (hooked(), state()) == (2, "applied")


def test_a_target_in_a_package_that_is_not_installed(lab, capsys):
    lab.install(ONE)
    lab.hook('wrap("pu.core:f")(print)', "alone")
    assert "alone is for pu, which is not installed" in capsys.readouterr().err
    lab.hook(PLUS_ONE + 'wrap("pu.core:f")(print)', manifest='package = "up"')
    with pytest.raises(PatchError, match=r"fix: pu\.core:f: pu is not installed"):
        up()


def test_an_overlay_on_a_script_beside_the_package_fails(lab):
    lab.install("N = 1\n")
    patch = b"".join(diff(path, "N = 1\n", "N = 2\n") for path in ("up/core.py", "scripts/a.py"))
    lab.module("fix", files={"1.patch": patch})
    done = lab.python("import up", patches="fix")
    assert done.returncode == 2
    assert "scripts is not installed" in done.stderr


def test_a_module_that_holds_nothing_says_so(lab, capsys):
    lab.module("fix", files={"hook.py": PLUS_ONE})
    lab.activate("fix")
    assert "fix has no hooks.py" in capsys.readouterr().err


def test_an_added_file_that_upstream_hides_fails(lab):
    lab.install(ONE, extra="N = 1")
    lab.hook(PLUS_ONE, manifest='runtime = "hooks"', files={"files/up/extra.py": "N = 2"})
    with pytest.raises(PatchError, match=r"adds up/extra\.py, which exists"):
        up()
    assert status()["fix"]["state"] == "failed"


def test_a_stand_in_below_a_package_that_is_not_installed(lab):
    lab.hook('stand_in("user.sdk.io", ".facade")', files={"facade.py": "N = 8"})
    assert importlib.import_module("user.sdk.io").N == 8


def test_plugin_discovery_sees_added_and_removed_files(lab):
    lab.install(old="N = 1\n")
    files = {"files/up/added.py": "", "files/up/pack/__init__.py": "", "files/up/pack/deep.py": ""}
    lab.module("fix", files={**files, "1.patch": diff("up/old.py", "N = 1\n", None)})
    script = """
        import pkgutil, up
        print(*(found.name for found in pkgutil.walk_packages(up.__path__, "up.")))
    """
    assert lab.output(script, patches="fix") == ["up.added", "up.core", "up.pack", "up.pack.deep"]
    lab.hook("", "hooks", manifest='runtime = "hooks"', files={"files/up/added.py": ""})
    listed = pkgutil.iter_modules(importlib.import_module("up").__path__)
    assert [found.name for found in listed] == ["added", "core", "old"]


def test_workers_from_before_activation_are_mentioned(lab, capsys):
    lab.install(ONE)
    with multiprocessing.get_context("spawn").Pool(1):
        lab.hook(PLUS_ONE)
    assert "workers that are already running stay unpatched" in capsys.readouterr().err
