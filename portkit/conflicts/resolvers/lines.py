"""Resolvers that keep or drop whole lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from portkit.conflicts.moved_code import distinctive_lines
from portkit.conflicts.resolvers.compare_lines import (
    MAX_PAIRS,
    WORD,
    alike,
    indent_of,
    is_subsequence,
    likeness,
    line_edits,
    nonblank,
    words_of,
)
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.diff.align import Difference, differences
from portkit.diff.three_way import ConflictHunk, Lines, Piece, merge_lines

# Unless they are whole functions, longer or more alike additions need fitting to each other.
_MOST_LINES, _MOST_SHARED = 8, 0.2
_DEFINITION = re.compile(r"\s*(?:async def |def |class |[@#)])")
_DEFINES = re.compile(
    r"""(?:async def|def|class)\s+(\w+)"""
    r"""|(?:export |ENV |ARG )?["']?([\w.-]+)["']?\s*(?::|[-+<>~!]?=)"""
)
_STEERS = re.compile(r"(?:if|elif|else|for|while|try|except|with|case|return|raise|exit)\b")


class _Effect(NamedTuple):
    """What one side did: the lines that it wrote, and which of the base's are no longer there."""

    written: Lines
    gone: set[int]
    deleted: set[int]
    """Of those, the ones with nothing in their place."""


def neighbours(hunk: ConflictHunk, site: Site) -> list[Piece] | None:
    """Merge edits that touch without overlapping, which git refuses to do."""
    return _split(hunk, differences)


def reworded_neighbours(hunk: ConflictHunk, site: Site) -> list[Piece] | None:
    """As `neighbours`, after telling a reworded line from the lines added or removed around it."""
    return _split(hunk, line_edits)


def included(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Take the side that made every edit that the other did."""
    base, *sides = hunk.lines()
    ours, theirs = (_effect(nonblank(base), nonblank(side)) for side in sides)
    for side, more, less in ((sides[0], ours, theirs), (sides[1], theirs, ours)):
        covers = less.gone <= more.gone and less.deleted <= more.deleted
        if covers and is_subsequence(less.written, more.written):
            return side
    return None


def outdated(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Take the change's lines where the target only has an earlier wording of them."""
    base, ours, theirs = hunk.lines()
    if not alike(base, ours) or _adds_code(base, ours):
        return None
    if _moved_within([line for line in base if line not in theirs], site.sides.theirs, site):
        return None
    # Whatever else came between the two wordings is another commit, which nobody picked.
    old, mine, yours = map(Counter, map(WORD.findall, hunk))
    if (old - mine).keys() & (yours - mine).keys():
        return None
    return theirs if site.target.is_behind(site.path, ours, base) else None


def absent_lines(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Drop edits to lines that the target never had, there or anywhere else."""
    base, ours, theirs = hunk.lines()
    if nonblank(ours) or not nonblank(base) or _adds_code(base, theirs):
        return None
    if _moved_within(base, site.sides.ours, site):
        return None
    lacked = {*map(str.strip, base)} - site.target_lines
    if not site.target.never_had(site.path, lacked) or site.target.moved.find(site.path, base):
        return None
    return ours


def _split(
    hunk: ConflictHunk, diff: Callable[[Lines, Lines], list[Difference]]
) -> list[Piece] | None:
    base, ours, theirs = hunk.lines()
    if (
        _related(hunk)
        or _copies_old_words(base, ours, theirs)
        or _copies_old_words(base, theirs, ours)
    ):
        return None
    pieces = merge_lines(
        hunk, lambda old, new: _slide_to_start(old, new, diff(old, new)), touching=False
    )
    return None if hunk in pieces else pieces


def _related(hunk: ConflictHunk) -> bool:
    """Whether both edits share so many words that one may have to follow the other."""
    base, ours, theirs = map(set, hunk.lines())
    mine, yours = words_of(ours ^ base), words_of(theirs - base)
    return len(mine & yours) >= 4 and likeness(mine, yours) >= 0.25


def _copies_old_words(base: Lines, side: Lines, other: Lines) -> bool:
    """Whether `side` adds a line modelled on one of the base's, with words that `other` removes."""
    retired = words_of(base).keys() - words_of(other).keys()
    if not retired or not nonblank(other) or len(base) * len(side) > MAX_PAIRS:
        return False
    models = [line for line in base if line in side]
    return any(
        retired & words_of([line]).keys() & words_of([model]).keys() and alike([line], [model])
        for edit in line_edits(base, side)
        if edit.start == edit.end
        for line in side[edit.new_start : edit.new_end]
        for model in models
    )


def _slide_to_start(old: Lines, new: Lines, edits: list[Difference]) -> list[Difference]:
    """Move a lone insertion that could as well stand at the hunk's start there."""
    if len(edits) == 1:
        start, end, _, new_end = edits[0]
        if start == end < len(old) and new[new_end - start : new_end] == old[:start]:
            return [Difference(0, 0, 0, new_end - start)]
    return edits


def _effect(base: Lines, side: Lines) -> _Effect:
    effect = _Effect([], set(), set())
    for start, end, new_start, new_end in line_edits(base, side):
        effect.written.extend(side[new_start:new_end])
        effect.gone.update(range(start, end))
        if new_start == new_end:
            effect.deleted.update(range(start, end))
    return effect


def _adds_code(base: Lines, side: Lines) -> bool:
    """Whether `side` adds code other than rewordings of `base` and lines inside its blocks."""
    base, side = nonblank(base), nonblank(side)
    for start, end, new_start, new_end in line_edits(base, side):
        written = side[new_start:new_end]
        depth = min(len(indent_of(line)) for line in base[: end or 1])
        if not alike(base[start:end], written) and any(
            len(indent_of(line)) <= depth and not line.lstrip().startswith("#") for line in written
        ):
            return True
    return False


def _moved_within(lines: Lines, version: str, site: Site) -> bool:
    """Whether `version` of the file, which lacks the base's `lines` here, has them elsewhere."""
    wanted = distinctive_lines(lines)
    kept = [line for line in wanted if version.count(line) >= site.sides.base.count(line)]
    return 2 * len(kept) >= len(wanted) > 0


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
    """Return the first line, and those that are indented no further."""
    lines = nonblank(lines)
    return [line for line in lines if len(indent_of(line)) <= len(indent_of(lines[0]))]
