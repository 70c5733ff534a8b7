"""A person's edits to one file, in a form that can be made again on a later version of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, Lines, hunks_in

# No line is empty or holds a null, so these can stand for the two ends of the file.
_START, _END = "", "\0"
_LEAST_CONTEXT = 2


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


class _Finder:
    """Searches a file as a string with a character for each line, which `str.find` does fast."""

    def __init__(self, whole: list[str | ConflictHunk]) -> None:
        self._letters = {piece: chr(n) for n, piece in enumerate(dict.fromkeys(whole), 1)}
        self._text = self._spell(whole)

    def find(self, part: Sequence[str | ConflictHunk]) -> list[int]:
        """Return the first two indexes at which `part` starts."""
        word = self._spell(part)
        first = self._text.find(word)
        return [at for at in (first, self._text.find(word, first + 1)) if at >= 0]

    def _spell(self, pieces: Sequence[str | ConflictHunk]) -> str:
        return "".join(self._letters.get(piece, "\0") for piece in pieces)


def find_splices(pieces: Sequence[str | ConflictHunk], result: Lines) -> list[Splice]:
    """Return the edits that turn `pieces` into `result`."""
    whole = [_START, *pieces, _END]
    finder = _Finder(whole)
    splices = []
    # A finer diff would tie blank lines of a resolution to blank lines around its hunk.
    for edit in differences(pieces, result, coarse=True):
        start, end = edit.start + 1, edit.end + 1
        old = whole[start:end]
        back = ahead = _LEAST_CONTEXT
        while len(finder.find(whole[max(0, start - back) : end])) > 1:
            back *= 2
        while len(finder.find(whole[start : end + ahead])) > 1:
            ahead *= 2
        before, after = whole[max(0, start - back) : start], whole[end : end + ahead]
        unique = len(finder.find(old)) == 1
        splices.append(Splice(before, old, result[edit.new_start : edit.new_end], after, unique))
    return splices


def apply_splices(
    pieces: Sequence[str | ConflictHunk], splices: Sequence[Splice]
) -> tuple[list[str | ConflictHunk], list[Splice]]:
    """Return the edited pieces, and the splices that neither fit nor were already made."""
    whole = [_START, *pieces, _END]
    finder = _Finder(whole)
    placed: list[tuple[int, int, Splice]] = []
    misfits = []
    for splice in splices:
        if not splice.settles and finder.find([*splice.before, *splice.new, *splice.after]):
            continue
        start = _place(splice, finder)
        end = (start or 0) + len(splice.old)
        # Only a damaged memo could reach over the ends.
        if (
            not start
            or end >= len(whole)
            or any(start < stop and at < end for at, stop, _ in placed)
        ):
            misfits.append(splice)
        else:
            placed.append((start, end, splice))
    for start, end, splice in sorted(placed, key=lambda place: place[:2], reverse=True):
        whole[start:end] = splice.new
    return whole[1:-1], misfits


def _place(splice: Splice, finder: _Finder) -> int | None:
    """Find a splice's one place: by all of its context, else by one side, else by `old` alone."""
    before, old, after = splice.before, splice.old, splice.after
    exact = {at + len(before) for at in finder.find(before + old + after)}
    half = {at + len(before) for at in finder.find(before + old)} | {*finder.find(old + after)}
    found = exact or half or set(finder.find(old) if splice.unique else ())
    return found.pop() if len(found) == 1 else None
