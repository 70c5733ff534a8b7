"""A name that is both a branch and a tag is refused wherever it is given."""

import pytest

from portkit.errors import PortkitError
from portkit.git.refs import current_branch, find_commit


@pytest.mark.parametrize(
    ("name", "branch", "tag", "way_out"),
    [
        ("r1", "heads/r1", "tags/r1", "heads/r1 or tags/r1"),
        ("a/b/r1~0", "heads/a/b/r1", "tags/a/b/r1", "heads/a/b/r1~0 or tags/a/b/r1~0"),
        ("up/r1", "remotes/up/r1", "tags/up/r1", "remotes/up/r1 or tags/up/r1"),
        ("tags/r1", "heads/tags/r1", "tags/r1", "refs/tags/r1 or refs/heads/tags/r1"),
    ],
)
def test_the_refusal_gives_names_that_work(fork, repo, name, branch, tag, way_out):
    fork("update-ref", f"refs/{branch}", "main")
    fork("update-ref", f"refs/{tag}", "vendor")

    with pytest.raises(PortkitError) as refusal:
        find_commit(repo, name)

    assert refusal.value.hint == f"Write {way_out}."
    meant = {find_commit(repo, choice) for choice in way_out.split(" or ")}
    assert meant == {fork.rev("main"), fork.rev("vendor")}


@pytest.mark.parametrize(
    "command",
    [
        "scan --from vendor --onto upstream/r1",
        "scan --from upstream/r1 --onto main",
        "scan --pick main~..upstream/r1 --onto main",
        "scan --from vendor --onto main --upstream upstream/r1",
        "scan --from vendor --onto main --exclude upstream/r1",
        "forecast --from vendor --onto upstream/*",
        "check upstream/r1..vendor",
    ],
)
def test_every_command_refuses_it(fork, command):
    fork("update-ref", "refs/remotes/upstream/r1", "main")
    fork("tag", "upstream/r1", "main~")

    done = fork.portkit(*command.split())

    assert done.code == 2
    assert "both a branch and a tag" in done.err


def test_the_nightly_job_does_not_follow_the_tag(fork, tmp_path):
    ours = fork.clone(tmp_path / "ours")
    ours.portkit("extract", "--from", "origin/vendor", "--onto", "main")
    ours("add", "patches")
    ours.commit("Add modules")
    fork("branch", "r1", "main")
    fork("tag", "r1", "main~")
    ours.portkit("ci", "fetch", "--url", fork.path)

    done = ours.portkit("ci", "prepare", "--all", "--onto", "upstream/r1", "--out", tmp_path / "o")

    assert done.code == 2
    assert "remotes/upstream/r1 or tags/upstream/r1" in done.err


def test_a_tag_does_not_rename_the_current_branch(fork, repo):
    fork("tag", "main", "vendor")

    assert current_branch(repo) == "main"
