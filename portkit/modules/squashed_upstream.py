"""Finding patches that upstream took as one commit. One by one they would conflict with it."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.already_upstream import held_groups
from portkit.model import Record
from portkit.replay.loop import leave_out
from portkit.replay.patching import content_of
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.source_change import all_applied, apply_diffs

_LONGEST_GROUP = 20
_REASON = "the target already has this change, together with others"

PlannedPatch = tuple[Record, list[FileDiff]]


def mark_squashed(repo: Repo, patches: Sequence[PlannedPatch], tree: str) -> None:
    """Leave out each group of patches whose joint result is already in `tree`."""
    records = [record for record, _ in patches if record.change]
    changes = [record.change for record in records if record.change]
    for group in held_groups(repo, changes, tree):
        for index in group:
            leave_out(records[index], "upstream", _REASON)
    waiting = [patch for patch in patches if patch[0].change]
    touched: set[str] = set()
    for index, (record, diffs) in enumerate(waiting):
        by_context = record.change is not None and record.change.recipe is not None
        if by_context and touched.isdisjoint(_paths(diffs)):
            for held in _held_by_context(repo, waiting[index:], tree):
                leave_out(held, "upstream", _REASON)
        if record.change is not None:
            touched |= _paths(diffs)


def _held_by_context(repo: Repo, patches: Sequence[PlannedPatch], tree: str) -> list[Record]:
    """The first patch and those that build on it, if the target has only their joint result."""

    def read(path: str) -> bytes | None:
        return content_of(repo, lookup(repo, tree, path))

    try:
        apply_diffs(patches[0][1], read)
    except Misfit:
        group = [patches[0]]
        paths = _paths(patches[0][1])
        for patch in patches[1:]:
            if len(group) < _LONGEST_GROUP and not paths.isdisjoint(_paths(patch[1])):
                group.append(patch)
                paths |= _paths(patch[1])
                if all_applied([diffs for _, diffs in group], read):
                    return [record for record, _ in group]
    return []


def _paths(diffs: list[FileDiff]) -> set[str]:
    return {path for diff in diffs for path in diff.paths}
