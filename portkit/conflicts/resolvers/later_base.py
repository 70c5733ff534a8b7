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
from portkit.conflicts.resolvers.target_history import LEAST_SHARED, Version
from portkit.diff.align import Difference, edits_meeting, shift_above
from portkit.diff.three_way import ConflictHunk, Lines, Piece, merge_lines


def landed(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Take upstream's lines where it once had the change's exact wording, and went on from it."""
    base, ours, theirs = hunk.lines()
    wordings = (_wording(version.lines) for version in _versions(hunk, site))
    # The order matters: a change may also bring back a wording that upstream has left.
    return (
        ours
        if nonblank(theirs) and is_subsequence(map(_wording, (base, theirs)), wordings)
        else None
    )


def nearest(hunk: ConflictHunk, site: Site) -> list[Piece] | None:
    """Merge from a later version of upstream's lines, which the change was evidently built on."""
    versions = list(_versions(hunk, site))
    base = _most_alike(hunk, versions) or _last_carried(hunk, versions, site)
    if not base or base == hunk.lines()[0]:
        return None
    return merge_lines(hunk._replace(base="".join(base)))


def _most_alike(hunk: ConflictHunk, versions: list[Version]) -> Lines | None:
    """Return the version closest to the change's lines, if they have most of what is new in it."""
    base, _, theirs = hunk.lines()
    best = min([base, *(v.lines for v in versions)], key=lambda lines: _distance(lines, theirs))
    written = distinctive_lines(best) - distinctive_lines(base)
    shared = written & distinctive_lines(theirs)
    return best if shared and len(shared) >= LEAST_SHARED * len(written) else None


def _last_carried(hunk: ConflictHunk, versions: list[Version], site: Site) -> Lines | None:
    """Follow the base's lines through upstream's commits, as far as the fork holds those too.

    This finds a backport whose lines here the fork has since rewritten.
    """
    lines = hunk.lines()[0]
    if not versions or versions[0].commit or versions[0].lines != lines:
        return None
    for version in versions:
        if version.lines != lines and not site.target.is_carried(version.commit):
            break
        lines = version.lines
    return lines


def _wording(lines: Lines) -> Lines:
    return [line.rstrip() for line in nonblank(lines)]


def _distance(one: Lines, other: Lines) -> int:
    """Count the lines that only one of the two has."""
    left, right = Counter(_wording(one)), Counter(_wording(other))
    return (left - right).total() + (right - left).total()


def _versions(hunk: ConflictHunk, site: Site) -> Iterator[Version]:
    """Yield what upstream had in the hunk's place in each of its versions, oldest first."""
    if place := site.place_of(hunk):
        lines, start, end = place
        for version, edits in site.target.edits_to_versions(site.path, lines):
            if (found := _in_place_of(edits, start, end, version.lines)) is not None:
                yield Version(version.commit, found)


def _in_place_of(edits: list[Difference], start: int, end: int, version: Lines) -> Lines | None:
    """Return what `version` has for the lines `start:end`; None if an edit crosses either edge."""
    before, within = shift_above(edits, start), 0
    for edit in edits_meeting(edits, start, end):
        growth = (edit.new_end - edit.new_start) - (edit.end - edit.start)
        if start <= edit.start and edit.end <= end:
            within += growth
        elif edit.end <= start:
            before += growth
        elif edit.start < end:
            return None
    return version[start + before : end + before + within]
