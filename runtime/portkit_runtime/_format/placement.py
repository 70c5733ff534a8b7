"""Where each hunk belongs in a file that is not the one it was made from. There is no fuzz.

A hunk's old lines, or its result, must stand exactly, and under its heading if the file still has
that. Of several such places, another tool's hunk takes the nearest to its stated line, with a
warning. A hunk that portkit wrote had only one place, so for it several are a misfit.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.headings import (
    Heading,
    Outline,
    could_be_heading,
    defined_name,
    indent_of,
    opens_block,
    spellings,
)
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.line_index import LineIndex
from portkit_runtime._format.lines import split_lines

Warn = Callable[[str], object]
_ANYWHERE = b""
_MOST_VOTES = 16


def apply_hunks(
    data: bytes,
    hunks: Sequence[Hunk],
    trust_numbers: bool = False,
    warn: Warn | None = None,
    *,
    plain: bool = False,
) -> bytes:
    """The patched data; the same data if every hunk is proved to be applied already.

    With `trust_numbers`, hunks that all fit at their stated lines go there. A `plain` diff names
    no blob, and may have been cut by hand: at its stated line a hunk may lack one side's context.
    """
    lines = split_lines(data)
    if trust_numbers and (stated := _patched_as_stated(lines, hunks)) is not None:
        return stated
    places = list(map(Placer(lines, hunks, plain=plain).place, hunks))
    if all(place.applied for place in places):
        return data
    result: list[bytes] = []
    done = 0
    for hunk, place in zip(hunks, places, strict=True):
        if place.applied:
            raise Misfit(f"the hunk for line {hunk.old_start} is applied already, but not the rest")
        if place.warning and warn:
            warn(place.warning)
        result += lines[done : place.start] + hunk.new
        done = place.start + len(hunk.old)
    return b"".join(result + lines[done:])


def _patched_as_stated(lines: list[bytes], hunks: Sequence[Hunk]) -> bytes | None:
    """The patched data, if every hunk fits at its stated line."""
    result: list[bytes] = []
    done = 0
    for hunk in hunks:
        start, old = hunk.start, hunk.old
        if not done <= start <= len(lines) or lines[start : start + len(old)] != old:
            return None
        result += lines[done:start]
        result += hunk.new
        done = start + len(old)
    return b"".join(result + lines[done:])


class Place(NamedTuple):
    """Where a hunk's old lines start, or where its result does if it is `applied` already."""

    start: int
    applied: bool = False
    warning: str = ""


