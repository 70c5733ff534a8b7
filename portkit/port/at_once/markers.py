"""Conflict markers that show the base and name the changes behind each hunk."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from portkit.conflicts.file import read_conflict
from portkit.diff.three_way import ConflictHunk, Piece, hunks_in, merge_lines, write_pieces
from portkit.git.merge.ort import merge_with_git
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at
from portkit.model import Change, ConflictFile, Entry, Merge, Record
from portkit.replay.hunk_owners import hunk_owners
from portkit.text import listed, printable, short, to_bytes, to_text

UNNAMED = "the vendor's changes"
"""The label of the vendor's side, until `name_markers` replaces it."""
_MOST_NAMED = 4
_HUNK = re.compile(
    r"^<{7,} HEAD\b[^\n]*\n(?P<ours>.*?)^\|{7,} base\b[^\n]*\n(?P<base>.*?)^={7,}\r?\n"
    rf"(?P<theirs>.*?)^>{{7,}} (?P<label>{UNNAMED})",
    re.MULTILINE | re.DOTALL,
)


def write_with_base(pieces: Sequence[Piece]) -> bytes:
    """Return a file's content, with markers that show the base around any hunks."""
    text = "".join(piece if isinstance(piece, str) else piece.ours for piece in pieces)
    like = f"<<<<<<< HEAD\n||||||| base\n>>>>>>> {UNNAMED}\n"
    crlf = text.partition("\n")[0].endswith("\r")
    return write_pieces(pieces, to_bytes(like.replace("\n", "\r\n") if crlf else like))


def show_base(repo: Repo, merge: Merge, change: Change, onto_tree: str) -> str:
    """Return the tree of a change's conflicted merge, with the base between its markers."""
    texts = {f.path: text for f in merge.files if (text := read_conflict(repo, merge.tree, f))}
    updates: dict[str, Entry | None] = {}
    if texts and change.base and change.tree:
        # Git finds more conflicts in this style, so it is asked only for the known ones' text.
        again = merge_with_git(repo, change.base, onto_tree, change.tree, UNNAMED, show_base=True)
        updates = {path: entry for path in texts if (entry := entry_at(repo, again.tree, path))}
    else:
        for path, text in texts.items():
            if hunks_in(pieces := merge_lines(text.sides)):
                blob = repo.objects.write("blob", write_with_base(pieces))
                updates[path] = Entry(text.mode, blob)
    return edit_tree(repo, merge.tree, updates)


def name_markers(
    repo: Repo, records: Sequence[Record], merge: Merge, owners: dict[str, list[int]]
) -> str:
    """Return the merge's tree, with each closing marker naming its modules or commits."""

    def named(file: ConflictFile, found: re.Match[str]) -> str:
        hunk = ConflictHunk(found["base"], found["ours"], found["theirs"])
        authors = [records[n] for n in hunk_owners(repo, records, owners[file.path], file, hunk)]
        names = list(dict.fromkeys(_name(record, alone=len(authors) == 1) for record in authors))
        label = printable(listed(names, _MOST_NAMED), "") if names else UNNAMED
        return found[0].removesuffix(UNNAMED) + label

    updates = {}
    for file in merge.files:
        if text := read_conflict(repo, merge.tree, file):
            content = to_bytes(_HUNK.sub(partial(named, file), to_text(text.marked)))
            updates[file.path] = Entry(text.mode, repo.objects.write("blob", content))
    return edit_tree(repo, merge.tree, updates)


def _name(record: Record, *, alone: bool) -> str:
    if record.module or not record.source:
        return record.module or record.subject
    return f"{short(record.source)} ({record.subject})" if alone else short(record.source)
