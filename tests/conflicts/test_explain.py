"""The commits that a conflict names."""

import pytest

from tests.support import numbered


def conflict(git, *args, onto="main"):
    done = git.portkit(
        "port", *(args or ["--from", "vendor"]), "--onto", onto, "--dry-run", "--json"
    )
    assert done.code == 3, done.text
    return done.json["conflict"]


def culprits(*args, **options):
    return [(found["subject"], found["role"]) for found in conflict(*args, **options)["culprits"]]


@pytest.mark.parametrize(
    "text",
    [numbered(line3="theirs = 1"), numbered().replace("line3 = 3\n", ""), None],
    ids=["edited", "deleted", "file deleted"],
)
def test_only_commits_that_touched_those_lines_are_named(fork, text):
    fork("reset", "-q", "--hard", "main~1")
    fork.commit("The cause", {"core.py": text})
    if text:
        fork.commit("Elsewhere", {"core.py": "top = 1\n\n" + text.replace("line15 = 15", "x = 1")})
    assert culprits(fork) == [("The cause", "touched")]


def test_a_commit_that_made_the_same_edit_as_the_vendor_is_not_named(fork):
    fork.switch("vendor")
    fork.commit("Backport", {"core.py": numbered(line3="a = 1", line15="line15 = 'upstream'")})
    fork.switch("main")
    fork.commit("The cause", {"core.py": numbered(line3="b = 1", line15="line15 = 'upstream'")})
    assert culprits(fork, "--from", "vendor", "--at-once") == [("The cause", "touched")]


def test_the_commit_that_landed_another_version_is_named(git):
    git.commit("Start", {"core.py": numbered()})
    git.switch("vendor", "main")
    git.commit("Ours", {"core.py": numbered(line3="a = 1\nb = 2\nc = 3")})
    git.switch("main")
    git.commit("After review", {"core.py": numbered(line3="a = 1\nb = 2\nc = 4")})
    assert culprits(git) == [("After review", "landed")]


def test_a_title_alone_proves_nothing(fork):
    fork.commit("Tune the core", {"core.py": numbered(line15="elsewhere = 1")})
    fork.commit("The cause", {"core.py": numbered(line3="theirs = 1", line15="elsewhere = 1")})
    assert culprits(fork) == [("The cause", "touched")]


def test_an_earlier_commit_that_would_unblock_it_is_suggested(fork):
    fork.switch("vendor")
    fork.commit("Tune again", {"core.py": numbered(line3="again = 1")})
    assert culprits(fork, "--pick", "vendor") == [("Tune the core", "unblocks")]


def test_apply_does_not_suggest_a_flag_that_only_port_has(fork):
    fork.switch("vendor")
    fork.commit("Tune again", {"core.py": numbered(line3="again = 1")})
    fork.portkit("extract", "--from", "vendor", "--onto", "vendor^")

    said = fork.portkit("apply", "--all", "--onto", "main", "--dry-run").out

    assert "build on a branch that has it" in said
    assert "--pick" not in said


def test_a_hopeless_fork_is_told_to_consolidate(git):
    git.commit("Start", {"core.py": numbered()})
    git.switch("vendor", "main")
    for n in range(3):
        git.commit("Ours", {"core.py": numbered(line3=f"ours = {n}")})
        git.switch("main")
        git.commit("Theirs", {"core.py": numbered(line3=f"theirs = {n}")})
        git.switch("vendor")
        git("merge", "-q", "-Xours", "main")
    assert "hopeless" in conflict(git)["advice"][-1]
    assert "--consolidate" in git.portkit("scan", "--from", "vendor", "--onto", "main").out


def test_an_ordinary_conflict_is_not(fork):
    fork.commit("The cause", {"core.py": numbered(line3="theirs = 1")})
    assert conflict(fork)["advice"] == []
