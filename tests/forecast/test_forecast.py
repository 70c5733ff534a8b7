import random

import pytest

from portkit.forecast.planners import modules_planner
from portkit.git.commits import committer_identity
from portkit.settings import Settings
from portkit_runtime._format.selection import select
from tests.modules.helpers import add_module
from tests.support import numbered

LIB = "def helper():\n    return 1\n\n\ndef other():\n    return 2\n"
LIB_WITHOUT_HELPER = "def other():\n    return 2\n"
USER = "from pkg.lib import helper\n\nVALUE = helper()\n"


@pytest.fixture
def start(git):
    files = {"pkg/__init__.py": "", "pkg/lib.py": LIB, "pkg/core.py": numbered()}
    return git.commit("Start", files | {"pkg/util.py": numbered(9)})


def vendor(git, *steps):
    """Commit each step on `vendor`, and go back to `main`."""
    git.switch("vendor", "main")
    commits = [git.commit(f"Vendor {n}", files) for n, files in enumerate(steps)]
    git.switch("main")
    return commits


def idle(git, count=2):
    for _ in range(count):
        git.commit("Unrelated", {"notes.txt": git.rev("HEAD")})


def forecast(git, *args):
    outcome = git.portkit("forecast", *args, "--json")
    assert outcome.code in (0, 1), outcome.text
    return outcome.json


def verdicts(answer):
    return [(cell["verdict"], cell["first_bad"]) for cell in answer["results"]]


@pytest.mark.parametrize("kind", ["fork", "modules"])
def test_every_change_gets_a_verdict_on_every_ref_and_nothing_moves(git, start, kind):
    vendor(
        git,
        {"pkg/core.py": numbered(line3="line3 = 'vendor'")},
        {"pkg/user.py": USER},
        {"pkg/util.py": numbered(9, line2="line2 = 'both'")},
        {"pkg/device.py": "NAME = 'xpu'\n"},
    )
    source = ["--from", "vendor"]
    if kind == "modules":
        assert git.portkit("extract", *source, "--onto", "main").code == 0
        source = ["--all"]
    idle(git)
    calm = git.rev("HEAD")
    clash = git.commit("Rework", {"pkg/core.py": numbered(line3="line3 = 'upstream'")})
    idle(git)
    removal = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    git.commit("Same idea", {"pkg/util.py": numbered(9, line2="line2 = 'both'")})
    before = git("for-each-ref"), git("status", "--porcelain"), git("worktree", "list")

    outcome = git.portkit("forecast", *source, "--onto", calm, "--onto", "main", "--json")

    assert outcome.code == 1
    assert verdicts(outcome.json)[::2] == [("clean", None)] * 4
    assert verdicts(outcome.json)[1::2] == [
        ("conflict", clash),
        ("broken", removal),
        ("upstream", None),
        ("clean", None),
    ]
    on_main = outcome.json["results"][1::2]
    assert [cell["files"] for cell in on_main] == [["pkg/core.py"], ["pkg/user.py"], [], []]
    assert {cell["onto"] for cell in on_main} == {git.rev("main")}
    assert before == (git("for-each-ref"), git("status", "--porcelain"), git("worktree", "list"))
    assert git.portkit("forecast", *source, "--onto", calm).code == 0
    pinned = git.portkit("forecast", *source, "--onto", "main", "--pin")
    assert pinned.out == f"{calm}\n"
    assert "Rework" in pinned.err


def test_first_bad_is_the_earliest_even_if_upstream_took_it_back(git, start):
    vendor(git, {"pkg/user.py": USER, "pkg/core.py": numbered(line3="line3 = 'vendor'")})
    idle(git)
    first = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    git.commit("Bring it back", {"pkg/lib.py": LIB})
    idle(git, 8)
    good = git.rev("HEAD")
    git.commit("Rework", {"pkg/core.py": numbered(line3="line3 = 'upstream'")})
    answer = forecast(git, "--from", "vendor", "--onto", "main", "--pin")
    assert verdicts(answer) == [("conflict", first)]
    assert answer["pin"] == good


def test_first_bad_is_the_merge_that_brought_the_trouble_in(git, start):
    vendor(git, {"pkg/core.py": numbered(line3="line3 = 'vendor'")})
    git.switch("topic", "main")
    git.commit("Rework", {"pkg/core.py": numbered(line3="line3 = 'upstream'")})
    git.switch("main")
    idle(git)
    git("merge", "-q", "--no-edit", "topic")
    merge = git.rev("HEAD")
    idle(git)
    assert verdicts(forecast(git, "--from", "vendor", "--onto", "main")) == [("conflict", merge)]


