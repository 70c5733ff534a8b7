"""Hooks beside other import hooks, threads, lazy packages and tracers."""

import importlib
import inspect
import pickle
import shutil
import sys
import warnings

import pytest

from portkit_runtime import PatchError, deactivate
from tests.runtime.lab import diff, needs_torch, state, up, write

ONE = "def f(): return 1\n"
PLUS_ONE = 'wrap("up.core:f")(lambda original: original() + 1)\n'
TYPED = "SIZE = 4\nHALF = SIZE // 2\ndef typed(x: int): pass\n"


@pytest.fixture(params=["hooks", "overlay"])
def eight(lab, request):
    """The module `fix` makes SIZE 8, in either way."""
    lab.install(TYPED)
    if request.param == "hooks":
        lab.module("fix", 'assign("up.core:SIZE", 8)')
    else:
        lab.module("fix", files={"1.patch": diff("up/core.py", TYPED, TYPED.replace("4", "8"))})
    return lab


def test_typeguard_and_a_module_both_hold(eight):
    script = """
        import typeguard
        typeguard.install_import_hook("up")
        import up.core
        try:
            up.core.typed("text")
        except typeguard.TypeCheckError:
            print(up.core.SIZE, up.core.HALF)
    """

    assert eight.output(script, patches="fix") == ["8", "4"]


@pytest.mark.parametrize("change", ["[Ahead, *sys.meta_path]", "before"])
def test_a_new_list_of_finders_does_not_defeat_ours(eight, change):
    script = f"""
        import sys
        from importlib.machinery import PathFinder as Ahead
        before = [finder for finder in sys.meta_path if "portkit" not in finder.__module__]
        sys.meta_path = {change}
        import up.core
        print(up.core.SIZE)
    """

    assert eight.output(script, patches="fix") == ["8"]


def test_a_call_just_after_activate_is_patched_in_every_thread(lab):
    lab.install("import time\ntime.sleep(0.005)\n" + ONE)
    lab.module("fix", PLUS_ONE)
    script = """
        import importlib, os, sys, threading, portkit_runtime
        sys.setswitchinterval(1e-6)
        barrier, seen = threading.Barrier(8), []
        def work(imports_first):
            barrier.wait()
            if imports_first:
                importlib.import_module("up.core")
            portkit_runtime.activate("fix", path=os.environ["LAB_PATCHES"])
            seen.append(importlib.import_module("up.core").f())
        for _ in range(20):
            threads = [threading.Thread(target=work, args=[n % 2]) for n in range(8)]
            for step in ("start", "join"):
                for thread in threads:
                    getattr(thread, step)()
            portkit_runtime.deactivate()
            del sys.modules["up.core"], sys.modules["up"]
        print(len(seen), *set(seen))
    """

    assert lab.output(script) == ["160", "2"]


def test_a_hooked_file_runs_with_its_globals_as_its_locals(lab):
    lab.install(f"import sys\n{ONE}SAME = sys._getframe().f_locals is globals()\nEARLY = f()")
    lab.hook(PLUS_ONE)

    assert (up().SAME, up().EARLY) == (True, 2)


def test_pydantics_generics_pickle_from_a_hooked_file(lab):
    model = """
        import typing, pydantic
        T = typing.TypeVar("T")
        class Box(pydantic.BaseModel, typing.Generic[T]):
            item: T
        IntBox = Box[int]
        def f(): return 1
    """
    lab.install(model)
    lab.hook(PLUS_ONE)

    assert pickle.loads(pickle.dumps(up().IntBox(item=1))).item == 1


def test_a_name_is_hooked_at_once_in_any_block(lab):
    core = "try:\n    import absent\nexcept ImportError:\n    def f(): return 1\n    EARLY = f()"
    lab.install(core)
    lab.hook(PLUS_ONE)

    assert up().EARLY == 2


def test_a_hooked_files_warning_points_at_its_importer(lab):
    core = f'"""Old."""\nimport warnings\n{ONE}warnings.warn("old", stacklevel=2)'
    lab.install(core, user="import up.core")
    lab.hook(PLUS_ONE)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        up("user")

    assert [warning.filename for warning in caught] == [up("user").__file__]
    assert up().__doc__ == "Old."


LAZY = {
    "function": """
        def __getattr__(name):
            if name != "Model": raise AttributeError(name)
            from up.core import Model
            return Model
    """,
    "class": """
        import importlib, sys, types
        class Lazy(types.ModuleType):
            def __getattr__(self, name):
                if name != "Model": raise AttributeError(name)
                self.Model = importlib.import_module("up.core").Model
                return self.Model
        sys.modules[__name__] = lazy = Lazy(__name__)
        lazy.__path__, lazy.__spec__ = __path__, __spec__
    """,
}
MODEL = "class Model:\n    def f(self): return 1"
ON_MODEL = 'wrap("up:Model.f")(lambda original, self: original(self) + 1)'


