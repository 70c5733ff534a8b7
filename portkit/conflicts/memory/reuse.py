"""Resolve a conflict as it was resolved before."""

from __future__ import annotations

import base64
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import product

from portkit.conflicts.file import text_of
from portkit.conflicts.memory.anchored_edits import apply_splices
from portkit.conflicts.memory.storage import (
    Memo,
    Replacement,
    TextEdit,
    load_memo,
    stored_memos,
)
from portkit.diff.three_way import ConflictHunk, Piece, decode_lines, hunks_in, write_pieces
from portkit.errors import PortkitError
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, list_files, lookup
from portkit.model import ConflictFile, Entry
from portkit.settings import Settings

Memos = dict[str, Memo]
"""By id, the one to trust most first."""


class MisfitError(Exception):
    """A remembered resolution's other edit to `path` cannot be made again."""

    def __init__(self, path: str) -> None:
        self.path = path


@dataclass
class Recalled:
    """A conflicted text file with its remembered hunks resolved."""

    pieces: list[Piece]
    only_hunks: list[Piece]
    """The same, without the person's edits to the lines that had merged."""
    used: Memos = field(default_factory=dict)
    fits: bool = True
    """Whether all of those edits could be made again."""
    mode: str | None = None


def load_memos(repo: Repo, settings: Settings) -> tuple[Memos, list[str]]:
    """Return the stored memos, and a warning for each that cannot be read."""
    found: dict[str, Memo] = {}
    complaints = []
    for stored in stored_memos(repo, settings):
        try:
            memo = load_memo(stored)
        except PortkitError as error:
            complaints.append(f"Not reused: {error.message}. {error.hint}")
            continue
        if stored.id not in found or memo.saved > found[stored.id].saved:
            found[stored.id] = memo
    return dict(sorted(found.items(), key=lambda item: item[1].saved, reverse=True)), complaints


class MemoIndex:
    """Finds the memos for the conflicted files of `tree`."""

    def __init__(self, repo: Repo, tree: str, memos: Memos) -> None:
        self._memos = memos
        self._ranks = {name: rank for rank, name in enumerate(memos)}
        self._whole: dict[Hashable, tuple[str, Replacement]] = {}
        self._by_hunk: dict[tuple[str | None, ConflictHunk], dict[str, TextEdit]] = {}
        """By path and hunk. The path is None if it is gone, as the file may have moved."""
        for name, memo in memos.items():
            edit = memo.resolution
            if isinstance(edit, Replacement):
                self._whole.setdefault((edit.path, *edit.when), (name, edit))
                continue
            paths = [edit.path] if lookup(repo, tree, edit.path) else [edit.path, None]
            for key in product(paths, _settled_hunks(edit)):
                self._by_hunk.setdefault(key, {})[name] = edit

    def recall_whole(self, file: ConflictFile) -> tuple[str, Replacement] | None:
        """Return the id and replacement remembered for exactly this file's three stages."""
        return self._whole.get((file.path, file.base, file.ours, file.theirs))

    def recall_hunks(self, path: str, pieces: list[Piece]) -> Recalled:
        """Resolve the hunks remembered for `path`, or for a path that it may have moved from."""
        hunks = set(hunks_in(pieces))
        edits: dict[str, TextEdit] = {}
        for key in product((path, None), hunks):
            edits |= self._by_hunk.get(key, {})
        recalled = Recalled(pieces, pieces)
        for name in sorted(
            edits, key=lambda name: (len(_settled_hunks(edits[name]) ^ hunks), self._ranks[name])
        ):
            if not hunks_in(recalled.only_hunks):
                break
            edit = edits[name]
            settling = [splice for splice in edit.splices if splice.settles]
            only_hunks, _ = apply_splices(recalled.only_hunks, settling)
            if only_hunks == recalled.only_hunks:
                continue
            recalled.only_hunks = only_hunks
            recalled.pieces, misfits = apply_splices(recalled.pieces, edit.splices)
            recalled.fits &= all(splice.settles for splice in misfits)
            recalled.used[name] = self._memos[name]
            recalled.mode = recalled.mode or edit.mode
        return recalled


def _settled_hunks(edit: TextEdit) -> set[ConflictHunk]:
    return {hunk for splice in edit.splices for hunk in hunks_in(splice.old)}


def stored_entry(repo: Repo, edit: Replacement) -> Entry | None:
    """Return the entry that `edit` sets, after writing its content to the repository."""
    entry = edit.entry
    if entry and edit.content is not None:
        return Entry(entry.mode, repo.objects.write("blob", base64.b64decode(edit.content)))
    if entry and entry not in edit.when and not _is_available(repo, entry):
        raise MisfitError(edit.path)
    return entry


def redo(
    repo: Repo,
    tree: str,
    updates: dict[str, Entry | None],
    edits: Sequence[TextEdit | Replacement],
    conflicted: Collection[str],
) -> str:
    """Return `tree` with `updates` and the remembered `edits`; raise if one does not fit."""
    updates = dict(updates)
    for edit in edits:
        if edit.path in conflicted:
            raise MisfitError(edit.path)
        current = updates.get(edit.path, entry_at(repo, tree, edit.path))
        updates[edit.path] = _redone(repo, edit, current)
    for path, entry in updates.items():
        folder = lookup(repo, tree, path)
        inside = list_files(repo, folder.oid, f"{path}/") if folder and folder.is_tree else ()
        if entry and any(updates.get(name, kept) for name, kept in inside):
            raise MisfitError(path)
    changed = {path: new for path, new in updates.items() if new != entry_at(repo, tree, path)}
    try:
        return edit_tree(repo, tree, changed)
    except PortkitError:
        raise MisfitError(", ".join(changed)) from None


def _redone(repo: Repo, edit: TextEdit | Replacement, current: Entry | None) -> Entry | None:
    if isinstance(edit, Replacement):
        if current not in (*edit.when, edit.entry):
            raise MisfitError(edit.path)
        return stored_entry(repo, edit)
    text = text_of(repo, current)
    if current is None or text is None:
        raise MisfitError(edit.path)
    pieces, misfits = apply_splices(decode_lines(text), edit.splices)
    if misfits:
        raise MisfitError(edit.path)
    return Entry(edit.mode or current.mode, repo.objects.write("blob", write_pieces(pieces)))


def _is_available(repo: Repo, entry: Entry) -> bool:
    if len(entry.oid) != 2 * repo.objects.oid_size:
        return False
    if entry.mode == SUBMODULE:
        return True
    found = repo.objects.find(entry.oid)
    return found is not None and found[1] == "blob"
