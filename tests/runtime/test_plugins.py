"""Patches as hardware plugins write them: in their own files, for one importer, for kernels."""

import importlib
import importlib.util

import pytest

import portkit_runtime
from portkit_runtime import PatchError
from tests.runtime.lab import diff, needs_torch, state, up, write

SWAPS = {
    "by name": 'replace("up.core:Table", "user:NpuTable")',
    "after import": """
        @after_import("up.core")
        def go(module):
            from user import NpuTable
            replace("up.core:Table")(NpuTable)
    """,
}


@pytest.mark.parametrize("hooks", SWAPS)
@pytest.mark.parametrize("first", ["user", "up.core", "up.runner"])
@pytest.mark.parametrize(
    "vendor",
    [
        "from up.core import Table\nclass NpuTable(Table): ...",
        "import up.core\nclass NpuTable(up.core.Table): ...",
        "from up.runner import make, Table\nclass NpuTable(Table): ...",
    ],
)
def test_a_subclass_is_swapped_in_whichever_file_is_imported_first(lab, hooks, first, vendor):
    lab.install("class Table: ...", runner="from up.core import Table\ndef make(): return Table()")
    write(lab.site, {"user.py": vendor})
    lab.hook(SWAPS[hooks])

    importlib.import_module(first)

    assert type(up("runner").make()).__name__ == "NpuTable"
    assert state() == "applied"


def test_a_wrapper_may_be_named_in_a_file_beside_the_hooks(lab):
    lab.install("def f(): return 1")
    lab.hook('wrap("up.core:f", ".more:f")', files={"more.py": "def f(o): return o() + 1"})

    assert up().f() == 2


@pytest.mark.parametrize("first", ["user", "up.core"])
def test_a_misspelt_replacement_fails_in_either_order(lab, first):
    lab.install("def f(): ...")
    write(lab.site, {"user.py": "import up.core"})
    lab.hook('replace("up.core:f", "user:typo")')

    with pytest.raises(PatchError, match="has no attribute 'typo'"):
        importlib.import_module(first)


def test_an_unchanged_monkeypatch_file_loads_while_the_parent_is_importing(lab):
    lab.install(attn__mla="def f(): return 1")
    write(lab.site, {"up/attn/__init__.py": "from up.attn.mla import f"})
    legacy = "import up.attn.mla\nup.attn.mla.f = lambda: 2"
    hooks = '@after_import("up.attn.mla")\ndef go(module):\n    from . import legacy'
    lab.hook(hooks, files={"legacy.py": legacy})

    assert up("attn.mla").f() == 2


@pytest.mark.parametrize("imported_first", [False, True])
@pytest.mark.parametrize(
    "hooks",
    [
        'assign("up.fast:build", lambda: 2, only_here=True)',
        'replace("up.fast:build", only_here=True)(lambda: 2)',
        'wrap("up.fast:build", only_here=True)(lambda original: original() + 1)',
    ],
)
def test_only_here_changes_one_importer(lab, hooks, imported_first):
    user = "from up.core import build\ndef go(): return build()"
    lab.install("def build(): return 1", fast=user, slow=user)
    if imported_first:
        up("slow"), up("fast")
    lab.hook(hooks)

    assert (up("fast").go(), up("slow").go(), up().build()) == (2, 1, 1)
    portkit_runtime.deactivate()
    assert up("fast").build is up().build


@pytest.mark.parametrize("first", ["user", "up.core"])
@pytest.mark.parametrize(
    ("target", "vendor"),
    [
        ("f", "_f = core.f\ndef new(): return _f() + 1"),
        ("f", "from up.core import f\ndef new(): return f() + 1"),
        ("f", "_f = core.f\ndef helper(): return _f()\ndef new(): return helper() + 1"),
        ("f", "def make(f): return lambda: f() + 1\nnew = make(core.f)"),
        ("f", "def new(f=core.f): return f() + 1"),
        ("f", "core._f = core.f\ndef new(): return core._f() + 1"),
        (
            "f",
            "from unittest.mock import *\n_f = core.f\n@patch.dict({})\ndef new(): return _f() + 1",
        ),
        ("f", "_saved = {'f': core.f}\ndef new(): return _saved['f']() + 1"),
        ("cached", "_f = core.cached\ndef new(): return _f() + 1"),
        ("A.m", "core.A._m = core.A.m\ndef new(self): return self._m() + 1"),
        ("A.c", "_c = core.A.c\ndef new(cls): return _c() + 1"),
    ],
)
def test_a_saved_original_stays_the_original(lab, first, target, vendor):
    lab.install("""
        import functools
        def f(): return 1
        @functools.cache
        def cached(): return 1
        class A:
            def m(self): return 1
            @classmethod
            def c(cls): return 1
    """)
    write(lab.site, {"user.py": f"from up import core\n{vendor}"})
    lab.hook(f'replace("up.core:{target}", "user:new")')
    importlib.import_module(first)

    assert eval(f"{target.replace('A', 'A()')}()", vars(up())) == 2