def test_the_search_follows_a_renamed_file(git, start):
    vendor(git, {"pkg/core.py": numbered(line3="line3 = 'vendor'")})
    idle(git)
    git.commit("Move", {"pkg/core.py": None, "pkg/engine.py": numbered()})
    first = git.commit("Rework", {"pkg/engine.py": numbered(line3="line3 = 0")})
    git.commit("Undo", {"pkg/engine.py": numbered()})
    idle(git, 6)
    git.commit("Again", {"pkg/engine.py": numbered(line3="line3 = 0")})
    assert verdicts(forecast(git, "--from", "vendor", "--onto", "main")) == [("conflict", first)]


def test_a_new_upstream_use_of_a_name_that_the_vendor_removed(git, start):
    vendor(git, {"pkg/lib.py": LIB_WITHOUT_HELPER})
    idle(git)
    first = git.commit("Use helper", {"pkg/user.py": USER})
    git.commit("Undo", {"pkg/user.py": None})
    idle(git, 6)
    git.commit("Again", {"pkg/user.py": USER})
    assert verdicts(forecast(git, "--from", "vendor", "--onto", "main")) == [("broken", first)]


@pytest.mark.parametrize(
    "use",
    [
        {"pkg/user.py": "from pkg.lib import (\n    other,\n    Any,\n)\n"},
        {"pkg/lib.py": f"from typing import Any\n\n{LIB}\n\nVALUE: Any = 1\n"},
    ],
)
def test_a_new_upstream_use_of_an_import_that_the_vendor_removed(git, start, use):
    calm = {
        "pkg/lib.py": f"from typing import Any\n\n{LIB}",
        "pkg/user.py": "from pkg.lib import (\n    other,\n)\n",
    }
    git.commit("Import", calm)
    vendor(git, {"pkg/lib.py": LIB})
    idle(git)
    first = git.commit("Use it", use)
    git.commit("Undo", calm)
    idle(git, 3)
    git.commit("Again", use)
    assert verdicts(forecast(git, "--from", "vendor", "--onto", "main")) == [("broken", first)]


def test_a_change_keeps_what_it_builds_on_from_before_upstream_took_that(git, start):
    vendor(git, {"pkg/core.py": numbered(line3="a = 1")}, {"pkg/core.py": numbered(line3="a = 2")})
    idle(git)
    git.commit("Take the first", {"pkg/core.py": numbered(line3="a = 1")})
    clash = git.commit("Rework", {"pkg/core.py": numbered(line3="a = 1", line4="b = 1")})
    answer = forecast(git, "--from", "vendor", "--onto", "main")
    assert verdicts(answer) == [("upstream", None), ("conflict", clash)]


def test_an_older_ref_does_not_make_upstreams_commits_the_vendors(git, start):
    idle(git)
    first, second = vendor(git, {"a.txt": "a\n"}, {"b.txt": "b\n"})
    git("merge", "-q", "--no-ff", "--no-edit", first)
    answer = forecast(git, "--from", "vendor", "--onto", start, "--onto", "main~1")
    assert [cell["change"] for cell in answer["results"]] == [first, first, second, second]


def test_a_module_of_hooks_is_broken_when_its_target_goes(git, start):
    hook = (
        "from portkit_runtime import wrap\n\n@wrap('pkg.lib:helper')\ndef helper(original): ...\n"
    )
    add_module(git, "based", f'base = "{start}"\n', files={"hooks.py": hook})
    add_module(git, "baseless", files={"hooks.py": hook})
    idle(git)
    removal = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    idle(git)
    answer = forecast(git, "--all", "--onto", start, "--onto", "main", "--pin")
    assert verdicts(answer) == [("clean", None), ("broken", removal)] * 2
    assert answer["pin"] == git.rev(f"{removal}^")


