"""The three sides of a conflict, cut down to the places where the edits meet."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from portkit.conflicts.file import MAX_TEXT_BYTES
from portkit.diff.align import Difference, clusters, differences
from portkit.git.object_reader import MissingObjectError
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.model import ConflictFile, Entry
from portkit.text import to_text
from portkit_runtime._format.lines import GIT_PROBE, is_binary

_CONTEXT = 3
_MOST_FILES = 30
_MOST_PLACES = 5
_MOST_LINES = 80
_MOST_COLUMNS = 400


@dataclass
class Excerpt:
    """Some lines of one side of a conflict; `marked` counts from 0 within `lines`."""

    start: int
    lines: list[str]
    marked: list[int] = field(default_factory=list)


@dataclass
class Sides:
    """One conflicting place. A side is None where the file is absent."""

    path: str
    base: Excerpt | None = None
    ours: Excerpt | None = None
    theirs: Excerpt | None = None
    note: str | None = None


def conflict_sides(repo: Repo, files: Sequence[ConflictFile]) -> list[Sides]:
    """Return the places where the edits to each file meet, within limits fit for a report."""
    return [place for file in files[:_MOST_FILES] for place in _places(repo, file)]


def _places(repo: Repo, file: ConflictFile) -> list[Sides]:
    entries = file.base, file.ours, file.theirs
    # A rule, or a patch without its base, has no sides; its message tells where it failed.
    if not (file.base or file.theirs):
        return []
    try:
        contents = [_content(repo, entry) for entry in entries]
    except MissingObjectError:  # A saved result, in another clone.
        return [Sides(file.path, note="its versions are not in this repository")]
    if any(len(data) > MAX_TEXT_BYTES or is_binary(data, GIT_PROBE) for data in contents):
        return [Sides(file.path, note="binary, or too large to show")]
    base, ours, theirs = (_lines(data) for data in contents)
    edits = differences(base, ours), differences(base, theirs)
    if file.base and not (file.ours and file.theirs):
        # A deletion meets every edit, so show the edits alone.
        regions = [(edit.start, edit.end) for edit in edits[bool(file.theirs)]]
    else:
        regions = list(_collisions(*edits)) or _closest(*edits)
    regions = _joined(regions)
    places = []
    for start, end in regions[:_MOST_PLACES] or [(0, 0)]:
        before, upstream, changed = (
            _excerpt(lines, side_edits, start, end) if entry else None
            for entry, lines, side_edits in zip(
                entries, (base, ours, theirs), ([], *edits), strict=True
            )
        )
        places.append(Sides(file.path, before, upstream, changed))
    notes = [
        f"{who} alters the line endings"
        for who, data in zip(("upstream", "the change"), contents[1:], strict=True)
        if data and contents[0] and (b"\r\n" in data) != (b"\r\n" in contents[0])
    ]
    if len(regions) > _MOST_PLACES:
        notes.append(f"the first {_MOST_PLACES} of {len(regions)} places")
    places[0].note = "; ".join(notes) or None
    return places


def _content(repo: Repo, entry: Entry | None) -> bytes:
    if entry is None:
        return b""
    if entry.mode == SUBMODULE or entry.is_tree:
        return entry.oid.encode()
    return repo.objects.read(entry.oid)


def _lines(data: bytes) -> list[str]:
    return to_text(data).removesuffix("\n").split("\n") if data else []


def _collisions(ours: list[Difference], theirs: list[Difference]) -> Iterator[tuple[int, int]]:
    """Yield the stretches of the base in which both sides' edits overlap or touch."""
    for base, _, _ in clusters(ours, theirs, touching=True):
        if all(_edits_within(edits, base) for edits in (ours, theirs)):
            yield base.start, base.stop


def _closest(ours: list[Difference], theirs: list[Difference]) -> list[tuple[int, int]]:
    """Return where the sides' edits come nearest, for a conflict that only git's diff finds."""
    edits = sorted([(edit, "ours") for edit in ours] + [(edit, "theirs") for edit in theirs])
    pairs = [(one, other) for (one, a), (other, b) in pairwise(edits) if a != b]
    pairs.sort(key=lambda pair: pair[1].start - pair[0].end)
    return [(one.start, other.end) for one, other in pairs[:1]]


def _edits_within(edits: list[Difference], stretch: slice) -> bool:
    first = bisect_left(edits, stretch.start, key=lambda edit: edit.start)
    return first < len(edits) and edits[first].start <= stretch.stop


def _joined(regions: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join the regions whose context would overlap."""
    joined: list[tuple[int, int]] = []
    for start, end in regions:
        if joined and start - joined[-1][1] <= 2 * _CONTEXT:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _excerpt(lines: list[str], edits: list[Difference], start: int, end: int) -> Excerpt:
    """Return what became of the base's lines `start:end` on one side, with some context."""
    start += sum(_growth(edit) for edit in edits if edit.end < start)
    end += sum(_growth(edit) for edit in edits if edit.start <= end)
    first = max(start - _CONTEXT, 0)
    shown = [line.removesuffix("\r")[:_MOST_COLUMNS] for line in lines[first : end + _CONTEXT]]
    if len(shown) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"[... {len(shown) - _MOST_LINES} more]"]
    changed = [range(edit.new_start, edit.new_end) for edit in edits] or [range(start, end)]
    marked = [
        number - first
        for number in range(start, min(end, first + _MOST_LINES))
        if any(number in stretch for stretch in changed)
    ]
    return Excerpt(first + 1, shown, marked)


def _growth(edit: Difference) -> int:
    return (edit.new_end - edit.new_start) - (edit.end - edit.start)
