"""Pairing changes with their reverts, by content."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from portkit.git.merge.trees import merge_trees
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.history.classified_commits import Step, squash, vendor_steps
from portkit.history.fingerprints import Fingerprints, runs
from portkit.model import Entry
from portkit.replay.loop import merge_change
from portkit.text import plural, short

_LONGEST_GROUP = 100
_FILES_COMPARED = 4
"""Enough to nominate a pair, without reading all of a sync that was reverted."""


def mark_reverts(repo: Repo, steps: Sequence[Step], fingerprints: Fingerprints) -> list[list[Step]]:
    """Leave out each change with its revert, and return the sets that cancel out, revert last.

    What was reverted and put back is kept once.
    """
    by_paths: dict[frozenset[str], list[Step]] = defaultdict(list)
    for step in steps:
        if step.kind in ("vendor", "excluded") and step.edits:
            by_paths[step.paths].append(step)
    repeated = [alike for alike in by_paths.values() if len(alike) > 1]
    for candidates in _by_growth(repo, repeated):
        _pair(repo, candidates, fingerprints)
    pairs = ([step for step in alike if step.kind == "reverted"] for alike in repeated)
    return [*filter(None, pairs), *_mark_groups(repo, vendor_steps(steps), fingerprints)]


def _by_growth(repo: Repo, groups: list[list[Step]]) -> list[list[Step]]:
    """Split each group by how many bytes its commits add or remove, which a revert mirrors.

    Git tells sizes without reading the files, and few commits are left to be read.
    """
    edits = (edit for group in groups for step in group for edit in step.edits[:_FILES_COMPARED])
    files = {entry for _, *pair in edits for entry in pair if entry and entry.is_file}
    prefetch(repo, files)
    sizes = repo.objects.sizes({entry.oid for entry in files})

    def size(entry: Entry | None) -> int:
        return sizes.get(entry.oid, 0) if entry else 0

    alike: dict[tuple[frozenset[str], int], list[Step]] = defaultdict(list)
    for step in (step for group in groups for step in group):
        growth = sum(size(new) - size(old) for _, old, new in step.edits[:_FILES_COMPARED])
        alike[step.paths, abs(growth)].append(step)
    return [steps for steps in alike.values() if len(steps) > 1]


def _mark_groups(repo: Repo, steps: list[Step], fingerprints: Fingerprints) -> Iterator[list[Step]]:
    """Leave out and yield each run of commits that one commit reverts, with that commit."""
    replaced: set[tuple[str, Entry | None]] = set()
    for index, step in enumerate(steps):
        # Only a commit that brings some file back to an earlier state is worth reading.
        if any((edit.path, edit.new) in replaced for edit in step.edits):
            within = [other for other in vendor_steps(steps[:index]) if other.paths <= step.paths]
            if group := _undone_by(repo, step, within[-_LONGEST_GROUP:], fingerprints):
                for change in group:
                    change.leave_out("reverted", f"reverted by {short(step.oid)}")
                last = short(group[-1].oid)
                step.leave_out("reverted", f"reverts {plural(len(group), 'commit')}, up to {last}")
                yield [*group, step]
        replaced.update((edit.path, edit.old) for edit in step.edits)


def _undone_by(
    repo: Repo, later: Step, steps: list[Step], fingerprints: Fingerprints
) -> list[Step]:
    """Return the last run of `steps` that `later` reverts, or an empty list."""
    if len(steps) < 2 or later.paths != {path for step in steps for path in step.paths}:
        return []
    numbers = [fingerprints.of(step.edits) for step in steps]
    groups: list[list[Step]] = [steps[run] for run in runs(numbers, -fingerprints.of(later.edits))]
    for group in reversed(groups):
        if (tree := squash(repo, group)) is not None:
            merge = merge_trees(repo, tree, later.base, group[0].base)
            if merge.clean and merge.tree == later.commit.tree:
                return group
    return []


def _pair(repo: Repo, steps: list[Step], fingerprints: Fingerprints) -> None:
    """Leave out each commit and its revert, among commits that touch the same paths."""
    standing: dict[int, list[Step]] = defaultdict(list)
    undone: dict[int, tuple[Step, Step]] = {}
    for step in steps:
        number = fingerprints.of(step.edits[:_FILES_COMPARED])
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
                change.keep()
                step = change
        standing[number].append(step)


def _reverts(repo: Repo, later: Step, change: Step) -> bool:
    if all(
        (a.old, a.new) == (b.new, b.old) for a, b in zip(later.edits, change.edits, strict=True)
    ):
        return True
    merge = merge_change(repo, change.inverse, later.base)
    return merge.clean and merge.tree == later.commit.tree


def _restores(later: Step, change: Step, revert: Step) -> bool:
    """Whether `later` repeats `change`, with no other edit to its files in between."""
    return later.edits == change.edits and all(
        a.new == b.old for a, b in zip(change.edits, revert.edits, strict=True)
    )