def test_a_hook_is_first_bad_where_its_target_went_though_it_came_back(git, start):
    hooks = "from portkit_runtime import assign\nassign('pkg.lib:helper', 1)\n"
    add_module(git, "hooked", f'base = "{start}"\n', files={"hooks.py": hooks})
    idle(git)
    first = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    git.commit("Bring it back", {"pkg/lib.py": LIB})
    idle(git, 6)
    git.commit("Drop it again", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    assert verdicts(forecast(git, "--all", "--onto", "main")) == [("broken", first)]


def test_a_rule_conflicts_from_when_its_count_changes(git, start):
    rule = '[[rules]]\npaths = "pkg/*.py"\npattern = "return 2"\nrewrite = "return 3"\n'
    add_module(git, "rule", f'base = "{start}"\n{rule}')
    idle(git)
    second = git.commit("Another", {"pkg/more.py": LIB})
    idle(git)
    assert verdicts(forecast(git, "rule", "--onto", "main")) == [("conflict", second)]


def test_there_is_no_pin_for_a_change_that_was_never_good(git, start):
    vendor(git, {"pkg/user.py": "print(missing)\n"})
    idle(git)
    outcome = git.portkit("forecast", "--from", "vendor", "--onto", "main", "--pin")
    assert outcome.code == 1
    assert outcome.out == ""
    assert "No commit" in outcome.err


def test_a_check_that_cannot_run_is_not_taken_for_passed(git, start):
    vendor(git, {"pkg/user.py": USER}, {"notes.txt": "text\n"})
    git.write({"portkit.toml": 'python = "no-such-python"\n'})
    args = "--from", "vendor", "--onto", "main"
    code, text = (cell["unchecked"] for cell in forecast(git, *args)["results"])
    assert "no-such-python is not installed" in code[0]
    assert text == []
    reports = [f"--report=r.{kind}" for kind in ("md", "html", "xml")]
    outcome = git.portkit("forecast", *args, *reports)
    assert outcome.code == 0
    assert "1 unchecked, 1 clean" in outcome.out
    assert "| **unchecked** |" in (git.path / "r.md").read_text()
    assert ">unchecked</a>" in (git.path / "r.html").read_text()
    assert 'skipped="1"' in (git.path / "r.xml").read_text()
    assert "the pin was not checked in full" in git.portkit("forecast", *args, "--pin").err


def test_one_modules_finding_does_not_hide_that_another_went_unchecked(git, start):
    for name, target in {"gone": "pkg.lib:gone", "far": "torch:f", "good": "pkg.lib:other"}.items():
        hooks = f"from portkit_runtime import assign\nassign({target!r}, 1)\n"
        add_module(git, name, files={"hooks.py": hooks})
    cells = forecast(git, "--all", "--onto", "main")["results"]
    assert {cell["change"]: (cell["verdict"], cell["unchecked"]) for cell in cells} == {
        "gone": ("broken", []),
        "far": ("clean", ["hooks: torch is not in this repository"]),
        "good": ("clean", []),
    }


def test_a_conflict_that_a_resolver_settles_is_marked(git, start):
    vendor(git, {"pkg/core.py": numbered(line3="line3 = 'vendor'")})
    git.commit("Next line", {"pkg/core.py": numbered(line4="line4 = 'upstream'")})
    args = "--from", "vendor", "--onto", "main", "--resolve"
    (cell,) = forecast(git, *args)["results"]
    assert cell["verdict"] == "clean"
    assert cell["resolved"][0]["path"] == "pkg/core.py"
    assert "1 change on 1 ref: 1 resolved." in git.portkit("forecast", *args).out


def test_a_module_is_searched_from_the_newer_base_of_one_that_it_needs(git, start):
    vendor(git, {"pkg/user.py": "from pkg.ops import run\nfrom pkg.lib import helper\n"})
    assert git.portkit("extract", "--pick=vendor", "--onto=main", "--name=user").code == 0
    idle(git)
    git.commit("Rework", {"pkg/core.py": numbered(line3="a = 1")})
    git.switch("ops", "main")
    git.commit("Ops", {"pkg/ops.py": "run = 1\n", "pkg/core.py": numbered(line3="a = 2")})
    git.switch("main")
    assert git.portkit("extract", "--pick=ops", "--onto=main", "--name=ops").code == 0
    idle(git)
    removal = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    clash = git.commit("Rework again", {"pkg/core.py": numbered(line3="a = 3")})
    answer = forecast(git, "--all", "--onto", "main")
    assert verdicts(answer) == [("broken", removal), ("conflict", clash)]


def test_a_release_branch_is_not_blamed_for_what_it_never_had(git, start):
    git.switch("release", "main")
    idle(git)
    git.switch("main")
    git.commit("Rework", {"pkg/core.py": numbered(line3="a = 1")})
    vendor(git, {"pkg/core.py": numbered(line3="a = 2")})
    (cell,) = forecast(git, "--pick", "vendor", "--onto", "release")["results"]
    assert cell["verdict"] == "conflict"
    assert cell["first_bad"] is None
    assert f"already in trouble on {start[:10]}" in cell["messages"][-1]


def test_trouble_that_came_after_the_first_is_traced_as_well(git, start):
    vendor(git, {"pkg/user.py": USER, "pkg/core.py": numbered(line3="a = 1")})
    removal = git.commit("Drop helper", {"pkg/lib.py": LIB_WITHOUT_HELPER})
    idle(git)
    clash = git.commit("Rework", {"pkg/core.py": numbered(line3="a = 2")})
    idle(git)
    (cell,) = forecast(git, "--from", "vendor", "--onto", "main")["results"]
    assert cell["verdict"] == "conflict"
    assert cell["first_bad"] == removal
    assert cell["messages"][-1].endswith(f"began with {clash[:10]} Rework")


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_trying_every_commit(git, start, seed):
    chance = random.Random(seed)
    vendor(git, {"pkg/core.py": numbered(line3="a = 1")}, {"pkg/user.py": USER})
    steps = [
        {"pkg/core.py": numbered(line3="b = 1")},
        {"pkg/core.py": numbered(line15="b = 1")},
        {"pkg/core.py": numbered(), "pkg/lib.py": LIB},
        {"pkg/lib.py": LIB_WITHOUT_HELPER},
        {"pkg/util.py": numbered(3)},
    ]
    line = [git.commit("Step", chance.choice(steps)) for _ in range(9)]
    line.append(git.commit("Last", steps[0] | steps[3]))
    answer = forecast(git, "--from", "vendor", *(f"--onto={oid}" for oid in line), "--pin")
    bad = [cell for cell in answer["results"] if cell["verdict"] != "clean"]
    for cell in bad:
        assert cell["first_bad"] == next(c["onto"] for c in bad if c["change"] == cell["change"])
    good = [oid for oid in [start, *line] if all(cell["onto"] != oid for cell in bad)]
    assert answer["pin"] == good[-1]
    assert forecast(git, "--from", "vendor", "--onto", "main", "--pin")["pin"] == good[-1]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--onto", "main"], "nothing to forecast"),
        (["--from", "vendor", "--all", "--onto", "main"], "not both"),
        (["--from", "vendor", "--onto", "mian"], "Did you mean main"),
        (["--from", "vendor", "--onto", "release-*"], "matches no"),
        (["--from", "vendor", "--onto", "main", "--shard", "3/2"], "such as 1/4"),
    ],
)
def test_bad_usage_is_explained(fork, args, cause):
    outcome = fork.portkit("forecast", *args)
    assert outcome.code == 2
    assert cause in outcome.err


