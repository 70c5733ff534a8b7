"""A conflicted text file as merged lines with conflict hunks between them.

The hunks are worked out from the file's three versions, not read from git's markers, so they are
the same under every git version, conflict style and label.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from portkit.diff.align import Difference, clusters, differences
from portkit.text import to_bytes, to_text
from portkit_runtime._format.lines import split_lines

Lines = list[str]
"""Each with its line ending."""

# Searching for a line feed is many times quicker than trying `^` everywhere.
_MARKER = re.compile(rb"\n((?:<{7,}|>{7,})(?: .*)?\r?)$", re.MULTILINE)


class ConflictHunk(NamedTuple):
    """One region as the change's base, the target (`ours`) and the change (`theirs`) have it."""

    base: str
    ours: str
    theirs: str

    def lines(self) -> tuple[Lines, Lines, Lines]:
        return split_lines(self.base), split_lines(self.ours), split_lines(self.theirs)


Piece = str | ConflictHunk
"""A merged line, or a conflict."""


def decode_lines(data: bytes) -> Lines:
    return split_lines(to_text(data))


def merge_lines(
    whole: ConflictHunk,
    diff: Callable[[Lines, Lines], list[Difference]] = differences,
    *,
    touching: bool = True,
) -> list[Piece]:
    """Merge three versions into lines and conflicts. With `touching`, adjacent edits conflict."""
    base, ours, theirs = whole.lines()
    pieces: list[Piece] = []
    at = 0
    for cluster in clusters(diff(base, ours), diff(base, theirs), touching=touching):
        old, mine, yours = base[cluster.base], ours[cluster.ours], theirs[cluster.theirs]
        pieces += base[at : cluster.base.start]
        if yours in (old, mine):
            pieces += mine
        elif mine == old:
            pieces += yours
        else:
            pieces.append(ConflictHunk("".join(old), "".join(mine), "".join(yours)))
        at = cluster.base.stop
    return [*pieces, *base[at:]]


def hunks_in(pieces: Iterable[Piece]) -> list[ConflictHunk]:
    return [piece for piece in pieces if isinstance(piece, ConflictHunk)]


def has_markers(data: bytes, *sides: bytes) -> bool:
    """Whether `data` holds conflict markers other than those that its `sides` quote."""
    quoting = (side for side in sides if b"<" * 7 in side or b">" * 7 in side)
    quoted = {line for side in quoting for line in _markers(side)}
    return any(line not in quoted for line in _markers(data))


def _markers(data: bytes) -> list[bytes]:
    return _MARKER.findall(b"\n" + data)


def mark_conflict(
    hunk: ConflictHunk,
    opening: str = "<<<<<<< HEAD\n",
    closing: str = ">>>>>>> change\n",
    *,
    show_base: bool = False,
) -> str:
    """Return `hunk` between conflict markers, whose size and line ending follow `opening`."""
    size = _marker_size(opening)
    ending = "\r\n" if opening.endswith("\r\n") else "\n"
    base, ours, theirs = (side if side[-1:] in ("", "\n") else side + ending for side in hunk)
    middle = f"{'|' * size} base{ending}{base}" if show_base else ""
    return f"{opening}{ours}{middle}{'=' * size}{ending}{theirs}{closing}"


def write_pieces(pieces: Sequence[Piece], like: bytes = b"") -> bytes:
    """Return the file's content, with any hunks marked in the style of the marked file `like`."""
    if not hunks_in(pieces):
        return to_bytes("".join(map(str, pieces)))
    markers = [to_text(line) + "\n" for line in _markers(like)]
    opening, closing = markers[0], markers[-1]
    show_base = b"\n" + b"|" * _marker_size(opening) in like
    mark = partial(mark_conflict, opening=opening, closing=closing, show_base=show_base)
    return to_bytes("".join(piece if isinstance(piece, str) else mark(piece) for piece in pieces))


def _marker_size(marker: str) -> int:
    return len(marker) - len(marker.lstrip(marker[0]))
