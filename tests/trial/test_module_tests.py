import pytest

from portkit.process import CommandResult
from portkit.trial.verdict import Tally, Way, judge_patched, judge_unpatched
from tests.runtime.lab import diff

OLD = "def f():\n    return 1\n"
PATCH = diff("src/up/core.py", OLD, OLD.replace("1", "2"))
TEST = "from up.core import f\ndef test_f(): assert f() == 2\n"
PACKAGE = 'package = "up"\n'


@pytest.fixture
def try_out(git, lab, monkeypatch):
    git.commit("Start", {"src/up/__init__.py": "", "src/up/core.py": OLD, "conftest.py": "1 / 0"})
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def try_out(*words):
        done = git.portkit("test", *words, "--onto", "main", "--patches", lab.patches, "--json")
        assert git("status", "--short") + git("branch", "--format=%(refname)") == "refs/heads/main"
        results = [[way["result"] for way in module["ways"]] for module in done.json["modules"]]
        return done.code, *results

    return try_out


def test_one_change_passes_all_three_ways(lab, try_out):
    lab.module("fix", manifest=PACKAGE, files={"1.patch": PATCH, "test_f.py": TEST})
    assert try_out("fix") == (0, ["passed"] * 3)
    assert not list(lab.patches.rglob("__pycache__"))


def test_git_in_a_test_is_not_aimed_at_the_users_checkout(git, lab, try_out, monkeypatch):
    monkeypatch.setenv("GIT_WORK_TREE", str(git.path))
    test = f"{TEST}import os\ndef test_git(): assert 'GIT_WORK_TREE' not in os.environ\n"
    lab.module("fix", manifest=PACKAGE, files={"1.patch": PATCH, "test_f.py": test})
    assert try_out("fix") == (0, ["passed"] * 3)


def test_deliveries_that_have_drifted_apart_fail(lab, try_out):
    files = {"1.patch": PATCH, "test_f.py": TEST}
    lab.module("fix", 'replace("up.core:f")(lambda: 3)', 'runtime = "hooks"', files)
    assert try_out("fix") == (1, ["passed", "passed", "failed"])


def test_tests_that_pass_on_what_the_module_requires_prove_nothing(lab, try_out):
    lab.module("base", files={"1.patch": PATCH})
    lab.module("fix", "", 'requires = ["base"]', {"test_f.py": TEST})
    assert try_out("fix") == (1, ["failed", "skipped", "passed"])


def test_a_change_that_does_not_fit_fails_both_deliveries(lab, try_out):
    misfit = diff("src/up/core.py", "def g():\n    pass\n", "def g():\n    return 2\n")
    lab.module("fix", files={"1.patch": misfit, "test_f.py": TEST})
    assert try_out("fix") == (1, ["passed", "failed", "failed"])


@pytest.mark.parametrize(
    "first", ["import vendor_sdk\n", "import pytest\npytest.importorskip('vendor_sdk')\n"]
)
def test_tests_that_cannot_run_are_unavailable(lab, try_out, first):
    lab.module("fix", "", files={"test_f.py": first + TEST})
    assert try_out("fix") == (1, ["unavailable", "skipped", "unavailable"])


def test_nothing_to_run_is_never_a_pass(lab, try_out):
    lab.module("untested", files={"1.patch": PATCH})
    lab.module("elsewhere", manifest='package = "other"\ntags = ["npu"]')
    assert try_out("untested") == (1, ["unavailable"] * 3)
    assert try_out("--tag", "npu") == (1, ["skipped"] * 3)


@pytest.mark.parametrize(
    ("code", "tally", "result"),
    [
        (0, Tally(passed=3, skips=["no NPU"]), "unavailable"),
        (0, None, "failed"),
        (3, Tally(passed=3), "failed"),
        (1, Tally(failures=["ModuleNotFoundError: No module named 'up.added'"]), "failed"),
        (1, Tally(failures=["ModuleNotFoundError: No module named 'sdk'", "assert 0"]), "failed"),
    ],
)
def test_only_a_whole_run_passes(code, tally, result):
    outcome = CommandResult("failed" if code else "passed", None, "", code)
    assert judge_patched("commits", outcome, tally, "up".__eq__).result == result


def test_an_unpatched_run_that_hangs_shows_nothing():
    hung = CommandResult("failed", "timed out", "")
    assert judge_unpatched(hung, None, [Way("commits", "passed", "")]).result == "unavailable"
