"""Listing, fetching from and pushing to other repositories."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from io import TextIOWrapper
from typing import Any

from portkit.git.graph import shallow_commits
from portkit.git.process import failure, without_inherited_variables
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry, Progress, no_progress

# What git prints for a ref that it did update, and its statistics.
_NOT_A_COMPLAINT = re.compile(r" [ *+=t-] |(remote: )?(Total|Enumerating|Delta compression)")


def remote_names(repo: Repo) -> list[str]:
    keys = (key for key in repo.config if key.startswith("remote.") and key.endswith(".url"))
    return [key.removeprefix("remote.").removesuffix(".url") for key in keys]


def remote_refs(repo: Repo, remote: str, patterns: Iterable[str]) -> dict[str, str]:
    """Return the refs that a remote, given by name or URL, has now."""
    rows = map(str.split, repo.text("ls-remote", "--refs", "--", remote, *patterns).splitlines())
    return {row[1]: row[0] for row in rows}


def fetch_commits(repo: Repo, remote: str, oids: Iterable[str]) -> None:
    """Fetch these tips of `remote`. Git does nothing when it has their whole history."""
    quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap=")
    wanted = "".join(f"{oid}\n" for oid in dict.fromkeys(oids)).encode()
    command = "fetch", *quiet, "--recurse-submodules=no", "--stdin", "--", remote
    repo.run(*command, input=wanted, env=_keeping_objects(repo))


def prefetch(repo: Repo, entries: Iterable[Entry | None]) -> None:
    """In a partial clone, fetch these files in one request. Otherwise `entries` is not read."""
    if not any(key.endswith((".promisor", ".partialclone")) for key in repo.config):
        return
    files = {entry for entry in entries if entry and entry.is_file}
    if not files:
        return
    tree = edit_tree(repo, None, {str(number): entry for number, entry in enumerate(files)})
    # A diff asks for all that it lacks at once.
    command = "diff-tree", "--shortstat", "--no-renames", repo.empty_tree, tree
    repo.objects.fetch_by(command, _keeping_objects(repo))


def _keeping_objects(repo: Repo) -> dict[str, str]:
    """Return the variables with which what is fetched stays, even if new objects are diverted."""
    if not (diverted := repo.env.get("GIT_OBJECT_DIRECTORY")):
        return {}
    others = filter(None, [diverted, repo.env.get("GIT_ALTERNATE_OBJECT_DIRECTORIES")])
    return {
        "GIT_OBJECT_DIRECTORY": os.path.join(repo.common_dir, "objects"),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(others),
    }


def fetch_tip(repo: Repo, remote: str, branch: str) -> str | None:
    """Fetch what `branch` holds on `remote` now, and return it; None if it does not exist."""
    ref = f"refs/heads/{branch}"
    tip = remote_refs(repo, remote, [ref]).get(ref)
    if tip and not repo.objects.find(tip):
        repo.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote, ref)
    return tip


def fetch_upstream(repo: Repo, remote: str, progress: Progress = no_progress) -> None:
    """Fetch every branch and tag as `upstream/NAME`, so that none can replace one of ours."""
    options = ["--prune", "--no-tags", "--no-recurse-submodules", "--refmap="]
    if shallow_commits(repo):
        options.append("--unshallow")
    refspecs = ["+refs/heads/*:refs/remotes/upstream/*", "+refs/tags/*:refs/tags/upstream/*"]
    _transfer(repo, "fetch", [*options, "--", remote, *refspecs], progress)


def push_over(
    repo: Repo,
    remote: str,
    branch: str,
    new: str,
    old: str | None,
    progress: Progress = no_progress,
) -> None:
    """Move the remote's `branch` only if it still holds `old`."""
    ref = f"refs/heads/{branch}"
    lease = f"--force-with-lease={ref}:{old or ''}"
    _transfer(repo, "push", ["--no-follow-tags", lease, "--", remote, f"{new}:{ref}"], progress)


def _transfer(repo: Repo, command: str, args: list[str], progress: Progress) -> None:
    """Fetch or push through GitPython, and pass on the progress that it reads.

    Its `Remote` is not used: that loses the result of pushing an object id, and crashes on a ref
    name that is not UTF-8.
    """
    import git

    class Reporter(git.RemoteProgress):
        def update(
            self, op_code: int, cur_count: Any, max_count: Any = None, message: str = ""
        ) -> None:
            stage = stages.get(op_code & self.OP_MASK, "Counting objects")
            progress(stage, int(cur_count or 0), int(max_count or 0))

    stages = {
        Reporter.COMPRESSING: "Compressing objects",
        Reporter.WRITING: "Sending objects",
        Reporter.RECEIVING: "Receiving objects",
        Reporter.RESOLVING: "Resolving deltas",
    }
    reporter = Reporter()
    read_line = reporter.new_message_handler()
    repo.objects.flush()
    with without_inherited_variables():
        run = getattr(git.Git(repo.cwd), command)
        process = run("--progress", *args, as_process=True, with_stdout=False, env=repo.env)
    # Text mode also ends a line at the carriage return with which git redraws it.
    lines = TextIOWrapper(process.stderr, "utf-8", "backslashreplace")
    for line in lines:
        read_line(line.rstrip())
    try:
        process.wait()
    except git.GitCommandError as error:
        said = [line for line in reporter.other_lines if not _NOT_A_COMPLAINT.match(line)]
        said += reporter.error_lines
        raise failure(command, "\n".join(said) or f"exit status {error.status}") from None
