"""The decisions that are still open in a conflicted tree, each with a lasting id."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Literal, NamedTuple

from portkit.conflicts.file import text_of
from portkit.diff.align import Difference, counterpart, differences
from portkit.diff.markers import MarkedBlock, marked_blocks, replace_blocks
from portkit.diff.three_way import ConflictHunk, Lines, decode_lines, has_markers
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.model import ConflictFile, Entry, Merge
from portkit.text import to_bytes, to_text
from portkit_runtime._format.lines import split_lines

HunkKind = Literal["lines", "no-upstream-file", "no-vendor-file", "file"]
"""Marked lines; a file that one side lacks; or a whole file, such as a binary or a submodule."""

_MOST_TRIMMED = 6


class OpenHunk(NamedTuple):
    """One decision: a block between markers, or a whole file that has none."""

    id: str
    file: ConflictFile
    sides: ConflictHunk
    """For a whole file, its three versions; empty where one is absent or not text."""
    block: MarkedBlock | None = None
    ours_at: int = 0
    """Where `sides.ours` starts in the target's version of the file, from 0."""
    untrimmed: ConflictHunk | None = None
    """`sides` with the few lines that both wrote alike, which git puts outside the markers."""

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def line(self) -> int:
        """The opening marker's line, or 0 for a whole file."""
        return self.block.start + 1 if self.block else 0

    @property
    def kind(self) -> HunkKind:
        if self.block:
            return "lines"
        if not self.file.ours:
            return "no-upstream-file"
        return "no-vendor-file" if self.file.base and not self.file.theirs else "file"


def open_hunks(
    repo: Repo, merge: Merge, tree: str | None = None, pending: Collection[str] | None = None
) -> list[OpenHunk]:
    """Return the hunks of `merge` that still stand in `tree`, which a person made from it.

    A file without markers is open while it is as git left it and among the `pending` paths.
    """
    hunks = []
    for file in merge.files:
        left, now = (entry_at(repo, t, file.path) for t in (merge.tree, tree or merge.tree))
        if is_marked(repo, file, left):
            hunks += _MarkedFile(repo, file).hunks(file_lines(repo, left), file_lines(repo, now))
        elif now == left and (pending is None or file.path in pending):
            hunks.append(whole_file_hunk(repo, file))
    return hunks


def hunk_ids(repo: Repo, merge: Merge) -> list[str]:
    """Return the ids of `open_hunks(repo, merge)`, without the work of placing each hunk."""
    ids: list[str] = []
    for file in merge.files:
        left = entry_at(repo, merge.tree, file.path)
        if is_marked(repo, file, left):
            blocks = marked_blocks(file_lines(repo, left), whole_versions(repo, file))
            ids += _block_ids(file.path, blocks, "")
        else:
            ids.append(whole_file_hunk(repo, file).id)
    return ids


def is_marked(repo: Repo, file: ConflictFile, entry: Entry | None) -> bool:
    """Whether `entry` holds markers between two versions of the conflicted file."""
    if not (file.ours and file.theirs):
        return False
    return has_markers(*(_content(repo, e) for e in (entry, file.base, file.ours, file.theirs)))


def whole_file_hunk(repo: Repo, file: ConflictFile) -> OpenHunk:
    stages = file.base, file.ours, file.theirs
    texts = (to_text(text_of(repo, entry) or b"") for entry in stages)
    return OpenHunk(_hunk_id(file.path, stages), file, ConflictHunk(*texts))


def whole_versions(repo: Repo, file: ConflictFile) -> ConflictHunk:
    """Return the three versions of a marked file, however large."""
    return ConflictHunk(*(to_text(_content(repo, e)) for e in (file.base, file.ours, file.theirs)))


def file_lines(repo: Repo, entry: Entry | None) -> Lines:
    return decode_lines(_content(repo, entry))


def _content(repo: Repo, entry: Entry | None) -> bytes:
    return repo.objects.read(entry.oid) if entry and entry.is_file else b""


def _hunk_id(*parts: object) -> str:
    return sha256(to_bytes(ascii(parts))).hexdigest()[:8]


def _block_ids(path: str, blocks: Sequence[MarkedBlock], salt: str) -> Iterator[str]:
    seen: Counter[tuple[str, str]] = Counter()
    for block in blocks:
        key = block.ours, block.theirs
        seen[key] += 1
        yield _hunk_id(path, key, seen[key], salt)


