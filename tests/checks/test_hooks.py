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

    def run(*sources, later=None, base=None):
        start = git.commit("Start", UPSTREAM)
        onto = git.commit("Later", later)
        folders = [tmp_path / f"module{number}" for number in range(len(sources))]
        for folder, source in zip(folders, sources, strict=True):
            folder.mkdir()
            manifest = f'format = 1\nsummary = "x"\nbase = "{base or start}"\n'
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
        ("assign(compute(), 1)", None, "only known at run time"),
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