@pytest.mark.parametrize(
    ("library", "head"),
    [
        ("msgspec", "class A(msgspec.Struct):"),
        ("pydantic", "class A(pydantic.BaseModel):"),
        ("attrs", "@attrs.define\nclass A:"),
        ("attrs", "@attrs.define(slots=False)\nclass A:"),
        ("typing", "class A(typing.NamedTuple):"),
    ],
)
def test_a_fields_default_is_refused(lab, library, head):
    lab.install(f"import {library}\n{head}\n    size: int = 1\n")
    up()

    with pytest.raises(PatchError, match="has its own copy of the default"):
        lab.hook('assign("up.core:A.size", 2)')


TOOL = """\
MODELS = {}
def f(): return 1
EARLY = f()
MODELS["a"] = "A"
def main(): print(EARLY, f(), *MODELS)
"""


@pytest.mark.parametrize("init", ["", "from . import core"])
@pytest.mark.parametrize("ending", ['if __name__ == "__main__":\n    main()', "main()"])
def test_hooks_reach_a_module_run_as_main(lab, init, ending):
    lab.install(TOOL + ending, init=init)
    lab.module(
        "fix",
        'wrap("up.core:f")(lambda f: f() + 1)\nassign("up.core:MODELS", "B", key="b", new=True)',
    )

    assert lab.output("", "-m", "up.core", patches="fix")[-4:] == ["2", "2", "a", "b"]


def test_hooks_and_an_overlay_both_reach_a_packages_main(lab):
    source = TOOL + "main()\n"
    write(lab.site, {"up/__init__.py": "", "up/__main__.py": source})
    files = {"1.patch": diff("up/__main__.py", source, source.replace("return 1", "return 5"))}
    lab.module("fix", 'wrap("up.__main__:f")(lambda f: f() + 1)', 'runtime = "both"', files)

    assert lab.output("", "-m", "up", patches="fix") == ["6", "6", "a"]


KERNEL = """
import triton, triton.language as tl
{decorator}
@triton.jit
def {name}({parameters}):
    tl.store(p, {value})
"""


@needs_torch
@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs triton")
def test_triton_kernels_are_replaced_and_launch(lab):
    def kernel(name, value, decorator="", parameters="p"):
        return KERNEL.format(name=name, value=value, decorator=decorator, parameters=parameters)

    sized = "@triton.heuristics({'N': lambda args: 3})", "p, N: tl.constexpr"
    names = ["plain", "named", "wrapped", "unlaunchable", "misfit"]
    lab.install("".join(kernel(name, 1) for name in names), user="from up.core import *")
    write(lab.site, {"user.py": kernel("ours", "N", *sized)})
    lab.module("plain", kernel("ours", 2, '@replace("up.core:plain")'))
    lab.module("named", 'replace("up.core:named", "user:ours")')
    lab.module("wrapped", 'wrap("up.core:wrapped")(lambda original, p: 0)')
    lab.module("unlaunchable", 'replace("up.core:unlaunchable")(lambda p: 0)')
    lab.module("misfit", kernel("ours", 2, '@replace("up.core:misfit")', "p, q"))
    script = f"""
        import os, portkit_runtime, torch, up.user
        for name in {names}:
            try:
                portkit_runtime.activate(name, path=os.environ["LAB_PATCHES"])
                getattr(up.user, name)[(1,)](x := torch.zeros(1, dtype=torch.int32))
                print(x.item())
            except portkit_runtime.PatchError:
                print("refused")
    """

    assert lab.output(script, TRITON_INTERPRET="1") == ["2", "3", *["refused"] * 3]