def test_onto_takes_globs_and_puts_versions_in_order(fork):
    fork("tag", "v0.9", "main~1")
    fork("tag", "v0.10", "main")
    answer = forecast(fork, "--from", "vendor", "--onto", "v0.*")
    assert [ref["name"] for ref in answer["refs"]] == ["v0.9", "v0.10"]


@pytest.mark.parametrize("glob", ["releases/*", "origin/releases/*"])
def test_onto_finds_a_remotes_branches_as_upstream_does(fork, glob):
    fork("update-ref", "refs/remotes/origin/releases/v1", "main")
    answer = forecast(fork, "--from", "vendor", "--upstream", glob, "--onto", glob)
    assert answer["refs"] == [{"name": "origin/releases/v1", "onto": fork.rev("main")}]


def test_modules_are_forecast_without_a_git_identity(fork, monkeypatch):
    add_module(fork, "m", 'author = "A <a@example.com>"', {"files/new.py": "A = 1\n"})
    monkeypatch.setenv("GIT_COMMITTER_NAME", "")
    assert verdicts(forecast(fork, "--all", "--onto", "main")) == [("clean", None)]


def test_planning_a_forecast_leaves_the_committer_alone(fork, repo):
    add_module(fork, "m", 'author = "A <a@example.com>"', {"files/new.py": "A = 1\n"})
    selection = select([str(fork.path / "patches")], ["m"])
    modules_planner(repo, selection, Settings())("main")
    assert committer_identity(repo).startswith("Porter <")


@pytest.mark.real
def test_vllm_ascend_1054_is_first_broken_by_one_commit(clone):
    onto = "55c0e68883bea7241e0b4ed445ff4a57f79f692f"
    (cell,) = forecast(clone("vllm-ascend"), "--pr", "1054", "--onto", onto)["results"]
    assert cell["first_bad"] == "cd2f14a1b3563a70c70908b07c76f6d3fa282b0c"
    assert "vllm_ascend/attention/mla_v1.py" in cell["files"]
