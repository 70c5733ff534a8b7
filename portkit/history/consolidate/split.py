"""Splitting a file's net change into fragments, and joining those that cannot stand apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from portkit.diff.align import Difference
from portkit.git.diff import diff_blobs, renames
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup, parent_folders
from portkit.history.fingerprints import read_blob
from portkit.model import Change, Edit, Entry
from portkit.python.parse import compiles
from portkit.replay.loop import final_tree
from portkit_runtime._format.lines import is_binary, split_lines

_DEFINITION = re.compile(rb"(?:def|class|async def) |@")
_NEAREST_PARTNERS = 8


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

    @property
    def weight(self) -> int:
        return self.commits.total()


@dataclass(eq=False)
class SplitFile:
    """A file's net change as fragments. One that cannot be split has no lines and one fragment."""

    edit: Edit
    old: list[bytes]
    new: list[bytes]
    fragments: list[Fragment]

    @property
    def patches(self) -> list[int]:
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
        if not self.old and not self.new:
            return self.edit.new
        assert self.edit.new is not None
        return Entry(self.edit.new.mode, repo.objects.write("blob", self.text_after(patch)))


def split_files(repo: Repo, edits: Sequence[Edit]) -> list[SplitFile]:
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


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def _text_lines(repo: Repo, entry: Entry) -> list[bytes] | None:
    data = read_blob(repo, entry) if entry.is_file else None
    return None if data is None or is_binary(data) else split_lines(data)


def _fragments(split: SplitFile, hunks: list[Difference]) -> Iterator[Fragment]:
    """A fragment for each hunk, and in Python for each top-level definition that a hunk adds."""
    for start, end, new_start, new_end in hunks:
        seams = _seams(split.new, new_start, new_end) if is_python(split.edit.path) else []
        for first, last in pairwise([new_start, *seams, new_end]):
            yield Fragment(Difference(start, end, first, last))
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


def join(fragments: Iterable[Fragment]) -> None:
    """Put the fragments in the patch that has most of their lines."""
    fragments = list(fragments)
    weights: Counter[int] = Counter()
    for fragment in fragments:
        weights[fragment.patch] += fragment.weight
    for fragment in fragments:
        fragment.patch = weights.most_common(1)[0][0]


def join_moves(repo: Repo, base: str, tree: str, splits: Sequence[SplitFile]) -> None:
    """Put both ends of a rename in one patch, and likewise a file and the folder replacing it."""
    by_path = {split.edit.path: split for split in splits}
    tied = {path: {path} for path in by_path}
    for one, other in _moves(repo, base, tree, by_path):
        both = tied[one] | tied[other]
        tied.update(dict.fromkeys(both, both))
    for path, paths in tied.items():
        if len(paths) > 1 and path == min(paths):
            join(fragment for other in sorted(paths) for fragment in by_path[other].fragments)


def _moves(
    repo: Repo, base: str, tree: str, splits: dict[str, SplitFile]
) -> Iterator[tuple[str, str]]:
    if any(split.edit.new is None for split in splits.values()):
        yield from renames(repo, base, tree)
        for path in splits:
            yield from ((path, folder) for folder in parent_folders(path) if folder in splits)


def keep_parsing(split: SplitFile) -> None:
    """Join patches until a Python file parses after each; if it never does, join them all."""
    waiting = split.patches
    if len(waiting) < 2 or not is_python(split.edit.path):
        return
    if not compiles(b"".join(split.new)):
        join(split.fragments)
        return
    while len(waiting) > 1:
        first = waiting[0]
        if compiles(split.text_after(first)):
            del waiting[0]
            continue
        pair = (first, _partner(split, first))
        join(fragment for fragment in split.fragments if fragment.patch in pair)
        waiting = [patch for patch in split.patches if patch >= first]


def _partner(split: SplitFile, patch: int) -> int:
    """The later patch that completes this one's edits, or else the one that edits nearest."""
    own = [fragment.hunk.new_start for fragment in split.fragments if fragment.patch == patch]
    later = [fragment for fragment in split.fragments if fragment.patch > patch]
    later.sort(key=lambda fragment: min(abs(fragment.hunk.new_start - line) for line in own))
    nearest = list(dict.fromkeys(fragment.patch for fragment in later))[:_NEAREST_PARTNERS]

    def completes(other: int) -> bool:
        return compiles(split.text_after(patch, also=other))

    return next(filter(completes, nearest), nearest[0])


def keep_merging(repo: Repo, split: SplitFile, target: str) -> None:
    """Join a file's fragments if apart they would merge into `target` otherwise than whole."""
    path, old, new = split.edit
    current = lookup(repo, target, path)
    if len(split.patches) < 2 or current == old:
        return
    if old is None or current is None or not current.is_file:
        join(split.fragments)
        return

    def change(before: Entry | None, after: Entry | None) -> Change:
        base, tree = (edit_tree(repo, target, {path: entry}) for entry in (before, after))
        return Change("", None, base, tree)

    if whole := final_tree(repo, [change(old, new)], target):
        versions = [old, *(split.entry_after(repo, patch) for patch in split.patches)]
        if final_tree(repo, (change(*pair) for pair in pairwise(versions)), target) != whole:
            join(split.fragments)
