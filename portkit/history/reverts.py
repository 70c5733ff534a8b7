"""Pairing changes with their reverts, by content."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from portkit.git.repo import Repo
from portkit.history.content import Fingerprints
from portkit.history.steps import Step, undo_step
from portkit.text import short

_FILES_COMPARED = 4
"""Enough to nominate a pair, without reading all of a sync that was reverted."""


def mark_reverts(repo: Repo, steps: Sequence[Step], prints: Fingerprints) -> None:
    """Leave out each change with its revert. What was reverted and put back is kept once."""
    by_paths: dict[frozenset[str], list[Step]] = defaultdict(list)
    for step in steps:
        if step.kind in ("vendor", "excluded") and step.edits:
            by_paths[step.paths].append(step)
    for alike in by_paths.values():
        if len(alike) > 1:
            _pair(repo, alike, prints)


def _pair(repo: Repo, steps: list[Step], prints: Fingerprints) -> None:
    standing: dict[int, list[Step]] = defaultdict(list)
    undone: dict[int, tuple[Step, Step]] = {}
    for step in steps:
        number = prints.of(step.edits[:_FILES_COMPARED])
        if step.kind == "vendor":
            change = next((s for s in reversed(standing[-number]) if _reverts(repo, step, s)), None)
            if change is not None:
                standing[-number].remove(change)
                step.leave_out("reverted", f"reverts {short(change.oid)}")
                if change.kind == "vendor":
                    change.leave_out("reverted", f"reverted by {short(step.oid)}")
                    undone[-number] = change, step
                continue
            if number in undone and _restores(step, *undone[number]):
                # The original has the author and the message worth keeping.
                change, _ = undone.pop(number)
                step.leave_out("reverted", f"puts back {short(change.oid)}, which counts once")
                change.kind, change.reason = "vendor", None
                step = change
        standing[number].append(step)


def _reverts(repo: Repo, later: Step, change: Step) -> bool:
    if all(
        (a.old, a.new) == (b.new, b.old) for a, b in zip(later.edits, change.edits, strict=True)
    ):
        return True
    merge = undo_step(repo, change, later.base)
    return merge.clean and merge.tree == later.commit.tree


def _restores(later: Step, change: Step, revert: Step) -> bool:
    """Whether the original can stand for `later`: nothing else touched its files meanwhile."""
    return later.edits == change.edits and all(
        a.new == b.old for a, b in zip(change.edits, revert.edits, strict=True)
    )
