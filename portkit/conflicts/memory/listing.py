"""Choosing remembered resolutions by id or path, and describing them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from portkit.conflicts.memory.storage import Replacement, Stored, TextEdit, load_memo, stored_memos
from portkit.diff.align import Difference
from portkit.diff.three_way import Piece, mark_conflict
from portkit.diff.unified import with_context
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.settings import Settings

_SHORTEST_ID = 4

Row = dict[str, Any]


def select_memos(repo: Repo, settings: Settings, names: Sequence[str] = ()) -> list[Stored]:
    """Return the memos with these ids or paths; with no names, all of them, oldest first."""
    rows = {stored: memo_row(stored) for stored in stored_memos(repo, settings)}
    everything = sorted(rows, key=lambda stored: rows[stored]["saved"] or "")
    if not names:
        return everything
    paths = {stored: row["path"] for stored, row in rows.items()}
    chosen = []
    for name in names:
        from_here = os.path.relpath(name or ".", repo.cwd)
        path = from_here if from_here in paths.values() else name
        found = [stored for stored in everything if paths[stored] == path]
        if not found and len(name) >= _SHORTEST_ID:
            found = [stored for stored in everything if stored.id.startswith(name)]
            if len({stored.id for stored in found}) > 1:
                raise PortkitError(f"several resolutions start with {name}", "Give the whole id.")
        if not found:
            raise PortkitError(
                f"no resolution is remembered for {name!r}",
                "`portkit resolutions list` shows their ids and paths.",
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def memo_row(stored: Stored) -> Row:
    """Return a memo as `resolutions --json` lists it. A damaged one has an `error`."""
    row: Row = stored._asdict() | dict.fromkeys(("path", "subject", "saved", "error"))
    try:
        memo = load_memo(stored)
    except PortkitError as error:
        return row | {"also_edits": [], "error": f"{error.message}. {error.hint}"}
    row.update(path=memo.resolution.path, subject=memo.subject, saved=memo.saved)
    return row | {"also_edits": [edit.path for edit in memo.elsewhere]}


def memo_diff(stored: Stored) -> str:
    """Return what a memo does, as a diff."""
    memo = load_memo(stored)
    return "\n".join(line for edit in (memo.resolution, *memo.elsewhere) for line in _diff(edit))


def _diff(edit: TextEdit | Replacement) -> Iterator[str]:
    if isinstance(edit, Replacement):
        yield f"{edit.path}: {_outcome(edit)}"
        return
    yield f"{edit.path}:" + (f" mode {edit.mode}" if edit.mode else "")
    for splice in edit.splices:
        old = [_text(piece) for piece in splice.before + splice.old + splice.after]
        start = len(splice.before)
        change = Difference(start, start + len(splice.old), 0, len(splice.new))
        for _, signed in with_context(old, splice.new, [change], context=2):
            yield "@@"
            yield from (sign + line for sign, text in signed for line in text.splitlines())


def _text(piece: Piece) -> str:
    if isinstance(piece, str):
        return piece.replace("\0", "")  # It stands for the end of the file.
    return mark_conflict(piece, "<<<<<<< target\n")


def _outcome(edit: Replacement) -> str:
    if edit.entry is None:
        return "deleted"
    sides = dict(zip(edit.when[1:], ("target's", "change's"), strict=False))
    if edit.entry in sides:
        return f"the {sides[edit.entry]} version"
    return f"set to {edit.entry.mode} {edit.entry.oid}"
