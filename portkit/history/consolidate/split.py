"""A file's net change, cut into pieces that can go into different patches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import pairwise

from portkit.git.diff import ChangedRange, diff_blobs
from portkit.git.repo import Repo
from portkit.history.fingerprints import read_blob
from portkit.model import Edit, Entry

_DEFINITION = re.compile(rb"(?:def|class|async def) |@")


@dataclass(eq=False)
class Fragment:
    hunk: ChangedRange
    commits: Counter[str] = field(default_factory=Counter)
    """Who wrote it, with their number of lines."""
    owner: str = ""
    """The one of them that it belongs with."""
    patch: int = 0
    """Its place in the series."""

    @property
    def weight(self) -> int:
        return self.commits.total()


@dataclass(eq=False)
class SplitFile:
    """A file that cannot be cut, such as a binary, has no lines and one piece."""

    edit: Edit
    old: list[bytes]
    new: list[bytes]
    pieces: list[Fragment]

    @property
    def patches(self) -> list[int]:
        return sorted({piece.patch for piece in self.pieces})

    def text(self, applied: Callable[[int], bool]) -> bytes:
        """The file with the pieces of those patches, and no others."""
        lines, done = [], 0
        for piece in self.pieces:
            if applied(piece.patch):
                start, end, new_start, new_end = piece.hunk
                lines += self.old[done:start] + self.new[new_start:new_end]
                done = end
        return b"".join(lines + self.old[done:])

    def entry_after(self, repo: Repo, patch: int) -> Entry | None:
        if not self.old and not self.new:
            return self.edit.new
        assert self.edit.new is not None
        text = self.text(lambda place: place <= patch)
        return Entry(self.edit.new.mode, repo.objects.write("blob", text))


def split_files(repo: Repo, edits: Sequence[Edit]) -> list[SplitFile]:
    cuts, modified, pairs = [], [], []
    for edit in edits:
        old = [] if edit.old is None else _text_lines(repo, edit.old)
        new = None if edit.new is None else _text_lines(repo, edit.new)
        if old is None or new is None or old == new:
            cuts.append(SplitFile(edit, [], [], [Fragment(ChangedRange(0, 0, 0, 0))]))
            continue
        cut = SplitFile(edit, old, new, [])
        cuts.append(cut)
        if edit.old and edit.new:
            modified.append(cut)
            pairs.append((edit.old.oid, edit.new.oid))
        else:
            cut.pieces = list(_pieces(cut, [ChangedRange(0, 0, 0, len(new))]))
    for cut, hunks in zip(modified, diff_blobs(repo, pairs), strict=True):
        cut.pieces = list(_pieces(cut, hunks))
    return cuts


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def _text_lines(repo: Repo, entry: Entry) -> list[bytes] | None:
    data = read_blob(repo, entry) if entry.is_file else None
    return None if data is None or b"\0" in data else BytesIO(data).readlines()


def _pieces(cut: SplitFile, hunks: list[ChangedRange]) -> Iterator[Fragment]:
    """A piece for each hunk, and in Python for each top-level definition that a hunk adds."""
    for start, end, new_start, new_end in hunks:
        seams = _seams(cut.new, new_start, new_end) if is_python(cut.edit.path) else []
        for first, last in pairwise([new_start, *seams, new_end]):
            yield Fragment(ChangedRange(start, end, first, last))
            start = end


def _seams(lines: list[bytes], start: int, end: int) -> list[int]:
    """Where the blank lines and comments before each definition begin."""
    seams = []
    for index in range(start + 1, end):
        if _DEFINITION.match(lines[index]):
            seam = index
            while seam > start and (lines[seam - 1].isspace() or lines[seam - 1].startswith(b"#")):
                seam -= 1
            if seam > start and any(line.isspace() for line in lines[seam:index]):
                seams.append(seam)
    return seams
