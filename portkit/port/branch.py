"""Checking that a branch may be written, and moving it."""

from __future__ import annotations

from portkit.errors import GitError, PortkitError
from portkit.git.refs import checked_out_at, is_branch_name, list_refs, read_ref, update_ref
from portkit.git.repo import Repo
from portkit.text import short

FAILED_CHECKS = " checks-failed="
"""In a branch's reflog, comes before the names of the checks that its commit failed."""


def branch_ref(branch: str) -> str:
    return f"refs/heads/{branch}"


def claim_branch(repo: Repo, branch: str, *, force: bool) -> str | None:
    """Return the commit that a branch holds now, or raise if it may not be written."""
    if not is_branch_name(repo, branch):
        raise PortkitError(
            f"{branch!r} is not a valid branch name", "Choose a name that `git branch` accepts."
        )
    ref = branch_ref(branch)
    family = list_refs(repo, branch_ref(branch.partition("/")[0]))
    for other in family:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            raise PortkitError(
                f"branch {branch} cannot exist beside {other.removeprefix('refs/heads/')}",
                "Choose another name with --branch.",
            )
    _refuse_checked_out(repo, branch)
    if ref in family and not force:
        raise PortkitError(
            f"branch {branch} already exists",
            "Choose another name with --branch, or replace it with --force.",
        )
    return family.get(ref)


def move_branch(repo: Repo, branch: str, new: str | None, old: str | None, reason: str) -> None:
    """Move the branch from `old` to `new`, or raise if it no longer holds `old`."""
    _refuse_checked_out(repo, branch)
    try:
        update_ref(repo, branch_ref(branch), new, old, f"portkit: {reason}")
    except GitError:
        now = read_ref(repo, branch_ref(branch))
        if now == old:
            raise
        raise PortkitError(
            f"branch {branch} was {f'moved to {short(now)}' if now else 'deleted'} meanwhile, "
            "so portkit left it alone",
            "Look at what changed, then choose another name with --branch, or use --force.",
        ) from None


def _refuse_checked_out(repo: Repo, branch: str) -> None:
    if worktree := checked_out_at(repo, branch_ref(branch)):
        raise PortkitError(
            f"branch {branch} is checked out at {worktree}, and portkit never moves such a branch",
            "Switch that checkout to another branch (`git switch --detach`), or use another name.",
        )
