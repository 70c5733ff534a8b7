"""Printing the difference between two lists of lines as a unified diff."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import AnyStr

from portkit.diff.align import Difference, differences


def with_context(
    old: Sequence[AnyStr], new: Sequence[AnyStr], found: Sequence[Difference], context: int = 3
) -> Iterator[tuple[Difference, list[tuple[str, AnyStr]]]]:
    """Yield each hunk: the lines that it covers, and each line with its sign (space, - or +)."""
    groups: list[list[Difference]] = []
    for difference in found:
        if not groups or difference.start - groups[-1][-1].end > 2 * context:
            groups.append([])
        groups[-1].append(difference)
    return (hunk_of(old, new, group, context) for group in groups)


def hunk_of(
    old: Sequence[AnyStr], new: Sequence[AnyStr], group: Sequence[Difference], context: int
) -> tuple[Difference, list[tuple[str, AnyStr]]]:
    """Return one hunk for the differences, in the form that `with_context` yields."""
    first, last = group[0], group[-1]
    before, after = min(context, first.start), min(context, len(old) - last.end)
    covered = Difference(
        first.start - before, last.end + after, first.new_start - before, last.new_end + after
    )
    at = covered.start
    lines = []
    for start, end, new_start, new_end in group:
        lines += [(" ", line) for line in old[at:start]]
        lines += [("-", line) for line in old[start:end]]
        lines += [("+", line) for line in new[new_start:new_end]]
        at = end
    return covered, lines + [(" ", line) for line in old[at : covered.end]]


def unified_diff(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> str:
    """Return the diff of two lists of lines that keep their endings; empty if they are equal."""
    text = []
    for (start, end, new_start, new_end), lines in with_context(old, new, differences(old, new)):
        text.append(f"@@ -{_range(start, end)} +{_range(new_start, new_end)} @@\n")
        for sign, line in lines:
            text.append(sign + line)
            if not line.endswith("\n"):
                text.append("\n\\ No newline at end of file\n")
    return f"--- {old_name}\n+++ {new_name}\n{''.join(text)}" if text else ""


def _range(start: int, end: int) -> str:
    count = end - start
    return str(end) if count == 1 else f"{start + 1 if count else start},{count}"