class Placer:
    """Places one file's hunks. Ask for them in order."""

    def __init__(self, lines: list[bytes], hunks: Sequence[Hunk], *, plain: bool = False) -> None:
        self._lines, self._hunks, self._plain = lines, hunks, plain
        self._index, self._outline = LineIndex(lines), Outline(lines)
        self._fits: dict[object, dict[bytes, list[int]]] = {}
        self._labelled: dict[tuple[tuple[bytes, ...], bool], set[bytes]] = {}
        self._done = 0
        """Where the last hunk ended."""
        self._drift = 0
        """How far the last hunk's end was from its stated line."""

    def place(self, hunk: Hunk) -> Place:
        """The hunk's place. Raises `Misfit` if it has none, or if that is in doubt."""
        try:
            place = self._choose(hunk, Heading.parse(hunk.heading))
        except Misfit as error:
            raise Misfit(f"the hunk for line {hunk.old_start} {error.message}") from None
        self._done = place.start + len(hunk.new if place.applied else hunk.old)
        self._drift = self._done - hunk.start - len(hunk.old)
        if place.warning:
            return place._replace(warning=f"the hunk for line {hunk.old_start} {place.warning}")
        return place

    def likeliest(self, hunk: Hunk) -> int:
        """The index at which most of a misfit's lines agree with the file, to place its markers."""
        heading = Heading.parse(hunk.heading)
        label, stated = self._label(heading), hunk.start + self._drift
        votes: Counter[int] = Counter()
        for offset, line in enumerate(hunk.old):
            found = self._index.find([line]) if line.strip() else []
            near = _nearest(found, stated + offset, self._done + offset, _MOST_VOTES)
            votes.update(start - offset for start in near)

        def merit(start: int) -> tuple[bool, int, int]:
            inside = start + hunk.lead <= len(self._lines)
            agrees = inside and label in self._labels_at(hunk, heading, start)
            return agrees, votes[start], -abs(start - stated)

        start = min(max(max(votes, key=merit, default=stated), self._done), len(self._lines))
        self._done = min(start + len(hunk.old), len(self._lines))
        return start

    def _choose(self, hunk: Hunk, heading: Heading) -> Place:
        label = self._label(heading)
        is_lost = not label and bool(heading.name or heading.line)
        is_lost = is_lost and not self._shows_own_heading(hunk, heading)
        if is_lost and heading.has_twins and not self._is_renamed_here(heading):
            raise Misfit(f"belongs in {_shown(heading)}, which the file no longer has")
        before = self._places(hunk, heading, label)
        after = self._places(hunk.reversed(), heading, label) if hunk.old != hunk.new else []
        if not hunk.old and self._lines:
            return self._by_number(hunk, heading, label, after)
        stated = hunk.start + self._drift
        old, new = (_nearest(starts, stated, self._done) for starts in (before, after))
        if not old and not new and self._fits_as_cut(hunk, heading, label, stated):
            old = [stated]
        growth = len(hunk.new) - len(hunk.old)
        if new and (not old or 0 <= old[0] - new[0] <= growth):
            if doubt := self._doubt(hunk, heading, label, new[0], is_lost):
                raise Misfit(f"does not fit: its result is at line {new[0] + 1}, but {doubt}")
            return Place(new[0], applied=True)
        if not old:
            elsewhere = _nearest(self._places(hunk, heading, _ANYWHERE), stated, self._done)
            if elsewhere[:1] == [stated] and self._is_heading_stale(hunk, heading, label, stated):
                return Place(stated, warning=f"fits there, but not under {_shown(heading)}")
            if elsewhere:
                raise Misfit(f"fits at line {elsewhere[0] + 1}, but not in {_shown(heading)}")
            raise Misfit("does not fit")
        if self._would_double(hunk, old[0]):
            raise Misfit(f"adds lines that already stand beside line {old[0] + hunk.lead + 1}")
        # A deletion's result may be part of the very lines that still await it.
        results = [start for start in new if not 0 <= start - old[0] <= -growth]
        if results and (heading.name is not None or _is_as_near(results[0], old[0], stated)):
            raise Misfit(f"fits at line {old[0] + 1}, but its result is at line {results[0] + 1}")
        if len(old) > 1 or (len(before) > 1 and heading.name is not None):
            numbers = ", ".join(str(start + 1) for start in before[:10])
            if heading.name is not None or any(
                _is_as_near(old[1], old[0], line) for line in (stated, hunk.start)
            ):
                raise Misfit(f"fits equally at lines {numbers}")
            return Place(old[0], warning=f"fits at lines {numbers}, and went to line {old[0] + 1}")
        if results:
            twin = f"went to line {old[0] + 1}, though its result is at line {results[0] + 1}"
            return Place(old[0], warning=twin)
        if is_lost and (heading.name or defined_name(heading.line)):
            gone = f"went to line {old[0] + 1}, though the file no longer has {_shown(heading)}"
            return Place(old[0], warning=gone)
        return Place(old[0])

    def _label(self, heading: Heading) -> bytes:
        """The heading as the file has it now, perhaps with other parameters; else `_ANYWHERE`."""
        if heading.name:
            return heading.name if heading.name in self._outline.names else _ANYWHERE
        if not heading.line:
            return _ANYWHERE
        whole, _, stem = spellings(heading.line)
        # A stem of one word, such as `if(`, names nothing.
        texts = (whole, stem) if b" " in stem else (whole,)
        return next((text for text in texts if text in self._outline.headings), _ANYWHERE)

    def _places(self, hunk: Hunk, heading: Heading, label: bytes) -> list[int]:
        """Where the hunk's old lines stand under `label`."""
        key = hunk.lines, hunk.old_start <= 1, bool(heading.name), bool(label)
        if key not in self._fits:
            starts = self._exact_fits(hunk)
            by_label = self._fits[key] = {_ANYWHERE: starts}
            for start in starts if label else ():
                for text in self._labels_at(hunk, heading, start) - {_ANYWHERE}:
                    by_label.setdefault(text, []).append(start)
        if self._shows_own_heading(hunk, heading):
            label = _ANYWHERE
        return self._fits[key].get(label, [])

    def _exact_fits(self, hunk: Hunk) -> list[int]:
        old = hunk.old
        if not old:
            return [] if self._lines else [0]
        starts = self._index.find(old)
        # Context on one side only means that the change was at that end of the file.
        if hunk.context:
            if not hunk.lead and hunk.old_start <= 1:
                starts = [start for start in starts[:1] if start == 0]
            if not hunk.lines[-1].startswith(b" "):
                starts = [start for start in starts[-1:] if start + len(old) == len(self._lines)]
        return starts

    def _labels_at(self, hunk: Hunk, heading: Heading, start: int) -> set[bytes]:
        if heading.name:
            return {self._outline.name_at(start + hunk.lead, hunk.indent)}
        return self._outline.headings_at(start)

    def _shows_own_heading(self, hunk: Hunk, heading: Heading) -> bool:
        """Whether a line above the change names its place. Git's heading is then a neighbour's."""
        above = (line[1:] for line in hunk.lines[: 0 if heading.name else hunk.lead])
        return any(could_be_heading(line) and self._index.count(line) == 1 for line in above)

    def _is_heading_stale(self, hunk: Hunk, heading: Heading, label: bytes, start: int) -> bool:
        """Whether `start` is in no other block, and nothing like the hunk is under its heading."""
        if heading.name is not None or opens_block(self._outline.git_heading(start)):
            return False
        lines = [line for line in hunk.old if line.strip()]
        return sum(self._counts_under[label, line] > 0 for line in lines) * 2 <= len(lines)

    def _fits_as_cut(self, hunk: Hunk, heading: Heading, label: bytes, start: int) -> bool:
        """Whether a plain diff's hunk fits at `start`, if a missing context means no edge."""
        old, new = hunk.old, hunk.new
        return (
            self._plain
            and start >= self._done
            and self._lines[start : start + len(old)] == old
            and (len(new) <= len(old) or self._lines[start : start + len(new)] != new)
            and (not label or label in self._labels_at(hunk, heading, start))
        )

    def _by_number(self, hunk: Hunk, heading: Heading, label: bytes, after: list[int]) -> Place:
        """Place an insertion that has no context, and so nothing to go by but its line number."""
        start = hunk.start + self._drift
        if nearest := _nearest(after, start, self._done):
            if nearest[0] == start:
                return Place(start, applied=True)
            if len(after) == 1 and any(line.strip() for line in hunk.new):
                raise Misfit(f"has no context, and what it adds is at line {nearest[0] + 1}")
        if not self._done <= start <= len(self._lines):
            raise Misfit("does not fit")
        if label and label not in self._labels_at(hunk, heading, start):
            raise Misfit(f"has no context, and that line is not in {_shown(heading)}")
        return Place(start, warning="has no context, and went by its line number alone")

    def _would_double(self, hunk: Hunk, start: int) -> bool:
        """Whether the lines that it inserts, longer than its context, are next to that place."""
        added = hunk.added
        if hunk.removed or len(added) <= max(hunk.lead, len(hunk.old) - hunk.lead):
            return False
        at = start + hunk.lead
        beside = self._lines[at : at + len(added)], self._lines[max(at - len(added), 0) : at]
        return added in beside and any(line.strip() for line in added)

    def _doubt(self, hunk: Hunk, heading: Heading, label: bytes, start: int, is_lost: bool) -> str:
        """Why the result at `start` does not prove the hunk applied; empty if it does."""
        if is_lost and not self._is_renamed_here(heading):
            return f"the file no longer has {_shown(heading)}"
        if self._keeps_old_text(hunk, heading, label):
            return "the lines that it removes are still in the file"
        if self._places(hunk, heading, label) and not any(
            self._index.count(line) == 1 for line in hunk.added
        ):
            return "so are its old lines"
        if block := self._unnamed_block(hunk, heading, start):
            return f"no heading shows that it was meant for `{block.decode(errors='replace')}`"
        is_distinct = (
            (heading.name and label)
            or start in (hunk.start + self._drift, hunk.reversed().start)
            or any(self._is_unique(line, label) for line in hunk.context)
        )
        return "" if is_distinct else "that may be a look-alike block"

    def _unnamed_block(self, hunk: Hunk, heading: Heading, start: int) -> bytes:
        """The definition around a result, if nothing in the patch says that it was meant.

        The stated line does not: a twin moves there when upstream removes the one that was.
        """
        if heading.name is not None or heading.line:
            return b""
        # A line below the change names only a neighbour.
        shown = hunk.new[: hunk.lead] + hunk.added
        if any(could_be_heading(line) and self._index.count(line) == 1 for line in shown):
            return b""
        index = start + hunk.lead
        outermost = self._outline.git_heading(index)
        is_inside = hunk.indent > 0 and opens_block(outermost)
        return self._outline.name_at(index, hunk.indent) or (outermost if is_inside else b"")

    def _keeps_old_text(self, hunk: Hunk, heading: Heading, label: bytes) -> bool:
        """Whether a definition that it removes remains, or half of its old pairs of lines do."""
        removed = hunk.removed
        prefix = heading.name + b"." if heading.name else b""
        level = hunk.indent if heading.name else 0
        names = {defined_name(line) for line in removed if indent_of(line) == level}
        if any(name and prefix + name in self._outline.names for name in names - self._added_names):
            return True
        if any(map(could_be_heading, removed)) and not heading.name:
            label = _ANYWHERE
        telling = {line for line in removed if line.strip()}
        pairs = {pair for pair in pairwise(hunk.old) if not telling.isdisjoint(pair)}
        pairs -= self._new_pairs
        kept = sum(label in self._labels_of(pair, heading) for pair in pairs)
        return kept > 0 and kept * 2 >= len(pairs)

    def _labels_of(self, run: tuple[bytes, ...], heading: Heading) -> set[bytes]:
        """Every label under which a run of lines stands."""
        key = run, bool(heading.name)
        if key not in self._labelled:
            labels = self._labelled[key] = set()
            for start in self._index.find(run):
                labels.add(_ANYWHERE)
                if heading.name:
                    labels.add(self._outline.name_at(start + 1, max(map(indent_of, run))))
                else:
                    labels |= self._outline.headings_at(start + 1)
        return self._labelled[key]

    def _is_unique(self, line: bytes, label: bytes) -> bool:
        if self._index.count(line) == 1:
            return bool(line.strip())
        return bool(label and line.strip()) and self._counts_under[label, line] == 1

    @cached_property
    def _counts_under(self) -> Counter[tuple[bytes, bytes]]:
        """How often each line stands under each heading."""
        return Counter(
            (text, line)
            for start, line in enumerate(self._lines)
            for text in self._outline.headings_at(start)
        )

    def _is_renamed_here(self, heading: Heading) -> bool:
        """Whether one of these hunks removes the line that the heading names."""
        parts = heading.name.split(b".") if heading.name else [heading.line]
        return not self._removed_labels.isdisjoint(parts)

    @cached_property
    def _removed_labels(self) -> set[bytes | None]:
        removed = (line for hunk in self._hunks for line in hunk.removed)
        return {text for line in removed for text in (defined_name(line), *spellings(line))}

    @cached_property
    def _added_names(self) -> set[bytes | None]:
        return {defined_name(line) for hunk in self._hunks for line in hunk.added}

    @cached_property
    def _new_pairs(self) -> set[tuple[bytes, bytes]]:
        return {pair for hunk in self._hunks for pair in pairwise(hunk.new)}


def _nearest(starts: list[int], stated: int, first: int, most: int = 2) -> list[int]:
    """The starts, from `first` on, that are nearest to the stated line; the nearest first."""
    low = bisect_left(starts, first)
    middle = bisect_left(starts, stated, low)
    around = starts[max(low, middle - most) : middle + most]
    return sorted(around, key=lambda start: abs(start - stated))[:most]


def _is_as_near(rival: int, chosen: int, stated: int) -> bool:
    return abs(rival - stated) <= abs(chosen - stated)


def _shown(heading: Heading) -> str:
    return f"`{(heading.name or heading.line).decode(errors='replace')}`"
