from itertools import zip_longest

import pytest

from portkit.checks.runner import run_checks
from portkit.model import Result
from portkit.settings import Settings

CORE = '''\
from os import getcwd
from .base import Base, helper as aid

TABLE = {"cpu": 1}


def f(x, y=1):
    """Add."""
    return x + y


class A(Base):
    @property
    def size(self): ...

    @size.setter
    def size(self, value): ...

    @staticmethod
    def make(n): ...
'''
UPSTREAM = {
    "pkg/__init__.py": "from .core import *\n",
    "pkg/base.py": "def helper(a): ...\n\n\nclass Base:\n    def run(self, *, fast=False): ...\n",
    "pkg/core.py": CORE,
}
REPLACE_F = '@replace("pkg.core:f")\ndef f(x, y=1): ...'
WRAP_F = '@wrap("pkg.core:f")\ndef f(original, x, y=1): ...'


@pytest.fixture
def hooks(git, repo, tmp_path):
    """The check of modules with these hooks, after upstream makes `later` changes."""

    def run(*sources, later=None, base=None, manifests=()):
        start = git.commit("Start", UPSTREAM)
        onto = git.commit("Later", later)
        folders = [tmp_path / f"module{number}" for number in range(len(sources))]
        for folder, source, more in zip_longest(folders, sources, manifests, fillvalue=""):
            folder.mkdir()
            manifest = f'format = 1\nsummary = "x"\nbase = "{base or start}"\n{more}\n'
            (folder / "patch.toml").write_text(manifest)
            (folder / "hooks.py").write_text(f"from portkit_runtime import *\n{source}\n")
            (folder / "more.py").write_text("import portkit_runtime as r\nr.assign('pkg:NO', 1)\n")
        result = Result(onto, "main", head=onto, modules=list(map(str, folders)))
        *others, check = run_checks(repo, result, Settings())
        assert {other.result for other in others} == {"skipped"}
        return check

    return run


def core(old, new):
    return {"pkg/core.py": CORE.replace(old, new)}


def test_hooks_that_fit_pass(hooks):
    source = """
CORE = "pkg.core"
@wrap(f"{CORE}:A.run")
def run(original, self, **options): ...
@wrap(CORE + ":A.size.fset")
def size(original, self, new): ...
@replace("pkg:A.make")
def make(n): ...
@wrap("pkg.core:aid")
@wrap("pkg.core:getcwd")
def anything(original, *args, **kwargs): ...
for name in ("f", "aid"):
    wrap(f"pkg.core:{name}")(anything)
assign("pkg.core:TABLE", 2, key="cpu")
assign("pkg.core:A.extra", 2, new=True)
stand_in("sdk", "other")
@after_import("pkg.base")
def _(module): ...
raise SystemExit("never run")
"""
    check = hooks(source, REPLACE_F, later=core('"""Add."""', '"""Sum."""  # comment'))
    assert (check.result, check.reason, check.findings) == ("passed", None, [])


@pytest.mark.parametrize(
    ("source", "later", "said"),
    [
        (REPLACE_F, core("y=1", "y=1, *, z=2"), "does not take z"),
        (WRAP_F, core("y=1", "y=1, z=2"), "does not take z"),
        (WRAP_F, core("x, y=1", "x, step=1"), "takes y where upstream takes step"),
        (WRAP_F, core("x, y=1", "x=0, y=1"), "requires x, which callers may leave out"),
        (WRAP_F, core("x, y=1", ""), "requires x, which upstream does not have"),
        (WRAP_F, core("def f", "def g") | {"pkg/b.py": "def f(): ...\n"}, "defined in pkg.b"),
        (WRAP_F, {"pkg/core.py": None, "pkg/main.py": CORE}, "it moved to pkg.main"),
        (WRAP_F, dict.fromkeys(UPSTREAM), "no module pkg.core"),
        ('wrap("pkg.core:A.runs")(lambda o: 0)', None, "A has no runs"),
        ('wrap("pkg.core:aid")(lambda o: 0)', None, "does not take a"),
        ('wrap("pkg.core:A")(lambda o: 0)', None, "cannot be wrapped"),
        ('wrap("pkg.core.f")(lambda o: 0)', None, "needs a target like"),
        ('assign("pkg.core:TABLE", 2, key="cpu")', core("cpu", "gpu"), "no longer has the key"),
        ('after_import("pkg.gone")(print)', None, "no module pkg.gone"),
        ("from . import more", None, "pkg:NO is missing"),
        ("def (", None, "SyntaxError"),
    ],
)
def test_trouble_names_the_module(hooks, source, later, said):
    check = hooks(source, later=later)
    [finding] = check.findings
    assert (check.result, finding.module) == ("failed", "module0")
    assert said in finding.message


def test_a_changed_body_fails_a_replacement_with_upstreams_diff_and_spares_a_wrapper(hooks):
    [finding] = hooks(REPLACE_F, WRAP_F, later=core("x + y", "x - y")).findings
    assert (finding.module, finding.path, finding.line) == ("module0", "pkg/core.py", 7)
    assert "-    return x + y\n+    return x - y" in finding.detail


def test_two_replacements_of_one_target_fail(hooks):
    [finding] = hooks(REPLACE_F, REPLACE_F).findings
    assert (finding.module, finding.message) == (
        "module1",
        "pkg.core:f is already replaced by module0",
    )


