"""Merges that a forecast repeats: from one upstream commit to the next, few files differ."""

from __future__ import annotations

import posixpath
from dataclasses import replace
from typing import NamedTuple

from portkit.forecast.items import only_edits
from portkit.git.attributes import may_merge_specially
from portkit.git.merge.messages import conflict_messages
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup
from portkit.model import Change, ConflictFile, Edit, Entry, Merge
from portkit.replay.loop import change_edits, merge_change


class _MergedFile(NamedTuple):
    entry: Entry | None
    conflicts: list[ConflictFile]
    messages: list[str]


class MergeCache:
    """Merges a change, reusing each earlier merge of one of its edits into the same file."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._known: dict[object, _MergedFile] = {}

    def merge(self, change: Change, tree: str, renames: Renames) -> Merge:
        repo = self._repo
        edits = change_edits(repo, change)
        if not edits or not all(self._merges_alone(edit, tree) for edit in edits):
            return merge_change(repo, change, tree, renames)
        # The markers name the change.
        keys = {
            edit: (edit, lookup(repo, tree, edit.path), change.picked_from, change.message)
            for edit in sorted(edits, key=lambda edit: edit.path)
        }
        if unknown := [edit for edit in edits if keys[edit] not in self._known]:
            merge = merge_change(repo, only_edits(repo, change, unknown), tree, renames)
            messages = conflict_messages(merge)
            paths = {edit.path for edit in unknown}
            if not all(len(it.paths) == 1 and it.paths[0] in paths for it in messages):
                return merge_change(repo, change, tree, renames)
            for edit in unknown:
                self._known[keys[edit]] = _MergedFile(
                    lookup(repo, merge.tree, edit.path),
                    [file for file in merge.files if file.path == edit.path],
                    [message.text for message in messages if edit.path in message.paths],
                )
        merged = {edit.path: self._known[key] for edit, key in keys.items()}
        files = [replace(file) for each in merged.values() for file in each.conflicts]
        return Merge(
            edit_tree(repo, tree, {path: each.entry for path, each in merged.items()}),
            files,
            [text for each in merged.values() for text in each.messages],
            clean=not files,
        )

    def _merges_alone(self, edit: Edit, tree: str) -> bool:
        """Whether no rename or attribute could let another file matter to the edit's merge."""
        path, old, new = edit
        entry = lookup(self._repo, tree, path)
        in_place = entry.is_file if entry else old is None and self._has_folder(tree, path)
        is_plain = new is not None and new.is_file and in_place
        return is_plain and not may_merge_specially(self._repo, tree, path)

    def _has_folder(self, tree: str, path: str) -> bool:
        folder = posixpath.dirname(path)
        entry = lookup(self._repo, tree, folder) if folder else None
        return not folder or (entry is not None and entry.is_tree)
