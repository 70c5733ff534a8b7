"""A person's edits to one file, in a form that can be made again on a later version of it."""

from __future__ import annotations

from bisect import bisect_left, insort_left
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, Lines, hunks_in
from portkit_runtime._format.line_index import LineIndex

# No line is empty or holds a null, so these can stand for the two ends of the file.
_START, _END = "", "\0"
_LEAST_CONTEXT = 2
_SPAN = itemgetter(0, 1)


@dataclass
class Splice:
    """An edit that replaces `old`, which may hold conflict hunks, with `new`.

    `before` and `after` are each long enough to have told the place apart from any other.
    """

    before: list[str | ConflictHunk]
    old: list[str | ConflictHunk]
    new: list[str]
    after: list[str | ConflictHunk]
    unique: bool
    """Whether `old` alone did so."""

    @property
    def settles(self) -> bool:
        """Whether the edit resolves a conflict hunk."""
        return bool(hunks_in(self.old))


def _find(index: LineIndex, part: Sequence[str | ConflictHunk]) -> list[int]:
    """Return the first two indexes at which `part` starts. An empty one starts anywhere."""
    return index.find(part, most=2) if part else [0, 1]


def find_splices(pieces: Sequence[str | ConflictHunk], result: Lines) -> list[Splice]:
    """Return the edits that turn `pieces` into `result`."""
    whole = [_START, *pieces, _END]
    index = LineIndex(whole)
    splices = []
    # A finer diff would tie blank lines of a resolution to blank lines around its hunk.
    for edit in differences(pieces, result, coarse=True):
        start, end = edit.start + 1, edit.end + 1
        old = whole[start:end]
        back = ahead = _LEAST_CONTEXT
        while len(_find(index, whole[max(0, start - back) : end])) > 1:
            back *= 2
        while len(_find(index, whole[start : end + ahead])) > 1:
            ahead *= 2
        before, after = whole[max(0, start - back) : start], whole[end : end + ahead]
        unique = len(_find(index, old)) == 1
        splices.append(Splice(before, old, result[edit.new_start : edit.new_end], after, unique))
    return splices


def apply_splices(
    pieces: Sequence[str | ConflictHunk], splices: Sequence[Splice]
) -> tuple[list[str | ConflictHunk], list[Splice]]:
    """Return the edited pieces, and the splices that neither fit nor were already made."""
    whole = [_START, *pieces, _END]
    index = LineIndex(whole)
    placed: list[tuple[int, int, Splice]] = []
    misfits = []
    for splice in splices:
        if not splice.settles and _find(index, [*splice.before, *splice.new, *splice.after]):
            continue
        start = _place(splice, index)
        end = (start or 0) + len(splice.old)
        # Only a damaged memo could reach over the ends.
        if not start or end >= len(whole) or _overlaps(placed, start, end):
            misfits.append(splice)
        else:
            # Of two insertions at one place, the later goes first.
            insort_left(placed, (start, end, splice), key=_SPAN)
    edited: list[str | ConflictHunk] = []
    done = 1
    for start, end, splice in placed:
        edited += whole[done:start]
        edited += splice.new
        done = end
    return edited + whole[done:-1], misfits


def _overlaps(placed: list[tuple[int, int, Splice]], start: int, end: int) -> bool:
    """Whether `start:end` overlaps one of the spans `placed`, which are apart and in order."""
    above = bisect_left(placed, end, key=itemgetter(0))
    return above > 0 and start < placed[above - 1][1]


def _place(splice: Splice, index: LineIndex) -> int | None:
    """Find a splice's one place: by all of its context, else by one side, else by `old` alone."""
    before, old, after = splice.before, splice.old, splice.after
    exact = {at + len(before) for at in _find(index, before + old + after)}
    half = {at + len(before) for at in _find(index, before + old)} | {*_find(index, old + after)}
    found = exact or half or set(_find(index, old) if splice.unique else ())
    return found.pop() if len(found) == 1 else None
