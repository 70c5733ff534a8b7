"""Real forks and pull requests, with their known right results."""

import ast

import pytest

from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup
from portkit.history.port_plan import Sources, plan_sources
from portkit.settings import Settings
from tests.history.vllm_fork import FORKS, UPSTREAM

pytestmark = pytest.mark.real

THREE = ("--pr", 1122, "--pr", 1155, "--pr", 1346)
PORT = ("port", "--dry-run", "--no-check", "--json")


def scan(git, *args):
    return git.portkit("scan", "--json", *args).json


def test_three_pull_requests_combine(clone):
    git = clone("vllm-gaudi")
    result = git.portkit(*PORT, *THREE, "--onto", "90d52d5a9950").json
    assert len(git.subjects(f"{result['onto']}..{result['head']}")) == 3
    assert git.tree(result["head"]) == "8f72e2497f14908e6d2972863046c8a7722165a7"


def test_on_an_older_target_two_conflict_and_nothing_unrelated_comes(clone):
    git = clone("vllm-gaudi")
    results = [git.portkit(*PORT, "--pr", n, "--onto", "03a0ec13b74f").json for n in THREE[1::2]]
    assert [result["status"] for result in results] == ["conflict", "conflict", "ported"]
    assert len({path for result in results[:2] for path in result["conflict"]["files"]}) == 4
    assert [len(result["commits"][0]["sources"]) for result in results] == [8, 40, 4]


def test_where_all_have_landed_the_landing_commits_are_named(clone, tmp_path):
    git, report = clone("vllm-gaudi"), tmp_path / "report.md"
    kinds = [c["kind"] for c in scan(git, *THREE, "--onto", "091bbadda10b")["commits"]]
    assert kinds == ["vendor", "vendor", "upstream"]
    result = git.portkit(*PORT, *THREE, "--onto", "091bbadda10b", "--report", report).json
    (landed,) = (c["commit"] for c in result["conflict"]["culprits"] if c["role"] == "landed")
    assert landed.startswith("f24f3f9d")
    assert "f24f3f9d" in report.read_text()
    assert "3a0e975d" in report.read_text()


def test_a_pull_request_aimed_at_a_release_branch(clone):
    with Repo(str(clone("vllm-gaudi").path)) as repo:
        for upstream, files in ((["main", "releases/*"], 1), (["main"], 23)):
            sources = Sources(picks=[("pr", 1461)], upstream=upstream)
            (record,) = plan_sources(repo, sources, "main", Settings()).commits
            assert len(record.change.edits) == files


def test_a_pull_request_number_proves_nothing(clone):
    result = clone("vllm-gaudi").portkit(*PORT, "--pick", "8c5008eb", "--onto", "a3319301").json
    assert result["commits"][0]["kind"] == "vendor"
    assert result["commits"][0]["ported"]


def test_the_commit_that_first_broke_a_pull_request_is_named(clone):
    words = ("--pr", 1054, "--base", "c94afd79ceeb", "--onto", "55c0e68883be")
    culprits = clone("vllm-ascend").portkit(*PORT, *words).json["conflict"]["culprits"]
    assert "cd2f14a1b3563a70c70908b07c76f6d3fa282b0c" in [found["commit"] for found in culprits]


@pytest.mark.parametrize(("case", "files"), [("A", 4), ("B", 34), ("C", 51)])
def test_a_long_lived_fork_is_rebuilt(clone, case, files):
    git = clone("vllm-fork")
    tip, base, following = FORKS[case]
    with Repo(str(git.path)) as repo:
        sources = Sources(tip, upstream=[UPSTREAM], consolidate=True)
        plan = plan_sources(repo, sources, following, Settings())
        changes = [record.change for record in plan.commits if record.change]
        assert plan.base == base
        assert (changes[0].base, changes[-1].tree) == (git.tree(base), git.tree(tip))
        assert len(changes) > 20
        for path, _, new in (edit for change in changes for edit in change.edits):
            if new and path.endswith(".py"):
                ast.parse(repo.objects.read(new.oid))

        tree = git.tree(following)
        whole = merge_trees(repo, git.tree(base), tree, git.tree(tip))
        expected = {file.path for file in whole.files}
        assert len(expected) == files
        for change in changes:
            merge = merge_trees(repo, change.base, tree, change.tree)
            assert {file.path for file in merge.files} <= expected
            kept = {file.path: lookup(repo, tree, file.path) for file in merge.files}
            tree = edit_tree(repo, merge.tree, kept)


def test_scan_says_that_a_plain_port_is_hopeless(clone):
    tip, _, following = FORKS["A"]
    result = scan(clone("vllm-fork"), "--from", tip, "--onto", following, "--upstream", UPSTREAM)
    assert "hopeless" in result["advice"][0]
    assert result["left_behind"]


@pytest.mark.parametrize(
    ("tip", "base", "evidence"),
    [
        ("a7e90738d0f2", "8017c8db7f78", "169 files, and from git's merge base 83481ceb49 in 1538"),
        ("ef3b428a2", "83481ceb499b", "merge base 8017c8db7f"),
        ("09332dcdb", "8017c8db7f78", "proved"),
    ],
    ids=["squashed", "reverted and merged without its changes", "put back"],
)
def test_the_true_base_follows_a_squashed_sync(clone, tip, base, evidence):
    with Repo(str(clone("vllm-fork").path)) as repo:
        plan = plan_sources(repo, Sources(tip, consolidate=True), UPSTREAM, Settings())
    assert plan.base.startswith(base)
    assert evidence in plan.base_evidence[0]
