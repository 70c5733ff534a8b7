"""The merge, rebase or cherry-pick that git has stopped in, in the user's checkout."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import NamedTuple

from portkit.git.graph import merge_bases
from portkit.git.merge.ort import parse_stages
from portkit.git.repo import Repo
from portkit.text import to_bytes


class GitMerge(NamedTuple):
    """The three commits of one of git's own merges."""

    base: str | None
    ours: str
    theirs: str
    command: str | None
    """`merge`, `rebase` or `cherry-pick`; None if it is already committed."""


def stopped_merge(repo: Repo) -> GitMerge | None:
    """Return the merge that waits for the user, if there is one."""

    def commit(name: str) -> str:
        return repo.text("rev-parse", "--quiet", "--verify", name, ok=None)

    def is_there(name: str) -> bool:
        return os.path.exists(os.path.join(repo.git_dir, name))

    if is_there("MERGE_HEAD"):
        return _of_parents(repo, commit("HEAD"), commit("MERGE_HEAD"), "merge")
    # REBASE_HEAD can outlive its rebase.
    rebasing = is_there("rebase-merge") or is_there("rebase-apply")
    if picked := commit("REBASE_HEAD" if rebasing else "CHERRY_PICK_HEAD"):
        parent = next(iter(repo.objects.commit(picked).parents), None)
        return GitMerge(parent, commit("HEAD"), picked, "rebase" if rebasing else "cherry-pick")
    return None


def committed_merge(repo: Repo) -> GitMerge | None:
    """Return the merge that made HEAD, if one did."""
    parents = repo.text("rev-parse", "HEAD^@", ok=None).split()
    return _of_parents(repo, parents[0], parents[1], None) if len(parents) == 2 else None


def _of_parents(repo: Repo, ours: str, theirs: str, command: str | None) -> GitMerge:
    return GitMerge(next(iter(merge_bases(repo, ours, theirs)), None), ours, theirs, command)


def unmerged_paths(repo: Repo) -> set[str]:
    """The paths that the index holds as conflicts."""
    rows = filter(None, repo.text("ls-files", "--unmerged", "-z").split("\0"))
    return {file.path for file in parse_stages(rows)}


def tracked_paths(repo: Repo, folder: str) -> set[str]:
    """The paths of the index under `folder`."""
    return set(repo.text("--literal-pathspecs", "ls-files", "-z", "--", folder).split("\0")) - {""}


def unstaged_paths(repo: Repo, folder: str) -> set[str]:
    """The tracked paths under `folder` that differ from the index, conflicts included."""
    listing = repo.text("--literal-pathspecs", "diff", "--name-only", "-z", "--", folder)
    return set(listing.split("\0")) - {""}


def stage(repo: Repo, paths: Collection[str]) -> None:
    """Make the index hold these files as they are now, or not at all if they are gone."""
    names = b"".join(to_bytes(path) + b"\0" for path in sorted(paths))
    repo.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=names)
