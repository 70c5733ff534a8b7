"""Keep what both sides added at one place, where the order should not matter."""

from __future__ import annotations

import re

from portkit.conflicts.resolvers.edits import Site, filled, indent_of, likeness, words_of
from portkit.diff.three_way import ConflictHunk, Lines

# Unless they are whole functions, longer or more alike additions need fitting to each other.
_MOST_LINES, _MOST_SHARED = 8, 0.2
_DEFINITION = re.compile(r"\s*(?:async def |def |class |[@#)])")
_DEFINES = re.compile(
    r"""(?:async def|def|class)\s+(\w+)"""
    r"""|(?:export |ENV |ARG )?["']?([\w.-]+)["']?\s*(?::|[-+<>~!]?=)"""
)
_STEERS = re.compile(r"(?:if|elif|else|for|while|try|except|with|case|return|raise|exit)\b")


def additions(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Keep the unrelated definitions or entries that both sides add, the target's first."""
    base, ours, theirs = hunk.lines()
    outlines = [_outline(ours), _outline(theirs)]
    if base or not site.sides.base or not all(outlines):
        return None
    shared = likeness(words_of(ours), words_of(theirs))
    if site.is_python and all(_DEFINITION.match(line) for lines in outlines for line in lines):
        if shared > 0.8:
            return None
    elif shared > _MOST_SHARED or max(len(ours), len(theirs)) > _MOST_LINES:
        return None
    mine, yours = ({len(indent_of(line)) for line in outline} for outline in outlines)
    # One side goes on with the block above and the other starts the next: one order is possible.
    if site.is_python and min(yours) > max(mine):
        return [*theirs, *ours]
    if site.is_python and min(mine) > max(yours):
        return [*ours, *theirs]
    if len(mine | yours) > 1:
        return None
    for outline, other in zip(outlines, (hunk.theirs, hunk.ours), strict=True):
        for line in map(str.strip, outline):
            defined = _DEFINES.match(line)
            name = defined and re.escape(defined[1] or defined[2])
            if _STEERS.match(line) or (name and re.search(rf"(?<![\w.]){name}\b", other)):
                return None
    return [*ours, *theirs]


def _outline(lines: Lines) -> Lines:
    """The first line, and those that are indented no further."""
    lines = filled(lines)
    return [line for line in lines if len(indent_of(line)) <= len(indent_of(lines[0]))]
