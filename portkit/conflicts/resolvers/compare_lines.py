"""Comparing lines by their words and indentation, for the resolvers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from portkit.diff.align import Difference, differences
from portkit.diff.three_way import Lines

# A version or a decimal is one word: half of each side's would be a number nobody wrote.
WORD = re.compile(r"\w*\d(?:\.\w+)+|\w+|[-+*/<>=!:&|%]+|\S")
MAX_PAIRS = 10_000


def line_edits(old: Lines, new: Lines) -> list[Difference]:
    """Return a diff in which each reworded line is an edit of its own."""
    found = []
    for edit in differences(old, new):
        at, new_at = edit.start, edit.new_start
        for i, j in _pair(old[edit.start : edit.end], new[edit.new_start : edit.new_end]):
            i, j = i + edit.start, j + edit.new_start
            found += [Difference(at, i, new_at, j), Difference(i, i + 1, j, j + 1)]
            at, new_at = i + 1, j + 1
        found.append(Difference(at, edit.end, new_at, edit.new_end))
    return [edit for edit in found if edit.start < edit.end or edit.new_start < edit.new_end]


def words_of(lines: Iterable[str]) -> Counter[str]:
    """Count the words in `lines`, splitting names at underscores."""
    return Counter(word for line in lines for word in re.findall(r"[^\W_]+", line))


def likeness(one: Counter[str], other: Counter[str]) -> float:
    """Return the share of their words that two texts have in common, from 0 to 1."""
    shared = sum(min(one[word], other[word]) for word in one.keys() & other.keys())
    return 2 * shared / (one.total() + other.total()) if shared else 0.0


def nonblank(lines: Sequence[str]) -> Lines:
    """Return the lines that are not blank."""
    return [line for line in lines if line.strip()]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_subsequence(part: Iterable[object], whole: Iterable[object]) -> bool:
    rest = iter(whole)
    return all(item in rest for item in part)


def _pair(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """Pair similar old and new lines, in order, so that they have the most in common."""
    if len(old) * len(new) > MAX_PAIRS:
        return []
    left, right = ([words_of([line]) for line in lines] for lines in (old, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            score = likeness(left[i], right[j])
            paired = best[i + 1][j + 1] + score if score >= 0.6 else 0.0
            best[i][j] = max(paired, best[i + 1][j], best[i][j + 1])
    pairs = []
    i = j = 0
    while best[i][j]:
        if best[i][j] == best[i + 1][j]:
            i += 1
        elif best[i][j] == best[i][j + 1]:
            j += 1
        else:
            pairs.append((i, j))
            i, j = i + 1, j + 1
    return pairs


def alike(one: Lines, other: Lines) -> bool:
    """Whether two texts share most of their words."""
    return likeness(words_of(one), words_of(other)) >= 0.6
