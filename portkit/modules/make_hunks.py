"""Cutting a file's difference into hunks that can be placed without the file they came from."""

from __future__ import annotations

from collections import Counter

from portkit.diff.align import Difference, differences
from portkit.diff.unified import hunk_of
from portkit_runtime._format.headings import Heading, Outline, indent_of
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.line_index import LineIndex

_USUAL_CONTEXT = 3
_MOST_CONTEXT = 24


def make_hunks(old: list[bytes], new: list[bytes]) -> tuple[Hunk, ...]:
    """Return hunks that name their definition, with three lines of context or more.

    The context grows until each side holds a line that tells the place from its look-alikes. It
    is the same on both sides, because GNU `patch` takes a shorter side for the file's edge.
    """
    writer = _HunkWriter(old, new)
    groups: list[tuple[list[Difference], int]] = []
    for difference in differences(old, new):
        group = [difference]
        context = writer.context_for(group)
        while groups and group[0].start - groups[-1][0][-1].end <= groups[-1][1] + context:
            later, group = group, groups.pop()[0]
            group += later
            context = writer.context_for(group)
        groups.append((group, context))
    return tuple(writer.hunk(group, context) for group, context in groups)


class _HunkWriter:
    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        self._old, self._new = old, new
        self._counts = Counter(old)
        self._outline, self._index = Outline(old), LineIndex(old)
        self._owners: dict[bytes, Counter[bytes]] = {}

    def hunk(self, group: list[Difference], context: int) -> Hunk:
        covered, signed = hunk_of(self._old, self._new, group, context)
        lines = tuple(sign.encode() + line for sign, line in signed)
        hunk = Hunk(covered.start + bool(self._old), covered.new_start + bool(self._new), lines)
        if not self._old or not self._new:
            return hunk
        repeated = [self._counts[line] > 1 for line in hunk.old if line.strip()]
        heading = Heading(
            self._outline.git_heading(covered.start),
            self._outline.name_at(group[0].start, hunk.indent),
            has_twins=sum(repeated) * 2 >= len(repeated),
        )
        needs_more = heading.name or any(repeated)
        return hunk._replace(heading=heading.render() if needs_more else heading.line)

    def context_for(self, group: list[Difference]) -> int:
        """Return how many lines of context the differences need."""
        first, last = group[0], group[-1]
        above = range(first.start - 1, -1, -1)[:_MOST_CONTEXT]
        below = range(last.end, len(self._old))[:_MOST_CONTEXT]
        changed = [self._changed(first), self._changed(last)]
        sides = (above, changed[0][::-1]), (below, changed[1])
        in_file = [self._reach(*side, b"") for side in sides]
        if max(in_file) <= _USUAL_CONTEXT:
            return _USUAL_CONTEXT
        indents = (indent_of(line) for lines in changed for line in lines if line.strip())
        name = self._outline.name_at(first.start, min(indents, default=0))
        # Git reads no names, so for its sake one side is distinct in the whole file.
        for_git = min(in_file) if above and below else 0
        return max(_USUAL_CONTEXT, for_git, *(self._reach(*side, name) for side in sides))

    def _changed(self, difference: Difference) -> list[bytes]:
        start, end, new_start, new_end = difference
        return self._old[start:end] + self._new[new_start:new_end]

    def _reach(self, indexes: range, changed: list[bytes], name: bytes) -> int:
        """Return how many of these lines it takes to include a distinct one, or else all.

        Those that only repeat the changed lines do not count: the change could slide past them.
        """
        slides = True
        for count, index in enumerate(indexes):
            slides = slides and self._old[index] == changed[count % len(changed)]
            if not slides and self._is_distinct(index, name):
                return count + 1
        return len(indexes)

    def _is_distinct(self, index: int, name: bytes) -> bool:
        """Whether a line stands once in the file, in definition `name`, or in one around that."""
        line = self._old[index]
        if not line.strip():
            return False
        if self._counts[line] == 1 or not name:
            return self._counts[line] == 1
        owner = self._owner(index)
        return (name + b".").startswith(owner + b".") and self._owners_of(line)[owner] == 1

    def _owner(self, index: int) -> bytes:
        return self._outline.name_at(index, indent_of(self._old[index]))

    def _owners_of(self, line: bytes) -> Counter[bytes]:
        """Count how often a line stands in each definition."""
        if line not in self._owners:
            self._owners[line] = Counter(map(self._owner, self._index.find([line])))
        return self._owners[line]
