"""Checking that the commits to port add up to the fork, and naming the paths where they do not."""

from __future__ import annotations

from collections.abc import Iterator

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, lookup
from portkit.history.classified_commits import vendor_steps
from portkit.history.fork import Fork
from portkit.history.merge_edits import inspect_merges
from portkit.model import Change, Progress
from portkit.replay.loop import replay_changes


def find_left_behind(repo: Repo, fork: Fork, onto: str, progress: Progress) -> set[str]:
    """Return the paths in which a plain port may differ from the fork.

    A revert that turns out to undo more than its partner becomes the vendor's again.
    """
    if not any(step.kind in ("merge", "sync") for step in fork.steps):
        return set()
    paths = inspect_merges(repo, fork.steps, progress).union(*fork.syncs.values())
    wrong, conflicting = _unexplained(repo, fork, paths)
    # A change may have come twice: from a second branch, or back from upstream.
    if doubted := [step for steps in fork.undone if wrong & steps[-1].paths for step in steps]:
        for step in doubted:
            if step.kind == "reverted":
                step.keep()
        wrong, conflicting = _unexplained(repo, fork, paths)
    replayed = {edit.path for step in vendor_steps(fork.steps) for edit in step.edits}
    tip, *upstream = (repo.objects.tree_of(commit) for commit in (fork.tip, fork.base, onto))
    return {
        path
        for path in paths | wrong | conflicting
        if path in replayed
        or all(lookup(repo, tip, path) != lookup(repo, tree, path) for tree in upstream)
    }


def _unexplained(repo: Repo, fork: Fork, explained: set[str]) -> tuple[set[str], set[str]]:
    """Replay on the base. Return the paths that differ from the fork, and those that conflict."""
    conflicting: set[str] = set()
    excluded = {path for step in fork.steps if step.kind == "excluded" for path in step.paths}
    tree, unknown = repo.objects.tree_of(fork.base), set(explained)

    def replayable() -> Iterator[Change]:
        for step in fork.steps:
            counts = step.kind in ("vendor", "upstream", "sync") and step not in fork.syncs
            if counts and unknown.isdisjoint(step.paths):
                yield step.change
            elif counts:
                # Doubt about one file says nothing of the others in its commit.
                edits = [edit for edit in step.edits if edit.path not in unknown]
                try:
                    part = edit_tree(repo, step.base, {edit.path: edit.new for edit in edits})
                except PortkitError:  # A file and a folder trade places.
                    unknown.update(step.paths)
                else:
                    yield Change("", None, step.base, part, edits=edits)
            elif step.kind == "excluded":
                unknown.update(step.paths)

    for turn in replay_changes(repo, replayable(), tree, "keep-clean"):
        tree = turn.after
        if not turn.merge.clean:
            paths = {edit.path for edit in turn.change.edits or ()}
            conflicted = {file.path for file in turn.merge.files}
            conflicting |= conflicted
            # A conflict under another name is about a rename, which may be of any of the files.
            unknown.update(conflicted if conflicted and conflicted <= paths else conflicted | paths)
    differing = {edit.path for edit in diff_trees(repo, tree, repo.objects.tree_of(fork.tip))}
    return differing - unknown, conflicting - excluded
