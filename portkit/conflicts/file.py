"""Reading a conflicted file's content, and showing how it was settled."""

from __future__ import annotations

from typing import NamedTuple

from portkit.diff.three_way import ConflictHunk, decode_lines, has_markers
from portkit.diff.unified import unified_diff
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.model import ConflictFile, Entry
from portkit.text import to_text
from portkit_runtime._format.lines import is_binary

MAX_TEXT_BYTES = 4 << 20
"""A larger file is treated as a binary one: whole, never by hunks."""


class TextConflict(NamedTuple):
    """A text file that git merged with conflict markers."""

    sides: ConflictHunk
    """The three whole files."""
    marked: bytes
    mode: str


def text_of(repo: Repo, entry: Entry | None) -> bytes | None:
    """Return a regular text file's content, and None for anything else."""
    if entry is None or not entry.is_file:
        return None
    data = repo.objects.read(entry.oid)
    return None if len(data) > MAX_TEXT_BYTES or is_binary(data) else data


def stage_contents(repo: Repo, file: ConflictFile) -> list[bytes]:
    """Return the content of each side of the conflict that is a regular file."""
    stages = (file.base, file.ours, file.theirs)
    return [repo.objects.read(entry.oid) for entry in stages if entry and entry.is_file]


def read_conflict(repo: Repo, tree: str, file: ConflictFile) -> TextConflict | None:
    """Read a conflicted text file; None if git left no markers, as for a binary."""
    entry = entry_at(repo, tree, file.path)
    marked, ours, theirs = (text_of(repo, side) for side in (entry, file.ours, file.theirs))
    base = text_of(repo, file.base) if file.base else b""
    if entry is None or marked is None or base is None or ours is None or theirs is None:
        return None
    if not has_markers(marked, base, ours, theirs):
        return None
    return TextConflict(
        ConflictHunk(to_text(base), to_text(ours), to_text(theirs)), marked, entry.mode
    )


def review_diff(repo: Repo, path: str, old: Entry | None, new: Entry | None) -> str:
    """Return a unified diff, or one line where there is no text to compare."""
    if old == new:
        return f"{path}: {'kept as git left it' if new else 'left absent'}\n"
    before, after = (text_of(repo, entry) if entry else b"" for entry in (old, new))
    if before is None or after is None or before == after:
        states = (f"{entry.mode} {entry.oid}" if entry else "absent" for entry in (old, new))
        return f"{path}: {' -> '.join(states)}\n"
    names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    return unified_diff(decode_lines(before), decode_lines(after), *names)
