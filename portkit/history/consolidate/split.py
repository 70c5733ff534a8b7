"""Splitting a file's net change into fragments."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from portkit.diff.align import Difference
from portkit.git.diff import diff_blobs
from portkit.git.repo import Repo
from portkit.history.fingerprints import read_blob
from portkit.model import Edit, Entry
from portkit.python.parse import is_python
from portkit_runtime._format.lines import is_binary, split_lines

_DEFINITION = re.compile(rb"(?:def|class|async def) |@")


@dataclass(eq=False)
class Fragment:
    """A changed range of a file that goes into one patch whole."""

    hunk: Difference
    commits: Counter[str] = field(default_factory=Counter)
    """Who wrote it, with their number of lines."""
    owner: str = ""
    """The one of them that it belongs with."""
    patch: int = 0
    """Its place in the series."""
    only_layout: bool = False
    """Whether it only reformats upstream's lines."""

    @property
    def weight(self) -> int:
        """The number of lines that it is credited with. Reformatting earns none."""
        return 0 if self.only_layout else self.commits.total()


@dataclass(eq=False)
class SplitFile:
    """A file's net change as fragments. One that cannot be split has no lines and one fragment."""

    edit: Edit
    old: list[bytes]
    new: list[bytes]
    fragments: list[Fragment]

    @property
    def patches(self) -> list[int]:
        """The patches that hold its fragments, in order."""
        return sorted({fragment.patch for fragment in self.fragments})

    def text_after(self, patch: int, also: int | None = None) -> bytes:
        """Return the file with the fragments of the patches up to `patch`, and of patch `also`."""
        lines, done = [], 0
        for fragment in self.fragments:
            if fragment.patch <= patch or fragment.patch == also:
                start, end, new_start, new_end = fragment.hunk
                lines += self.old[done:start] + self.new[new_start:new_end]
                done = end
        return b"".join(lines + self.old[done:])

    def entry_after(self, repo: Repo, patch: int) -> Entry | None:
        """Store the file as it is after `patch`, and return its entry."""
        if not self.old and not self.new:
            return self.edit.new
        assert self.edit.new is not None
        return Entry(self.edit.new.mode, repo.objects.write("blob", self.text_after(patch)))


def split_files(repo: Repo, edits: Sequence[Edit]) -> list[SplitFile]:
    """Split each edit into fragments, which have no owner or patch yet."""
    splits, modified, pairs = [], [], []
    for edit in edits:
        old = [] if edit.old is None else _text_lines(repo, edit.old)
        new = None if edit.new is None else _text_lines(repo, edit.new)
        if old is None or new is None or old == new:
            splits.append(SplitFile(edit, [], [], [Fragment(Difference(0, 0, 0, 0))]))
            continue
        split = SplitFile(edit, old, new, [])
        splits.append(split)
        if edit.old and edit.new:
            modified.append(split)
            pairs.append((edit.old.oid, edit.new.oid))
        else:
            split.fragments = list(_fragments(split, [Difference(0, 0, 0, len(new))]))
    for split, hunks in zip(modified, diff_blobs(repo, pairs), strict=True):
        split.fragments = list(_fragments(split, hunks))
    return splits


def _text_lines(repo: Repo, entry: Entry) -> list[bytes] | None:
    data = read_blob(repo, entry) if entry.is_file else None
    return None if data is None or is_binary(data) else split_lines(data)


def _fragments(split: SplitFile, hunks: list[Difference]) -> Iterator[Fragment]:
    """Yield a fragment for each hunk, and for each top-level Python definition that one adds."""
    for start, end, new_start, new_end in hunks:
        seams = _seams(split.new, new_start, new_end) if is_python(split.edit.path) else []
        for first, last in pairwise([new_start, *seams, new_end]):
            yield Fragment(Difference(start, end, first, last))
            start = end


def _seams(lines: list[bytes], start: int, end: int) -> list[int]:
    """Return the indexes at which the blank lines and comments before each definition begin."""
    seams = []
    for index in range(start + 1, end):
        if _DEFINITION.match(lines[index]):
            seam = index
            while seam > start and (lines[seam - 1].isspace() or lines[seam - 1].startswith(b"#")):
                seam -= 1
            if seam > start and any(line.isspace() for line in lines[seam:index]):
                seams.append(seam)
    return seams
