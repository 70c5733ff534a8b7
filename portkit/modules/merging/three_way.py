"""Three-way merges of single values, lists of names and text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from portkit.diff.three_way import ConflictHunk, merge_lines
from portkit.modules.folder import out_of_place

T = TypeVar("T")


def both_changed(base: T, ours: T, theirs: T) -> bool:
    """Whether the sides changed a value in different ways."""
    return base not in (ours, theirs) and ours != theirs


def changed_side(base: T, ours: T, theirs: T) -> T:
    """The side that changed a value; ours if both did."""
    return theirs if ours == base else ours


def merge_names(base: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """Make in `ours` the additions, removals and moves of `theirs`. Our additions come first."""
    in_base, in_ours, in_theirs = set(base), set(ours), set(theirs)
    common = in_base & in_ours & in_theirs
    moved = out_of_place([n for n in base if n in common], [n for n in theirs if n in common])
    placed = set(moved) | (in_theirs - in_base - in_ours)
    names = [n for n in ours if n not in placed and (n in in_theirs or n not in in_base)]
    at = len(names)
    for name in reversed(theirs):
        if name in placed:
            names.insert(at, name)
        elif name in in_ours:
            at = names.index(name)
    return names


def merge_text(base: str, ours: str, theirs: str) -> str | None:
    """Merge lines, or return None if the sides changed the same ones."""
    pieces = merge_lines(ConflictHunk(base, ours, theirs), touching=False)
    lines = [piece for piece in pieces if isinstance(piece, str)]
    return "".join(lines) if len(lines) == len(pieces) else None
