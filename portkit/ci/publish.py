"""Push what `prepare` built. This step holds the write token, so it runs no ported code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from portkit.ci.proposal import JOB, PACK, Proposal, read_part
from portkit.errors import PortkitError
from portkit.git.commits import load_commits, person, unpack_commits
from portkit.git.graph import commits_only_in, first_parents, is_ancestor
from portkit.git.merge.trees import merge_trees
from portkit.git.refs import current_branch, find_commit, is_branch_name, resolve_commit
from portkit.git.remote import fetch_tip, push_over
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.model import Commit, Progress, no_progress
from portkit.modules.trailers import without_trailers
from portkit.text import short


@dataclass
class Push:
    """What became of one branch on the remote."""

    branch: str
    result: Literal["pushed", "unchanged", "refused"]
    head: str
    """What the remote's branch holds now."""
    kept: list[str] = field(default_factory=list)
    """The people's commits that a refusal protected."""


def publish(
    repo: Repo,
    folder: str,
    proposal: Proposal,
    *,
    remote: str,
    branch: str,
    update_branch: str,
    patches: str,
    progress: Progress = no_progress,
) -> tuple[Push, Push | None]:
    """Push the generated branch, and the branch of the pull request if there is an update."""
    _check_names(repo, branch, update_branch)
    _receive(repo, folder, proposal, patches)
    tip = fetch_tip(repo, remote, branch)
    wanted = _series(repo, proposal.pin, proposal.head)
    same = tip is not None and _series(repo, proposal.pin, tip) == wanted
    generated = _push(repo, remote, branch, proposal.head, tip, same, progress)
    if proposal.update is None:
        return generated, None
    tip = fetch_tip(repo, remote, update_branch)
    folders = {
        lookup(repo, repo.objects.tree_of(oid), patches) for oid in (tip, proposal.update) if oid
    }
    same = len(folders) == 1
    update = _push(repo, remote, update_branch, proposal.update, tip, same, progress, ["HEAD"])
    return generated, update


def _check_names(repo: Repo, *branches: str) -> None:
    names = [*branches, current_branch(repo)]
    for name in branches:
        if not is_branch_name(repo, name) or names.count(name) > 1:
            raise PortkitError(
                f"the job cannot push to {name!r}",
                "Give --branch and --update-branch two branch names, neither the one checked out.",
            )


def _receive(repo: Repo, folder: str, proposal: Proposal, patches: str) -> None:
    """Unpack the commits and verify them, since the ported code ran where they were packed."""
    if not find_commit(repo, proposal.pin):
        raise PortkitError(
            f"the pin {short(proposal.pin)} is not in this repository",
            "Run `portkit ci fetch` first.",
        )
    unpack_commits(repo, read_part(folder, PACK))
    hint = "Run `portkit ci prepare` again, on this commit and with the same --patches."
    if not is_ancestor(repo, proposal.pin, resolve_commit(repo, proposal.head)):
        raise PortkitError("the generated branch is not built on the pin", hint)
    if proposal.update:
        update = repo.objects.commit(resolve_commit(repo, proposal.update))
        if len(update.parents) != 1 or not is_ancestor(repo, update.parents[0], "HEAD"):
            raise PortkitError("the update is not one commit on the branch checked out", hint)
        for edit in diff_trees(repo, repo.objects.tree_of(update.parents[0]), update.tree):
            if not edit.path.startswith(f"{patches}/"):
                raise PortkitError(f"the update changes {edit.path}, outside {patches}/", hint)


def _series(repo: Repo, pin: str, tip: str) -> list[tuple[str, str, str]] | None:
    """Return the tree, message and author of each commit above `pin`; None if not built on it.

    Trailers are left out, because refreshing a module changes only those.
    """
    if not is_ancestor(repo, pin, tip):
        return None
    commits = load_commits(repo, first_parents(repo, tip, pin))
    return [(commit.tree, without_trailers(commit.message), commit.author) for commit in commits]


def _push(
    repo: Repo,
    remote: str,
    branch: str,
    new: str,
    tip: str | None,
    same: bool,
    progress: Progress,
    merged_into: Sequence[str] = (),
) -> Push:
    if tip and same:
        return Push(branch, "unchanged", tip)
    if tip:
        replaced = load_commits(repo, commits_only_in(repo, tip, new))
        people = [commit for commit in replaced if person(commit.committer) != JOB]
        if kept := _work_at_risk(repo, people, tip, new, merged_into):
            only_theirs = len(people) == len(replaced) and is_ancestor(repo, new, tip)
            return Push(branch, "unchanged" if only_theirs else "refused", tip, kept)
    push_over(repo, remote, branch, new, tip, progress)
    return Push(branch, "pushed", new)


def _work_at_risk(
    repo: Repo, people: list[Commit], tip: str, new: str, merged_into: Sequence[str]
) -> list[str]:
    """Return those of people's commits whose work would be lost if `new` replaced `tip`."""
    parents = {commit.oid: next(iter(commit.parents), None) for commit in people}
    start: str | None = tip
    while start in parents:
        start = parents[start]
    # One commit may rewrite another's lines, and a squashed request leaves only their sum.
    below = start and any(is_ancestor(repo, oid, start) for oid in parents)
    if not below and any(_holds(repo, holder, start, tip) for holder in (new, *merged_into)):
        return []
    return [oid for oid, parent in parents.items() if not _holds(repo, new, parent, oid)]


def _holds(repo: Repo, holder: str, start: str | None, end: str) -> bool:
    """Whether `holder` has the change from `start` to `end`, as it does after `refresh`."""
    before = repo.objects.tree_of(start) if start else repo.empty_tree
    tree, after = repo.objects.tree_of(holder), repo.objects.tree_of(end)
    merge = merge_trees(repo, before, tree, after)
    return before != after and merge.clean and merge.tree == tree
