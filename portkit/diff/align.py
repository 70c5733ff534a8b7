"""Line up two sequences of lines or words."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

# difflib is quadratic or worse: a larger stretch without landmarks counts as replaced.
_MAX_CELLS = 250_000
_WINDOWS = (4, 16)
_START, _END = attrgetter("start"), attrgetter("end")
_FEWEST_TO_HALVE = 200
_LEAP = 16
"""How many items are compared in one step."""


class Difference(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


class Cluster(NamedTuple):
    """A stretch of the base, and the stretch that each side has in its place."""

    base: slice
    ours: slice
    theirs: slice


def differences(
    old: Sequence[Hashable], new: Sequence[Hashable], *, coarse: bool = False
) -> list[Difference]:
    """Return a patience diff. With `coarse`, only items unique on both sides split a region."""
    found = []
    todo = [Difference(0, len(old), 0, len(new))]
    while todo:
        region = _trimmed(old, new, todo.pop())
        left, right = old[region.start : region.end], new[region.new_start : region.new_end]
        if not left and not right:
            continue
        common = None
        if not set(left).isdisjoint(right):
            common = _unmoved_middle(left, right) or _landmarks(left, right)
            common = common or ([] if coarse else _repeated_in_common(left, right))
        if not common:
            found.append(region)
            continue
        at, new_at = region.start, region.new_start
        for i, j in common:
            if region.start + i > at or region.new_start + j > new_at:
                todo.append(Difference(at, region.start + i, new_at, region.new_start + j))
            at, new_at = region.start + i + 1, region.new_start + j + 1
        todo.append(Difference(at, region.end, new_at, region.new_end))
    return sorted(found)


def clusters(
    ours: list[Difference], theirs: list[Difference], *, touching: bool = False
) -> list[Cluster]:
    """Group edits that overlap or insert at one place; with `touching`, those that meet too."""
    groups: list[list[tuple[Difference, int]]] = []
    end = inserted_at = -1
    for region, side in sorted(
        [(region, 0) for region in ours] + [(region, 1) for region in theirs],
        key=lambda edit: edit[0][:2],
    ):
        if (
            region.start < end
            or (touching and region.start == end)
            or region.start == region.end == inserted_at
        ):
            groups[-1].append((region, side))
        else:
            groups.append([(region, side)])
        end = max(end, region.end)
        inserted_at = region.start if region.start == region.end else -1
    found = []
    shift = [0, 0]
    for group in groups:
        start, end = group[0][0].start, max(region.end for region, _ in group)
        before = list(shift)
        for region, side in group:
            shift[side] = region.new_end - region.end
        sides = (slice(start + before[side], end + shift[side]) for side in (0, 1))
        found.append(Cluster(slice(start, end), *sides))
    return found


def _trimmed(old: Sequence[Hashable], new: Sequence[Hashable], region: Difference) -> Difference:
    start, end, new_start, new_end = region
    most = min(end - start, new_end - new_start)
    head = _equal_after(old, start, new, new_start, most)
    tail = _equal_before(old, end, new, new_end, most - head)
    return Difference(start + head, end - tail, new_start + head, new_end - tail)


def _equal_after(
    old: Sequence[Hashable], i: int, new: Sequence[Hashable], j: int, most: int
) -> int:
    """Count the equal items from these two places on, up to `most`."""
    n = 0
    while n < most and old[i + n] == new[j + n]:
        n += 1
        while n + _LEAP <= most and old[i + n : i + n + _LEAP] == new[j + n : j + n + _LEAP]:
            n += _LEAP
    return n


def _equal_before(
    old: Sequence[Hashable], i: int, new: Sequence[Hashable], j: int, most: int
) -> int:
    """Count the equal items that end at these two places, up to `most`."""
    n = 0
    while n < most and old[i - n - 1] == new[j - n - 1]:
        n += 1
        while n + _LEAP <= most and old[i - n - _LEAP : i - n] == new[j - n - _LEAP : j - n]:
            n += _LEAP
    return n


def _unmoved_middle(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return a landmark near the middle, if it is in so long a run that any good diff keeps it.

    That spares a large file with a few edits the search for all of its landmarks.
    """
    if len(old) < _FEWEST_TO_HALVE:
        return []
    for i in range(len(old) // 2, len(old) // 2 + _LEAP):
        if new.count(old[i]) == 1 == old.count(old[i]):
            j = new.index(old[i])
            run = _equal_before(old, i, new, j, min(i, j))
            run += _equal_after(old, i, new, j, min(len(old) - i, len(new) - j))
            shifts = abs(j - i) + abs(len(new) - j - len(old) + i)
            return [(i, j)] if run > shifts + 2 * _LEAP else []
    return []


def _landmarks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return the index pairs of the longest ordered run of items that occur once on each side."""
    in_old, in_new = Counter(old), Counter(new)
    place = {item: j for j, item in enumerate(new) if in_new[item] == in_old[item] == 1}
    pairs = [(i, place[item]) for i, item in enumerate(old) if item in place]
    if pairs == sorted(pairs, key=itemgetter(1)):  # Nothing has moved.
        return pairs
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _repeated_in_common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return index pairs of equal items, for sides that share no unique one.

    In a long stretch, such as a table of numbers, runs that occur once serve as landmarks.
    """
    if len(old) * len(new) > _MAX_CELLS:
        tries = (_landmarks(_windows(old, size), _windows(new, size)) for size in _WINDOWS)
        return next(filter(None, tries), [])
    from difflib import SequenceMatcher

    i, j, size = SequenceMatcher(None, old, new, autojunk=False).find_longest_match()
    return [(i + step, j + step) for step in range(size)]


def _windows(items: Sequence[Hashable], size: int) -> list[tuple[Hashable, ...]]:
    return list(zip(*(items[offset:] for offset in range(size)), strict=False))


def edits_meeting(found: Sequence[Difference], start: int, end: int) -> Sequence[Difference]:
    """Return those of a diff's differences that overlap or touch `old[start:end]`."""
    return found[bisect_left(found, start, key=_END) : bisect_right(found, end, key=_START)]


def shift_above(found: Sequence[Difference], start: int) -> int:
    """Return how many items are gained by the differences that end above `old[start]`."""
    above = bisect_left(found, start, key=_END)
    return found[above - 1].new_end - found[above - 1].end if above else 0


def counterpart(found: Sequence[Difference], start: int, end: int) -> tuple[int, int]:
    """Return what became of `old[start:end]`, with all of any difference that it touches.

    A difference that keeps its length is followed line by line.
    """
    shift = shift_above(found, start)
    new_start, new_end = start + shift, end + shift
    for edit in edits_meeting(found, start, end):
        if edit.end - edit.start == edit.new_end - edit.new_start:
            if edit.start <= start:
                new_start = start + edit.new_end - edit.end
            new_end = end + edit.new_end - edit.end
        else:
            if edit.start <= start:
                new_start = edit.new_start
            new_end = edit.new_end + max(end - edit.end, 0)
    return new_start, new_end
