"""Resolvers that measure a hunk from a later version of upstream's than the base.

A fork often holds upstream's work early, as a backport or as its own contribution. From the base,
both sides then seem to have made that edit. Only the hunk gets the later base: for the whole file,
it would undo upstream's other edits up to that version, which the fork never had.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from portkit.conflicts.moved_code import distinctive_lines
from portkit.conflicts.resolvers.compare_lines import is_subsequence, nonblank
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, Lines, Piece, merge_lines

# The change must share this much of upstream's edit for that edit to count as its ancestor.
_LEAST_SHARED = 0.6


def landed(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Take upstream's lines where it once had the change's exact wording, and went on from it."""
    base, ours, theirs = hunk.lines()
    wordings = map(_wording, _versions(hunk, site))
    # The order matters: a change may also bring back a wording that upstream has left.
    return (
        ours
        if nonblank(theirs) and is_subsequence(map(_wording, (base, theirs)), wordings)
        else None
    )


def nearest(hunk: ConflictHunk, site: Site) -> list[Piece] | None:
    """Merge from upstream's version of the lines that is most like the change's."""
    base, _, theirs = hunk.lines()
    best = min([base, *_versions(hunk, site)], key=lambda version: _distance(version, theirs))
    written = distinctive_lines(best) - distinctive_lines(base)
    shared = written & distinctive_lines(theirs)
    if not shared or len(shared) < _LEAST_SHARED * len(written):
        return None
    return merge_lines(hunk._replace(base="".join(best)))


def _wording(lines: Lines) -> Lines:
    return [line.rstrip() for line in nonblank(lines)]


def _distance(one: Lines, other: Lines) -> int:
    """Count the lines that only one of the two has."""
    left, right = Counter(_wording(one)), Counter(_wording(other))
    return (left - right).total() + (right - left).total()


def _versions(hunk: ConflictHunk, site: Site) -> Iterator[Lines]:
    """Yield what upstream had in the hunk's place in each of its versions, oldest first."""
    if place := site.place_of(hunk):
        for version in site.target.versions(site.path):
            if (found := _in_place_of(*place, version)) is not None:
                yield found


def _in_place_of(lines: Lines, start: int, end: int, version: Lines) -> Lines | None:
    """Return what `version` has for `lines[start:end]`; None if an edit crosses either edge."""
    before = within = 0
    for edit in differences(lines, version):
        growth = (edit.new_end - edit.new_start) - (edit.end - edit.start)
        if start <= edit.start and edit.end <= end:
            within += growth
        elif edit.end <= start:
            before += growth
        elif edit.start < end:
            return None
    return version[start + before : end + before + within]
