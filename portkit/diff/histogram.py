"""Merging a file's three versions in process, when the result is sure to be git's.

Git's ort strategy aligns lines with the histogram algorithm, which libgit2 and `git merge-file`
do not use, and a different alignment can give a different merge. So lines are aligned here by the
same choices. Git then slides ambiguous hunks up or down, but never across a line that occurs only
once. When such a line, not a blank one, separates every edit of ours from every edit of theirs,
sliding cannot matter. Anything else is left to git.
"""

from __future__ import annotations

from collections import Counter
from io import BytesIO

from portkit.diff.align import Difference

# Git switches to another algorithm when every shared line occurs more often than this.
_MOST_OCCURRENCES = 64
# Past this many lines visited, starting git is quicker.
_MOST_WORK = 60_000


class _UnsureError(Exception):
    pass


def merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Return git's clean merge of the three versions, or None when git must be asked."""
    # Not by `_format.lines`: every port comes here, and importing that loads the whole run time.
    if any(b"\0" in data for data in (base, ours, theirs)):
        return None
    old, *sides = (BytesIO(data).readlines() for data in (base, ours, theirs))
    try:
        hunks = sorted((hunk, side) for side in (0, 1) for hunk in _hunks(old, sides[side]))
    except _UnsureError:
        return None
    occurrences = Counter(old + sides[0] + sides[1])
    merged: list[bytes] = []
    done, last_side = 0, None
    for hunk, side in hunks:
        between = old[done : hunk.start]
        apart = (occurrences[line] == 3 and not line.isspace() for line in between)
        if last_side not in (None, side) and not any(apart):
            return None
        merged += between + sides[side][hunk.new_start : hunk.new_end]
        done, last_side = hunk.end, side
    return b"".join(merged + old[done:])


def _hunks(old: list[bytes], new: list[bytes]) -> list[Difference]:
    hunks = []
    work = 0
    regions = [Difference(0, len(old), 0, len(new))]
    while regions:
        region = start, end, new_start, new_end = regions.pop()
        work += end - start
        if work > _MOST_WORK:
            raise _UnsureError
        if shared := _rarest_run(old, new, region):
            regions.append(Difference(start, shared.start, new_start, shared.new_start))
            regions.append(Difference(shared.end, end, shared.new_end, new_end))
        elif start < end or new_start < new_end:
            hunks.append(region)
    return hunks


def _rarest_run(old: list[bytes], new: list[bytes], region: Difference) -> Difference | None:
    """Return the run of shared lines at which the histogram algorithm splits `region`."""
    start, end, new_start, new_end = region
    places: dict[bytes, list[int]] = {}
    for index in range(start, end):
        places.setdefault(old[index], []).append(index)
    best, best_length, best_count = None, 1, _MOST_OCCURRENCES + 1
    anything_shared = False
    position = new_start
    while position < new_end:
        candidates = places.get(new[position], ())
        anything_shared = anything_shared or bool(candidates)
        following, covered = position + 1, start
        for index in candidates if len(candidates) <= best_count else ():
            if index < covered:
                continue
            shift = position - index
            first, covered = index, index + 1
            lowest, highest = max(start, new_start - shift), min(end, new_end - shift)
            while first > lowest and old[first - 1] == new[first - 1 + shift]:
                first -= 1
            while covered < highest and old[covered] == new[covered + shift]:
                covered += 1
            count = len(candidates)
            if count > 1:
                count = min(len(places[line]) for line in old[first:covered])
            following = max(following, covered + shift)
            if covered - first > best_length or count < best_count:
                best = Difference(first, covered, first + shift, covered + shift)
                best_length, best_count = covered - first, count
        position = following
    if anything_shared and best_count > _MOST_OCCURRENCES:
        raise _UnsureError
    return best