@pytest.mark.parametrize(
    ("source", "base", "said"),
    [
        (REPLACE_F, "1" * 40, "fetch its base"),
        ("assign(input(), 1)", None, "only known at run time"),
        ('assign("torch:x", 1)', None, "torch is not in this repository"),
        ('assign("pkg.core:GONE", 1, unless=bool)', None, "stands down"),
    ],
)
def test_what_cannot_be_told_statically_is_not_a_pass(hooks, source, base, said):
    check = hooks(source, base=base)
    assert check.result == "unavailable"
    assert said in check.reason


def test_a_wrapper_does_not_fit_a_target_that_has_become_async(hooks):
    check = hooks(WRAP_F, later={"pkg/core.py": CORE.replace("def f(", "async def f(")})
    assert "upstream has become async" in check.findings[0].message


SUBCLASS = """\
from pkg.core import A as Theirs
class Ours(Theirs):
    def run(self, *, fast=False): return super().run(fast=fast)
    @staticmethod
    def make(n): return 0
    def extra(self): ...
"""
SAVED = "from pkg import core\n_f = core.f\ndef f(x, y=1): return _f(x, y) or 1\n"
BY_NAME = 'replace("pkg.core:A", "vendor.table:Ours")'


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    """A plugin's package beside the patches, with upstream's checkout importable too."""
    folder = tmp_path / "plugin" / "vendor"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text("from .saved import f as calling\n")
    (folder / "table.py").write_text(SUBCLASS + "def short(x): ...\n")
    (folder / "saved.py").write_text(SAVED)
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.syspath_prepend(".")


@pytest.mark.parametrize(
    ("source", "later"),
    [
        (BY_NAME, core("def size(self): ...", "def size(self): return 1")),
        (BY_NAME, {"pkg/base.py": UPSTREAM["pkg/base.py"].replace("False): ...", "False): 1")}),
        ('replace("pkg.core:f", "vendor:calling")', core("x + y", "x - y")),
        ('stand_in("pkg.sdk", "os")\ndef f():\n import pkg.sdk', None),
        ('@after_import("pkg.core")\ndef go(m):\n m.ours = 1', None),
    ],
)
def test_a_change_that_the_replacement_does_not_hide_passes(hooks, vendor, source, later):
    check = hooks(source, later=later)
    assert (check.result, check.findings) == ("passed", [])


@pytest.mark.parametrize(
    ("source", "later", "said"),
    [
        (BY_NAME, core("make(n): ...", "make(n): 1"), "A.make has changed upstream"),
        (BY_NAME, core("make(n)", "build(n)"), "A has no make"),
        (BY_NAME, core("make(n)", "make(n, m)"), "does not take m"),
        (BY_NAME, {"pkg/core.py": CORE + "    def extra(self): 1\n"}, "the subclass hides it"),
        ('replace("pkg.core:f", "vendor.table:short")', None, "does not take y"),
        ('replace("pkg.core:f", "vendor.table:typo")', None, "vendor.table has no typo"),
        ('assign("pkg.core:f", lambda x: 0)', None, "does not take y"),
        ('def g(x, y=1): ...\nassign("pkg.core:f", g)', core("x + y", "y"), "has changed"),
        (
            '@after_import("pkg")\ndef go(m):\n from vendor import table\n'
            ' assign("pkg.core:f", table.short)',
            None,
            "does not take y",
        ),
        (
            '@after_import("pkg.core")\ndef go(m):\n m.f = lambda x, y=1: 0',
            core("def f", "def g"),
            "the module has no f",
        ),
        ('@replace("pkg.core:f")\ndef f(x, y=PAD): ...', None, "undefined name 'PAD'"),
        ("def f():\n from pkg.core import gone", None, "cannot import name 'gone'"),
        ("def f():\n import pkg.gone", None, "no module named 'pkg.gone'"),
    ],
)
def test_the_replacement_is_followed_and_judged(hooks, vendor, source, later, said):
    [finding] = hooks(source, later=later).findings
    assert said in finding.message


def test_a_named_replacement_that_cannot_be_found_is_not_a_pass(hooks):
    assert hooks(BY_NAME).result == "unavailable"


def test_variants_are_each_judged_and_do_not_clash(hooks):
    variants = ['[when]\nenv = { CHIP = "a" }', '[when]\nenv = { CHIP = "b" }']
    check = hooks(REPLACE_F, REPLACE_F, later=core("x + y", "y"), manifests=variants)
    assert [(it.module, "has changed" in it.message) for it in check.findings] == [
        ("module0", True),
        ("module1", True),
    ]


def test_a_variant_for_another_version_is_not_judged(hooks):
    variants = [f'package = "pkg"\n[when]\nversions = "{it}"' for it in ("<2", ">=2")]
    later = core("x + y", "y") | {"pkg/__init__.py": '__version__ = "2.1"\n'}
    check = hooks(REPLACE_F, REPLACE_F, later=later, manifests=variants)
    assert [finding.module for finding in check.findings] == ["module1"]


def test_a_replacement_whose_base_cannot_be_read_is_not_a_pass(git, hooks):
    base = git.commit("Older", UPSTREAM | {"pkg/core.py": "def f(x, y=1:\n"})
    check = hooks(REPLACE_F, base=base)
    assert check.result == "unavailable"
    assert "cannot be compared with the base" in check.reason
