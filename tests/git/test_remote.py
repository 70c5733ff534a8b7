"""Fetching and pushing between real local repositories."""

import os

import pytest

from portkit.errors import GitError
from portkit.git.remote import fetch_upstream, push_over
from portkit.git.repo import Repo
from tests.support import Git


def pair(tmp_path, *options, bare=False):
    upstream = Git.init(tmp_path / "upstream", *options)
    upstream.commit("Start", {"a": "1\n"})
    upstream("tag", "-am", "Release", "v1")
    return upstream, Git.init(tmp_path / "$HOME fork", *options, *(["--bare"] if bare else []))


def fetch(fork, upstream, *progress):
    with Repo(str(fork.path)) as repo:
        fetch_upstream(repo, str(upstream.path), *progress)


def push(fork, upstream, new, old):
    with Repo(str(fork.path)) as repo:
        push_over(repo, str(upstream.path), "ported", new, old)


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_fetching_and_pushing_follow_a_moving_branch(tmp_path, hash_name, bare):
    upstream, fork = pair(tmp_path, f"--object-format={hash_name}", bare=bare)
    first = upstream.rev("main")
    upstream("branch", "gone")
    fetch(fork, upstream)
    push(fork, upstream, first, None)
    upstream.commit("More", {"a": "2\n"})
    upstream("branch", "-D", "gone")

    fetch(fork, upstream)
    push(fork, upstream, fork.rev("upstream/main"), first)

    assert upstream.rev("ported") == upstream.rev("main")
    assert fork.has("refs/tags/upstream/v1")
    assert not fork.has("upstream/gone")


def test_a_linked_worktree_fetches(tmp_path):
    upstream, fork = pair(tmp_path)
    fork.commit("Own", {"b": "1\n"})
    fork("worktree", "add", tmp_path / "linked")

    fetch(Git(tmp_path / "linked"), upstream)

    assert fork.rev("upstream/main") == upstream.rev("main")


def test_a_branch_name_need_not_be_utf8(tmp_path):
    upstream, fork = pair(tmp_path)
    upstream("update-ref", "--stdin", input=b"create refs/heads/caf\xe9 main\n")

    fetch(fork, upstream)

    assert b"upstream/caf\xe9" in fork.run("for-each-ref").stdout


def test_a_fetch_reports_progress(tmp_path):
    upstream, fork = pair(tmp_path)
    calls = []

    fetch(fork, upstream, lambda *call: calls.append(call))

    assert ("Counting objects", 4, 4) in calls


def test_inherited_variables_do_not_redirect_a_fetch(tmp_path, monkeypatch):
    upstream, fork = pair(tmp_path)
    with monkeypatch.context() as patch:
        for name in ("GIT_DIR", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"):
            patch.setenv(name, str(tmp_path / "elsewhere"))
        fetch(fork, upstream)
        assert "GIT_DIR" in os.environ

    assert fork.read("upstream/main", "a") == b"1\n"


def test_a_failed_fetch_gives_gits_words(tmp_path):
    _, fork = pair(tmp_path)

    with pytest.raises(GitError, match="does not appear to be a git repository"):
        fetch(fork, Git(tmp_path / "absent"))


def test_a_push_over_a_branch_that_moved_is_refused(tmp_path):
    upstream, fork = pair(tmp_path)
    fetch(fork, upstream)
    upstream.commit("More", {"a": "2\n"})
    upstream("branch", "ported")

    with pytest.raises(GitError, match="stale info"):
        push(fork, upstream, fork.rev("upstream/main"), None)


def test_a_declined_push_gives_the_remotes_reason(tmp_path):
    upstream, fork = pair(tmp_path)
    fetch(fork, upstream)
    hook = upstream.path / ".git/hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho the branch is frozen >&2\nexit 1\n")
    hook.chmod(0o755)

    with pytest.raises(GitError, match="the branch is frozen"):
        push(fork, upstream, fork.rev("upstream/main"), None)
