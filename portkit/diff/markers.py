"""Reading the conflict markers in a file, as git wrote them or a person has left them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from portkit.diff.three_way import ConflictHunk, Lines
from portkit_runtime._format.lines import split_lines

_MARKER = re.compile(r"(<{7,}|\|{7,}|>{7,})(?: .*)?\r?\n?|(={7,})\r?\n?")


class MarkedBlock(NamedTuple):
    """The lines `start:end` of a file, from an opening marker to its closing one."""

    start: int
    end: int
    ours: str
    theirs: str
    base: str | None
    """None if the markers do not show it."""


def marked_blocks(lines: Lines, whole: ConflictHunk) -> list[MarkedBlock]:
    """Return the blocks of a file merged from `whole`, less any with damaged markers.

    A marker that one of the three versions quotes is only text.
    """
    quoted = {line for version in whole for line in split_lines(version)}
    blocks = []
    start, size = None, 0
    for number, line in enumerate(lines):
        marker = "" if line in quoted else _marker(line)
        # Git nests longer markers inside a conflict between two renames.
        if marker[:1] == "<" and (start is None or len(marker) <= size):
            start, size = number, len(marker)
        elif start is not None and marker == ">" * size:
            if block := _read_block(lines, start, number + 1, whole):
                blocks.append(block)
            start = None
    return blocks


def replace_blocks(lines: Lines, texts: Sequence[tuple[MarkedBlock, str]]) -> str:
    """Return the file with each text in place of its block. They come in the file's order."""
    parts, at = [], 0
    for block, text in texts:
        parts += [*lines[at : block.start], text]
        at = block.end
    return "".join(parts + lines[at:])


def _marker(line: str) -> str:
    found = _MARKER.fullmatch(line)
    return (found[1] or found[2]) if found else ""


def _read_block(lines: Lines, start: int, end: int, whole: ConflictHunk) -> MarkedBlock | None:
    size, inside = len(_marker(lines[start])), lines[start + 1 : end - 1]
    markers = [_marker(line) for line in inside]
    bar = markers.index("|" * size) if "|" * size in markers else None

    def text(part: slice, version: str) -> str:
        found = "".join(inside[part])
        # Git ends a side's last line to put a marker after it.
        if end == len(lines) and version and not version.endswith("\n"):
            return re.sub(r"\r?\n\Z", "", found)
        return found

    readings = [
        MarkedBlock(
            start,
            end,
            text(slice(split if bar is None else bar), whole.ours),
            text(slice(split + 1, None), whole.theirs),
            None if bar is None else text(slice(bar + 1, split), whole.base),
        )
        for split, marker in enumerate(markers)
        if marker == "=" * size and split >= (bar or 0)
    ]
    if len(readings) > 1:  # A heading's underline looks like the marker between the sides.
        readings = [
            block
            for block in readings
            if block.ours in whole.ours
            and block.theirs in whole.theirs
            and (block.base or "") in whole.base
        ]
    return readings[0] if len(readings) == 1 else None
