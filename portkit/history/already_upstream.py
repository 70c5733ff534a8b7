"""Finding the changes that the target already has: alone, or several as one squash."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from portkit.git.merge.trees import already_contains, merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.classified_commits import Step, squash, vendor_steps
from portkit.history.fingerprints import Fingerprints, delta, lines_of, runs
from portkit.history.taken_back import find_revert
from portkit.model import Change, Edit
from portkit.replay.loop import change_edits, final_tree, prefetch_versions
from portkit.text import plural, short

_LONGEST_GROUP = 100
"""Of a group that no single upstream commit matches; each further commit costs a merge."""


def find_copies(
    repo: Repo,
    steps: Sequence[Step],
    upstream: Sequence[Step],
    target: str,
    fingerprints: Fingerprints,
) -> Iterator[tuple[list[Step], Step]]:
    """Yield each run of vendor commits that equals one upstream commit, with that commit.

    A change that upstream has since taken out again is not among them.
    """
    ours = vendor_steps(steps)
    order = {step: index for index, step in enumerate(ours)}
    found = list(_matches(ours, upstream, fingerprints))
    found.sort(key=lambda match: (order[match[0][0]], len(match[0])))
    still_needed: set[str] = set()
    for group, twin in found:
        if any(step.kind != "vendor" for step in group):
            continue
        base, tree = group[0].base, squash(repo, group)
        if tree is None or not already_contains(repo, twin.commit.tree, base, tree):
            continue
        merge = merge_trees(repo, base, target, tree)
        if merge.clean:
            lacking = merge.tree != target
        else:
            later = upstream[upstream.index(twin) + 1 :]
            lacking = find_revert(repo, twin.edits, later, target) is not None
        # What builds on a change that will be replayed must be replayed too.
        if lacking or still_needed & twin.paths:
            still_needed |= twin.paths
        else:
            yield group, twin


def _matches(
    ours: list[Step], upstream: Sequence[Step], fingerprints: Fingerprints
) -> Iterator[tuple[list[Step], Step]]:
    """Yield the runs of `ours` whose fingerprint is an upstream commit's, with that commit."""
    twins: dict[frozenset[str], list[Step]] = defaultdict(list)
    for step in vendor_steps(upstream):
        twins[step.paths].append(step)
    touching: dict[str, list[int]] = defaultdict(list)
    for index, step in enumerate(ours):
        for edit in step.edits:
            touching[edit.path].append(index)
    passing = {edit.path for edit in _net(step.edits for step in ours) if edit.old == edit.new}
    candidates = []
    for paths, alike in twins.items():
        if not all(path in touching for path in paths):
            continue
        near = (ours[index] for index in sorted({i for path in paths for i in touching[path]}))
        within = [step for step in near if step.paths - paths <= passing]
        if paths <= {edit.path for step in within for edit in step.edits}:
            candidates.append((within, alike))
    steps = dict.fromkeys(step for within, alike in candidates for step in within + alike)
    fingerprints.load(edit for step in steps for edit in step.edits)
    for within, alike in candidates:
        numbers = [fingerprints.of(step.edits) for step in within]
        for twin in alike:
            yield from ((within[run], twin) for run in runs(numbers, fingerprints.of(twin.edits)))


def mark_held_groups(repo: Repo, steps: Sequence[Step], target: str) -> None:
    """Leave out the vendor's commits that `held_groups` finds."""
    steps = vendor_steps(steps)
    for group in held_groups(repo, [step.change for step in steps], target):
        others, last = plural(len(group) - 1, "other commit"), short(steps[group[-1]].oid)
        for index in group:
            steps[index].leave_out("upstream", f"already upstream, with {others} up to {last}")


def held_groups(repo: Repo, changes: Sequence[Change], target: str) -> Iterator[list[int]]:
    """Yield the indexes of changes that build on each other and together merge as a no-op.

    One by one they would conflict with their own end result. Recipes are passed over.
    """
    edits = [change_edits(repo, change) for change in changes]
    prefetch_versions(repo, changes, target)
    for chain in _chains(edits):
        if all(e.old and lookup(repo, target, e.path) == e.old for e in edits[chain[0]]):
            continue
        base = changes[chain[0]].base
        assert base is not None
        for length in range(min(len(chain), _LONGEST_GROUP), 1, -1):
            group = chain[:length]
            net = [edit for edit in _net(edits[index] for index in group) if edit.old != edit.new]
            if net and _may_hold(repo, target, net):
                tree = final_tree(repo, (changes[index] for index in group), base)
                if tree and already_contains(repo, target, base, tree):
                    yield group
                    break


def _chains(changes: list[list[Edit]]) -> list[list[int]]:
    """Group the indexes of changes that are joined by the files they share, two or more each."""
    leader = list(range(len(changes)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    first: dict[str, int] = {}
    for index, edits in enumerate(changes):
        for edit in edits:
            leader[find(index)] = find(first.setdefault(edit.path, index))
    chains: dict[int, list[int]] = defaultdict(list)
    for index in range(len(changes)):
        chains[find(index)].append(index)
    return [chain for chain in chains.values() if len(chain) > 1]


def _may_hold(repo: Repo, target: str, edits: list[Edit]) -> bool:
    """Whether `target` has touched every edited file and has the added lines; a quick filter."""
    entries = []
    for edit in edits:
        entry = lookup(repo, target, edit.path)
        if entry == edit.old:
            return False
        if entry not in (edit.new, None):
            entries.append((edit, entry))
    for edit, entry in entries:
        present = set(lines_of(repo, entry))
        if any(more > 0 and line not in present for (_, line), more in delta(repo, [edit]).items()):
            return False
    return True


def _net(changes: Iterable[list[Edit]]) -> list[Edit]:
    """Combine successive edits into one for each path, from its first entry to its last."""
    net: dict[str, Edit] = {}
    for edits in changes:
        for edit in edits:
            earlier = net.get(edit.path)
            net[edit.path] = Edit(edit.path, earlier.old, edit.new) if earlier else edit
    return list(net.values())
