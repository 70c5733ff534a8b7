"""Reverts in a fork with merges, where a plain port must add up to the fork or say so."""

import random

import pytest

from tests.support import numbered

OWN = {"core.py": numbered(line3="own = 1")}


@pytest.fixture
def start(git):
    git.commit("Start", {"core.py": numbered(), "util.py": numbered(5)})
    git.switch("vendor", "main")
    return git


def port(git):
    words = ("--from", "vendor", "--onto", "main", "--dry-run", "--no-check", "--json")
    return git.portkit("port", *words).json


def on_branch(git, branch, *commits):
    git.switch(branch)
    for commit in commits:
        git.commit(*commit)
    git.switch("vendor")
    git("merge", "-q", "--no-ff", "-m", "Merge", branch)


@pytest.mark.parametrize("put_back", [False, True])
def test_the_revert_of_a_merged_branch_takes_its_commits_out(start, put_back):
    start("branch", "topic")
    on_branch(start, "topic", ("A", OWN), ("B", {"new.py": "b = 1\n"}))
    start.commit("C", {"core.py": numbered(line3="own = 1", line9="c = 1")})
    start("revert", "--no-edit", "-m1", "HEAD~1")
    if put_back:
        start("revert", "--no-edit", "HEAD")
    result = port(start)
    assert start.subjects(f"main..{result['head']}") == (["A", "B", "C"] if put_back else ["C"])
    assert start.tree(result["head"]) == start.tree("vendor")


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_change_that_came_twice_and_was_reverted_stays_out(start, branch):
    start("branch", "topic")
    start.commit("Own", OWN)
    on_branch(start, branch, ("The same", OWN))
    start.commit("Drop it", {"core.py": numbered()})
    result = port(start)
    assert (start.tree(result["head"]), result["left_behind"]) == (start.tree("vendor"), [])


def test_a_change_that_a_clean_merge_took_out_is_pointed_out(start):
    start.commit("Own", OWN)
    on_branch(start, "main", ("Take it", OWN))
    on_branch(start, "main", ("Think again", {"core.py": numbered()}))
    assert port(start)["left_behind"] == ["core.py"]


def test_a_merges_own_change_in_one_file_does_not_hide_another(start):
    both = {"f": "1\n", "h": "1\n"}
    start.commit("Fix f and h", both)
    start.switch("topic", "main")
    start.commit("The same", both)
    start.commit("Not h", {"h": None})
    start.commit("Tune f", {"f": "2\n"})
    start.switch("vendor")
    start("merge", "-q", "--no-edit", "-Xtheirs", "topic")
    assert port(start)["left_behind"] == ["f", "h"]


@pytest.mark.parametrize("seed", range(12))
def test_every_file_in_which_a_port_differs_is_named(git, seed):
    dice = random.Random(seed)
    git.commit("Start", dict.fromkeys("abcd", "0\n"))
    git("branch", "topic")
    git("branch", "vendor")
    for _ in range(2):
        shared = dict.fromkeys(dice.sample("abcd", 2), "1\n")
        for branch in ("topic", "vendor"):
            git.switch(branch)
            git.commit(f"Shared on {branch}", shared)
            for _ in range(dice.randrange(3)):
                git.commit("Edit", {dice.choice("abcd"): f"{dice.randrange(3)}\n"})
        git("merge", "-q", "--no-edit", dice.choice(["-Xtheirs", "-Xours"]), "topic")
    result = port(git)
    if result["status"] == "conflict":
        assert result["conflict"]["files"]
    else:
        differing = git("diff", "--name-only", "vendor", result["head"]).split()
        assert set(differing) <= set(result["left_behind"])


def test_a_file_that_conflicts_on_the_forks_own_base_is_named(start):
    start.commit("Own", OWN)
    start.switch("topic", "main")
    start.commit("Try", {"core.py": numbered(line3="tried = 1")})
    start.commit("Agree", OWN)
    on_branch(start, "topic")
    assert port(start)["left_behind"] == ["core.py"]
