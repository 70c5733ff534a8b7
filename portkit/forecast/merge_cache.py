"""Merges that a forecast repeats: from one upstream commit to the next, few files differ."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from portkit.git.attributes import changes_text_merges, may_merge_specially
from portkit.git.merge.messages import conflict_messages
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, lookup, parent_folders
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
        alone = all(self._merges_alone(edit, tree) for edit in edits)
        if not edits or not alone or changes_text_merges(repo):
            return merge_change(repo, change, tree, renames)
        # The markers name the change.
        keys = {
            edit: (edit, lookup(repo, tree, edit.path), change.picked_from, change.message)
            for edit in sorted(edits, key=lambda edit: edit.path)
        }
        if unknown := [edit for edit in edits if keys[edit] not in self._known]:
            merge = merge_change(repo, *self._cut_down(change, unknown, tree))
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

    def _cut_down(self, change: Change, edits: list[Edit], tree: str) -> tuple[Change, str]:
        """Return the change and `tree` with only the edited files, which git merges far sooner."""
        repo = self._repo
        folders = {"", *(folder for edit in edits for folder in parent_folders(edit.path))}
        places = (posixpath.join(folder, ".gitattributes") for folder in folders)
        attributes = {path: entry_at(repo, tree, path) for path in places}

        def tree_of(entry_for: Callable[[Edit], Entry | None]) -> str:
            return edit_tree(repo, None, attributes | {e.path: entry_for(e) for e in edits})

        base, theirs = tree_of(lambda edit: edit.old), tree_of(lambda edit: edit.new)
        ours = tree_of(lambda edit: lookup(repo, tree, edit.path))
        return replace(change, base=base, tree=theirs, edits=edits), ours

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
