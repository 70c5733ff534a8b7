"""A person's edits to one file, in a form that can be made again on a later version of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from portkit.port.align import differences, occurrences
from portkit.port.hunks import Hunk, Lines, hunks_in

# No line is empty or holds a null, so these can stand for the two ends of the file.
_START, _END = "", "\0"
_LEAST_CONTEXT = 2


@dataclass
class Splice:
    """Replace `old`, which may hold conflict hunks, with `new`.

    `before` and `after` are each long enough to have told the place apart from any other.
    """

    before: list[str | Hunk]
    old: list[str | Hunk]
    new: list[str]
    after: list[str | Hunk]
    unique: bool
    """Whether `old` alone did so."""

    @property
    def settles(self) -> bool:
        return bool(hunks_in(self.old))


def find_splices(pieces: Sequence[str | Hunk], result: Lines) -> list[Splice]:
    """The edits that turn `pieces` into `result`."""
    whole = [_START, *pieces, _END]
    splices = []
    # A finer diff would tie blank lines of a resolution to blank lines around its hunk.
    for span in differences(pieces, result, coarse=True):
        start, end = span.start + 1, span.end + 1
        old = whole[start:end]
        back = ahead = _LEAST_CONTEXT
        while len(occurrences(whole[max(0, start - back) : end], whole)) > 1:
            back *= 2
        while len(occurrences(whole[start : end + ahead], whole)) > 1:
            ahead *= 2
        before, after = whole[max(0, start - back) : start], whole[end : end + ahead]
        unique = len(occurrences(old, whole)) == 1
        splices.append(Splice(before, old, result[span.new_start : span.new_end], after, unique))
    return splices


def apply_splices(
    pieces: Sequence[str | Hunk], splices: Sequence[Splice]
) -> tuple[list[str | Hunk], list[Splice]]:
    """The edited pieces, and the splices that found no place. One already made counts as placed."""
    whole = [_START, *pieces, _END]
    placed: list[tuple[int, int, Splice]] = []
    misfits = []
    for splice in splices:
        if not splice.settles and occurrences([*splice.before, *splice.new, *splice.after], whole):
            continue
        start = _place(splice, whole)
        end = (start or 0) + len(splice.old)
        if start is None or any(start < stop and at < end for at, stop, _ in placed):
            misfits.append(splice)
        else:
            placed.append((start, end, splice))
    for start, end, splice in sorted(placed, key=lambda place: place[:2], reverse=True):
        whole[start:end] = splice.new
    return whole[1:-1], misfits


def _place(splice: Splice, whole: list[str | Hunk]) -> int | None:
    """The one place with all of the context, or else with one side of it, or else with none."""
    below = {at + len(splice.before) for at in occurrences(splice.before + splice.old, whole)}
    above = set(occurrences(splice.old + splice.after, whole))
    bare = set(occurrences(splice.old, whole) if splice.unique else ())
    found = below & above or below | above or bare
    # Only a damaged memo could put the place beyond the ends.
    places = [at for at in found if 0 < at < len(whole) - len(splice.old)]
    return places[0] if len(places) == 1 else None