class _MarkedFile:
    """Places the blocks of a marked file in its three versions."""

    def __init__(self, repo: Repo, file: ConflictFile) -> None:
        self._file = file
        self._whole = whole_versions(repo, file)
        self._base, *self._versions = self._whole.lines()

    def hunks(self, left: Lines, now: Lines) -> list[OpenHunk]:
        """Return the hunks of `now`. Those that git `left` keep their ids, edited or not."""
        first = self._read(left, "")
        if now == left:
            return first
        hunks = self._read(now, "edited")
        old, new = _items(left, first), _items(now, hunks)
        edits = differences([key for key, _ in old], [key for key, _ in new])
        # A hunk that was edited in place pairs up too, when its stretch has as many as before.
        stretches, at = [], Difference(0, 0, 0, 0)
        for edit in edits:
            stretches += [Difference(at.end, edit.start, at.new_end, edit.new_start), edit]
            at = edit
        stretches.append(Difference(at.end, len(old), at.new_end, len(new)))
        known: dict[str, OpenHunk] = {}
        for start, end, new_start, new_end in stretches:
            before = [hunk for _, hunk in old[start:end] if hunk]
            after = [hunk for _, hunk in new[new_start:new_end] if hunk]
            if len(before) == len(after):
                for was, hunk in zip(before, after, strict=True):
                    sides = hunk.sides._replace(base=was.sides.base)
                    untrimmed = was.untrimmed if sides == was.sides else None
                    known[hunk.id] = was._replace(
                        sides=sides, block=hunk.block, untrimmed=untrimmed
                    )
        return [known.get(hunk.id, hunk) for hunk in hunks]

    def _read(self, lines: Lines, salt: str) -> list[OpenHunk]:
        blocks = marked_blocks(lines, self._whole)
        ours = self._places(lines, [(block, block.ours) for block in blocks], self._versions[0])
        theirs = self._places(lines, [(block, block.theirs) for block in blocks], self._versions[1])
        names = _block_ids(self._file.path, blocks, salt)
        hunks = []
        for name, block, *places in zip(names, blocks, ours, theirs, strict=True):
            base, untrimmed = self._base_of(places) if block.base is None else (block.base, None)
            sides = ConflictHunk(base, block.ours, block.theirs)
            hunks.append(OpenHunk(name, self._file, sides, block, places[0][0], untrimmed))
        return hunks

    @staticmethod
    def _places(
        lines: Lines, texts: Sequence[tuple[MarkedBlock, str]], version: Lines
    ) -> list[tuple[int, int]]:
        """Return the range that one side of each block has in that side's `version`."""
        edits = differences(split_lines(replace_blocks(lines, texts)), version) if texts else []
        places, removed = [], 0
        for block, text in texts:
            start, length = block.start - removed, len(split_lines(text))
            places.append(counterpart(edits, start, start + length))
            removed += block.end - block.start - length
        return places

    def _base_of(self, places: Sequence[tuple[int, int]]) -> tuple[str, ConflictHunk | None]:
        """Return the base's lines for a block whose markers lack them, and the hunk untrimmed."""
        ranges = (counterpart(e, *place) for e, place in zip(self._to_base, places, strict=True))
        start, end = min(ranges, key=lambda found: found[1] - found[0])
        base, sides = "".join(self._base[start:end]), []
        for edits, version, place in zip(self._from_base, self._versions, places, strict=True):
            first, last = counterpart(edits, start, end)
            first, last = min(first, place[0]), max(last, place[1])
            if not base or last - first > place[1] - place[0] + _MOST_TRIMMED:
                return base, None
            sides.append("".join(version[first:last]))
        return base, ConflictHunk(base, *sides)

    @cached_property
    def _to_base(self) -> list[list[Difference]]:
        return [differences(version, self._base) for version in self._versions]

    @cached_property
    def _from_base(self) -> list[list[Difference]]:
        return [[Difference(*edit[2:], *edit[:2]) for edit in edits] for edits in self._to_base]


def _items(lines: Lines, hunks: Sequence[OpenHunk]) -> list[tuple[object, OpenHunk | None]]:
    """Return a file's lines and hunks, each with what identifies it in a diff."""
    items: list[tuple[object, OpenHunk | None]] = []
    at = 0
    for hunk in hunks:
        assert hunk.block is not None
        items += [(line, None) for line in lines[at : hunk.block.start]]
        items.append((hunk.sides[1:], hunk))
        at = hunk.block.end
    return items + [(line, None) for line in lines[at:]]
