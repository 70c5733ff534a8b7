"""Following a fork's base by content, through syncs that were squashed or reverted.

The graph cannot show those, so `git merge-base` is wrong after one. A tree's base is the upstream
commit that it differs from least, and a commit that changes that answer is a sync.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from portkit.git.diff import renames
from portkit.git.graph import is_ancestor, walk
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.history.classified_commits import Step, commit_time
from portkit.history.fingerprints import delta, size
from portkit.history.merge_edits import hand_made, name_paths
from portkit.history.upstream_distance import Distances
from portkit.model import Entry, Merge
from portkit.text import plural, short

_LONGEST_SPLIT = 10
"""Upstream may take a vendor's commit as several. Past this many, it is the clock that is wrong."""


class BaseTracker:
    """Tracks which of upstream's commits (given parents first) the fork has stood on."""

    def __init__(self, repo: Repo, upstream: Sequence[Step], bases: Iterable[str]) -> None:
        self._repo = repo
        self._upstream = {step.oid: step for step in upstream}
        self._children: dict[str | None, list[Step]] = defaultdict(list)
        for step in upstream:
            self._children[step.parent].append(step)
        self._bases: dict[str, None] = {}
        self._neighbours: dict[str, set[Step]] = defaultdict(set)
        self.syncs: dict[Step, set[str]] = {}
        """The squashed syncs and their reverts, with the paths that each changed by itself."""
        for base in bases:
            self._add_base(base)

    def follows_a_base(self, upstream: Step) -> bool:
        """Whether this upstream commit comes directly after one of the fork's bases."""
        return upstream.parent in self._bases

    def note_copy(self, upstream: Step) -> None:
        """Record that the fork holds a copy of this upstream commit."""
        if self.follows_a_base(upstream):
            self._add_base(upstream.oid)

    def inspect(self, step: Step, onto: str) -> None:
        """Leave `step` out if it squashes upstream's work, or takes a sync back."""
        if not self._may_be_sync(step):
            return
        old, new = (self._distances.nearest(t, self._bases) for t in (step.base, step.commit.tree))
        if old == new:
            return
        repo = self._repo
        backwards = is_ancestor(repo, new, old)
        if backwards and not self._undoes_sync(step, old, new):
            return
        moved = len(walk(repo, [old], [new]) if backwards else walk(repo, [new], [old]))
        # One commit is no squash: either side may have had it first, and the target may lack it.
        if moved < 2 and not backwards:
            return
        merge = merge_trees(repo, repo.objects.tree_of(old), step.base, repo.objects.tree_of(new))
        own = hand_made(repo, merge, step.commit.tree)
        later = commit_time(repo.objects.commit(new)) > commit_time(step.commit)
        vendor_first = later and moved <= _LONGEST_SPLIT
        if vendor_first and (own or not is_ancestor(repo, new, onto)):
            return
        if own and not self._mostly_upstream(step, merge):
            return
        counted = plural(moved, "upstream commit")
        extra = f", with changes of its own in {name_paths(own)}" if own else ""
        if backwards:
            step.leave_out("reverted", f"reverts a sync of {counted}, back to {short(new)}{extra}")
        else:
            step.leave_out("sync", f"squashes {counted}, up to {short(new)}{extra}")
        self.syncs[step] = own
        self._add_base(new)

    def true_base(self, tree: str, merge_base: str) -> tuple[str, list[str]]:
        """Return the base of the fork's `tree`, with the evidence if it is not `merge_base`."""
        if merge_base not in self._bases or len(self._bases) < 2:
            return merge_base, []
        base = self._distances.nearest(tree, [merge_base, *reversed(self._bases)], only=True)
        if base == merge_base:
            return base, []
        repo = self._repo
        events = [f"{short(step.oid)} {step.reason}" for step in self.syncs]
        if is_ancestor(repo, base, merge_base):
            # Dropping one commit's edit, or a few new files, is the vendor's own change.
            whole = events or len(walk(repo, [merge_base], [base])) > 1
            if not whole or not self._distances.lacks(tree, base, merge_base):
                return merge_base, []
            events = events or [f"the fork merged {short(merge_base)}, but lacks its changes"]
        files = self._distances.files(tree)
        # A rename counts once, as it does in `git diff --stat`.
        near, far = (
            files[commit] - len(renames(repo, repo.objects.tree_of(commit), tree))
            for commit in (base, merge_base)
        )
        return base, [
            f"the fork differs from {short(base)} in {plural(near, 'file')}, and from git's merge"
            f" base {short(merge_base)} in {plural(far, 'file')}",
            *events,
        ]

    def _undoes_sync(self, step: Step, old: str, new: str) -> bool:
        """Whether `step` reverts a whole sync. Reverting part of one is the vendor's own change."""
        stood_on_both = old in self._bases and new in self._bases
        return stood_on_both and self._distances.lacks(step.commit.tree, new, old)

    def _add_base(self, base: str) -> None:
        self._bases[base] = None
        for step in (*self._children[base], self._upstream.get(base)):
            if step and step.edits:
                self._neighbours[step.edits[0].path].add(step)

    @cached_property
    def _distances(self) -> Distances:
        return Distances(self._repo, list(self._upstream.values()), self._bases)

    @cached_property
    def _versions(self) -> set[tuple[str, Entry | None]]:
        edits = [edit for step in self._upstream.values() for edit in step.edits]
        return {(edit.path, entry) for edit in edits for entry in (edit.old, edit.new)}

    def _may_be_sync(self, step: Step) -> bool:
        """Whether `step` may be a sync: it writes upstream's blobs, or lines next to a base."""
        copied = sum((edit.path, edit.new) in self._versions for edit in step.edits)
        if copied * 2 >= len(step.edits):
            return True
        for near in (near for path in step.paths for near in self._neighbours.get(path, ())):
            if near.paths <= step.paths:
                theirs = delta(self._repo, near.edits)
                ours = delta(self._repo, [edit for edit in step.edits if edit.path in near.paths])
                if len(theirs.keys() & ours.keys()) * 2 >= len(theirs):
                    return True
        return False

    def _mostly_upstream(self, step: Step, merge: Merge) -> bool:
        """Whether at least half of the lines that `step` changes come from upstream."""
        conflicted = {file.path for file in merge.files}
        own = delta(self._repo, diff_trees(self._repo, merge.tree, step.commit.tree))
        # Resolving a conflict removes markers and one side, which is no new work.
        room = 2 * size({key: n for key, n in own.items() if n > 0 or key[0] not in conflicted})
        for edit in step.edits:
            room -= size(delta(self._repo, [edit]))
            if room <= 0:
                return True
        return False
