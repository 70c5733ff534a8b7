"""Merges that a forecast repeats: from one upstream commit to the next, few files differ."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from portkit.git.attributes import may_merge_specially
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, lookup
from portkit.model import Change, Edit, Entry, Merge
from portkit.replay.loop import merge_change


class MergeCache:
    """Merges a change, reusing an earlier merge of it into the same files."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._edits: dict[tuple[str, str], list[Edit]] = {}
        self._known: dict[object, tuple[Merge, dict[str, Entry | None]]] = {}

    def merge(self, change: Change, tree: str, renames: Renames) -> Merge:
        repo, key = self._repo, self._key(change, tree)
        if key in self._known:
            merge, updates = self._known[key]
            return replace(merge, tree=edit_tree(repo, tree, updates) if updates else tree)
        merge = merge_change(repo, change, tree, renames)
        if key is not None:
            self._known[key] = merge, {e.path: e.new for e in diff_trees(repo, tree, merge.tree)}
        return merge

    def _key(self, change: Change, tree: str) -> object:
        """What the merge depends on; None if a rename or attribute could let other files matter."""
        if change.base is None or change.tree is None:
            return None
        repo, step = self._repo, (change.base, change.tree)
        if step not in self._edits:
            self._edits[step] = change.edits or diff_trees(repo, *step)
        entries = []
        for path, old, new in self._edits[step]:
            entry = lookup(repo, tree, path)
            in_place = entry.is_file if entry else old is None and self._has_folder(tree, path)
            if new is None or not in_place or may_merge_specially(repo, tree, path):
                return None
            entries.append(entry)
        return step, change.picked_from, change.message, tuple(entries)

    def _has_folder(self, tree: str, path: str) -> bool:
        folder = posixpath.dirname(path)
        entry = lookup(self._repo, tree, folder) if folder else None
        return not folder or (entry is not None and entry.is_tree)
