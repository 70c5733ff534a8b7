"""Every version of a file in one list of lines, each with the steps that add and remove it.

Moving an edit to another step only changes those two numbers, so it can never conflict.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from portkit.diff.align import Difference, differences

NEVER = 1 << 62
_WORD = re.compile(rb"[^\W_]+|[^\w\s]")
_LEAST_ALIKE = 0.5
_MOST_PAIRS = 40_000


@dataclass(eq=False)
class WovenLine:
    """A line that the file holds from step `added` until step `removed`. Step 0 is the start."""

    text: bytes
    added: int
    removed: int = NEVER

    @property
    def stays(self) -> bool:
        return self.removed == NEVER

    @property
    def steps(self) -> set[int]:
        """The steps that add or remove it."""
        return set() if self.added >= self.removed else {self.added, self.removed} - {0, NEVER}


class Weave:
    """A file's lines through a series of steps."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self.lines = [WovenLine(text, 0) for text in lines]

    def text_after(self, step: int) -> bytes:
        return join_lines([line.text for line in self.lines if line.added <= step < line.removed])

    def record(self, step: int, new: Sequence[bytes]) -> None:
        """Add a version that follows all the others."""
        for stretch, added in reversed(self.compare(new)):
            for line in self.lines[stretch]:
                line.removed = min(line.removed, step)
            self.lines[stretch.stop : stretch.stop] = [WovenLine(text, step) for text in added]

    def compare(self, new: Sequence[bytes]) -> list[tuple[slice, Sequence[bytes]]]:
        """Return each stretch of `lines` in which the last version differs from `new`.

        It comes with its new text, and includes the lines that were removed there.
        """
        places = [n for n, line in enumerate(self.lines) if line.stays]
        found = differences([self.lines[n].text for n in places], new)
        edges = [-1, *places, len(self.lines)]
        return [
            (slice(edges[start] + 1, edges[end + 1]), new[new_start:new_end])
            for start, end, new_start, new_end in found
        ]

    def edited_runs(self) -> Iterator[list[WovenLine]]:
        """Yield each run of lines that steps add or remove."""
        runs = groupby(self.lines, key=lambda line: line.added == 0 and line.stays)
        return (list(run) for untouched, run in runs if not untouched)


def join_lines(lines: Sequence[bytes]) -> bytes:
    """Join lines, with a line feed for one that once ended the file and no longer does."""
    ended = (line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1])
    return b"".join([*ended, *lines[-1:]])


def pair_lines(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the indexes, in order, of the old lines and the new ones that take their place.

    Equal lines pair first, then those with most words in common, then what is left if it is as
    many lines on each side.
    """
    pairs: list[tuple[int, int]] = []
    at = new_at = 0
    end = Difference(len(old), len(old), len(new), len(new))
    for gap in [*differences(old, new), end]:
        pairs += zip(range(at, gap.start), range(new_at, gap.new_start), strict=True)
        alike = _pair_alike(old[gap.start : gap.end], new[gap.new_start : gap.new_end])
        pairs += [(gap.start + i, gap.new_start + j) for i, j in alike]
        at, new_at = gap.end, gap.new_end
    return pairs


def _pair_alike(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    anchors = _most_alike(old, new) if len(old) * len(new) <= _MOST_PAIRS else []
    pairs: list[tuple[int, int]] = []
    at = new_at = 0
    for i, j in [*anchors, (len(old), len(new))]:
        if i - at == j - new_at:
            pairs += zip(range(at, i), range(new_at, j), strict=True)
        pairs.append((i, j))
        at, new_at = i + 1, j + 1
    return pairs[:-1]


def _most_alike(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the ordered pairs of similar lines whose likeness adds up to the most."""
    left, right = ([set(_WORD.findall(line)) for line in side] for side in (old, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i, words in enumerate(left):
        for j, others in enumerate(right):
            likeness = 2 * len(words & others) / (len(words) + len(others) or 1)
            paired = best[i][j] + likeness if likeness >= _LEAST_ALIKE else 0
            best[i + 1][j + 1] = max(paired, best[i][j + 1], best[i + 1][j])
    pairs = []
    i, j = len(old), len(new)
    while best[i][j]:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((i, j))
    return pairs[::-1]