@pytest.mark.parametrize("asked", ["up", "up.core"])
@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_package_stays_lazy(lab, kind, asked):
    lab.install(MODEL, init=LAZY[kind])
    lab.hook(ON_MODEL)
    package = importlib.import_module("up")

    assert not hasattr(package, "absent")
    assert ("up.core" in sys.modules, state()) == (False, "waiting")
    assert (importlib.import_module(asked).Model().f(), state()) == (2, "applied")
    assert package.Model().f() == 2


@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_name_that_is_defined_already_is_hooked_at_once(lab, kind):
    lab.install(MODEL, init=LAZY[kind])
    model = up().Model()
    lab.hook(ON_MODEL)

    assert model.f() == 2


def test_a_lazy_package_is_left_as_it_was(lab):
    lab.install(MODEL, init=LAZY["function"])
    package = importlib.import_module("up")
    before = package.__getattr__
    lab.hook(ON_MODEL)
    deactivate()

    assert (package.__getattr__, package.Model().f()) == (before, 1)


def test_a_name_that_a_lazy_package_does_not_list_fails_at_once(lab):
    lab.install(MODEL, init=LAZY["function"] + "    __all__ = ['Model']")
    lab.hook(ON_MODEL.replace("Model", "Modle"))

    with pytest.raises(PatchError, match="has no attribute 'Modle'"):
        importlib.import_module("up")


@needs_torch
def test_torch_fx_traces_a_hooked_forward(lab):
    lab.install("""
        import torch
        class Plain(torch.nn.Module):
            def forward(self, x, mask): return x + mask
        class Keyword(torch.nn.Module):
            def forward(self, x, mask, *, by=1): return x * by + mask
        class Starred(torch.nn.Module):
            def forward(self, x, *rest, **options): return x + rest[0]
        class Inherited(Keyword): pass
        class Replaced(torch.nn.Module):
            def forward(self, x, mask, **options): return x
    """)
    hooks = """
        @wrap("up.core:Plain.forward")
        @wrap("up.core:Keyword.forward")
        @wrap("up.core:Starred.forward")
        @wrap("up.core:Inherited.forward")
        @wrap("up.core:Replaced.forward")
        def tenfold(original, self, *args, **kwargs): return original(self, *args, **kwargs) * 10
        @replace("up.core:Replaced.forward")
        def forward(self, x, mask, **options): return x + mask * 2
    """
    lab.module("fix", hooks)
    script = """
        import torch, up.core as core
        for kind in (core.Plain, core.Keyword, core.Starred, core.Inherited, core.Replaced):
            print(int(torch.fx.symbolic_trace(kind())(torch.ones(1), torch.ones(1))))
    """

    assert lab.output(script, patches="fix") == ["20", "20", "20", "200", "30"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs deferred annotations")
@pytest.mark.parametrize(
    "hook",
    [
        'wrap("up.core:{}")(lambda original, x: 2)',
        'replace("up.core:{}", only_here=True)(lambda x: 2)',
    ],
)
def test_deferred_annotations_stay_deferred(lab, hook):
    lab.install("def f(x: Tensor): return 1\ndef g(x: Later): return 1\nclass Later: pass")
    lab.hook(hook.format("f") + "\n" + hook.format("g"))

    assert up().f(0) == 2
    assert list(inspect.signature(up().f).parameters) == ["x"]
    assert inspect.signature(up().g).parameters["x"].annotation is up().Later


def test_an_overlay_says_that_it_cannot_read_a_zip(lab):
    lab.install(TYPED)
    lab.module("fix", files={"1.patch": diff("up/core.py", TYPED, TYPED.replace("4", "8"))})
    archive = shutil.make_archive(lab.root / "packed", "zip", lab.site)

    done = lab.python("import up.core", patches="fix", PYTHONPATH=archive)

    assert done.returncode == 2
    assert "zip archive" in done.stderr


def test_an_overlay_warns_that_coverage_reads_the_installed_file(lab):
    lab.install(TYPED)
    lab.module("fix", files={"1.patch": diff("up/core.py", TYPED, "\n" + TYPED)})

    done = lab.python("import up.core", "-m", "coverage", "run", patches="fix")

    assert "its lines for that file will be wrong" in done.stderr


@pytest.mark.parametrize(
    "hooks",
    [
        """
        @replace("up.core:f")
        def f(): return _original() + 1
        @after_import("up.core")
        def save(module):
            global _original
            _original = module.f
        """,
        """
        @replace("up.core:f")
        def f():
            from user import patched
            return patched()
        """,
        """
        @replace("up.core:f")
        def f():
            from . import kept
            return kept._original() + 1
        """,
    ],
)
def test_an_original_saved_after_the_replacement_applied_stays_the_original(lab, hooks):
    kept = "from up import core\n_original = core.f\ndef patched(): return _original() + 1"
    lab.install(ONE)
    write(lab.site, {"user.py": kept})
    lab.hook(hooks, files={"kept.py": kept})

    assert up().f() == 2
