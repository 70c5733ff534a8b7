"""Measuring how far a tree is from each upstream commit, to find the nearest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, entry_at
from portkit.history.classified_commits import Step
from portkit.history.fingerprints import delta, size
from portkit.model import Edit, Entry


class Distances:
    """Counts the files that differ between a tree and each upstream commit.

    Each commit is a known number of files nearer or farther than its first parent, and moving to
    another tree changes those numbers only where the two trees differ.
    """

    def __init__(self, repo: Repo, upstream: Sequence[Step], bases: Iterable[str]) -> None:
        self._repo = repo
        self._steps = [(step.oid, step.parent) for step in upstream if step.parent]
        inside = {oid for oid, _ in self._steps}
        starts = dict.fromkeys([*(parent for _, parent in self._steps), *bases])
        self._roots = {oid: repo.objects.tree_of(oid) for oid in starts if oid not in inside}
        self._edits: dict[tuple[str, Entry | None], list[tuple[str, int]]] = defaultdict(list)
        """For each version of a path, the commits that leave it (1) or arrive at it (-1)."""
        for step in upstream:
            for path, old, new in step.edits:
                self._edits[path, old].append((step.oid, 1))
                self._edits[path, new].append((step.oid, -1))
        self._tree = next(iter(self._roots.values()))
        self._from_root = {
            oid: len(diff_trees(repo, tree, self._tree)) for oid, tree in self._roots.items()
        }
        self._farther: dict[str, int] = defaultdict(int)
        for path in {path for path, _ in self._edits}:
            self._count(path, entry_at(repo, self._tree, path), 1)
        self._lines = cache(lambda edit: size(delta(repo, [edit])))

    def files(self, tree: str) -> dict[str, int]:
        """Map each upstream commit to the number of files in which it differs from `tree`."""
        for path, old, new in diff_trees(self._repo, self._tree, tree):
            self._count(path, old, -1)
            self._count(path, new, 1)
            for root, root_tree in self._roots.items():
                there = entry_at(self._repo, root_tree, path)
                self._from_root[root] += (there == old) - (there == new)
        self._tree = tree
        files = dict(self._from_root)
        for oid, parent in self._steps:
            files[oid] = files[parent] + self._farther[oid]
        return files

    def nearest(self, tree: str, preferred: Collection[str], *, only: bool = False) -> str:
        """Return the commit that differs least in files, then in lines. `preferred` win a tie."""
        repo, files = self._repo, self.files(tree)
        commits = dict.fromkeys([*preferred, *([] if only else files)])
        least = min(files[commit] for commit in commits)
        tied = {
            commit: repo.objects.tree_of(commit) for commit in commits if files[commit] == least
        }
        first = next(iter(tied.values()))

        def lines_farther(commit: str) -> int:
            return sum(
                self._nearer_side(tree, edit) for edit in diff_trees(repo, first, tied[commit])
            )

        return min(tied, key=lines_farther)

    def lacks(self, tree: str, older: str, newer: str) -> bool:
        """Whether `tree` is without upstream's changes between the two, in nine files of ten."""
        objects = self._repo.objects
        edits = diff_trees(self._repo, objects.tree_of(older), objects.tree_of(newer))
        sides = [self._nearer_side(tree, edit) for edit in edits]
        return sum(side < 0 for side in sides) * 10 < sum(side > 0 for side in sides)

    def _nearer_side(self, tree: str, edit: Edit) -> int:
        """Return above 0 if `tree`'s file is nearer the edit's old side, below 0 for the new."""
        path, old, new = edit
        ours = entry_at(self._repo, tree, path)
        if ours in (old, new):
            return 1 if ours == old else -1
        return self._lines(Edit(path, new, ours)) - self._lines(Edit(path, old, ours))

    def _count(self, path: str, entry: Entry | None, sign: int) -> None:
        for oid, direction in self._edits.get((path, entry), ()):
            self._farther[oid] += sign * direction
