"""Moving pieces that cannot stand apart into one patch."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from portkit.git.diff import renames
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup, parent_folders
from portkit.history.consolidate.split import Fragment, SplitFile, is_python
from portkit.model import Entry, Merge

_NEAREST_PARTNERS = 8


def join(pieces: Iterable[Fragment]) -> None:
    """Put them all in the patch that has most of their lines."""
    pieces = list(pieces)
    weights: Counter[int] = Counter()
    for piece in pieces:
        weights[piece.patch] += piece.weight
    for piece in pieces:
        piece.patch = weights.most_common(1)[0][0]


def join_moves(repo: Repo, base: str, tree: str, cuts: Sequence[SplitFile]) -> None:
    """A rename stays a rename, and a file gives way to a directory, only within one patch."""
    by_path = {cut.edit.path: cut for cut in cuts}
    tied = {path: {path} for path in by_path}
    for one, other in _moves(repo, base, tree, by_path):
        both = tied[one] | tied[other]
        tied.update(dict.fromkeys(both, both))
    for path, paths in tied.items():
        if len(paths) > 1 and path == min(paths):
            join(piece for other in sorted(paths) for piece in by_path[other].pieces)


def _moves(
    repo: Repo, base: str, tree: str, cuts: dict[str, SplitFile]
) -> Iterator[tuple[str, str]]:
    if any(cut.edit.new is None for cut in cuts.values()):
        yield from renames(repo, base, tree)
        for path in cuts:
            yield from ((path, folder) for folder in parent_folders(path) if folder in cuts)


def keep_parsing(cut: SplitFile) -> None:
    """After each patch a Python file must parse; if it never does, it goes in whole."""
    waiting = cut.patches
    if len(waiting) < 2 or not is_python(cut.edit.path):
        return
    if not _parses(b"".join(cut.new)):
        join(cut.pieces)
        return
    while len(waiting) > 1:
        first = waiting[0]
        if _parses(cut.text(first.__ge__)):
            del waiting[0]
            continue
        pair = (first, _partner(cut, first))
        join(piece for piece in cut.pieces if piece.patch in pair)
        waiting = [patch for patch in cut.patches if patch >= first]


def _partner(cut: SplitFile, patch: int) -> int:
    """The later patch that completes this one's edits, or else the one that edits nearest."""
    own = [piece.hunk.new_start for piece in cut.pieces if piece.patch == patch]
    later = [piece for piece in cut.pieces if piece.patch > patch]
    later.sort(key=lambda piece: min(abs(piece.hunk.new_start - line) for line in own))
    nearest = list(dict.fromkeys(piece.patch for piece in later))[:_NEAREST_PARTNERS]

    def completes(other: int) -> bool:
        return _parses(cut.text(lambda place: place <= patch or place == other))

    return next(filter(completes, nearest), nearest[0])


def _parses(source: bytes) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<patch>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def keep_merging(repo: Repo, cut: SplitFile, target: str) -> None:
    """Cutting a file must not add a conflict with the target, nor change how it merges."""
    path, old, new = cut.edit
    current = lookup(repo, target, path)
    if len(cut.patches) < 2 or current == old:
        return
    if old is None or current is None or not current.is_file:
        join(cut.pieces)
        return

    def merge(before: Entry | None, ours: str, after: Entry | None) -> Merge:
        base, theirs = (edit_tree(repo, target, {path: entry}) for entry in (before, after))
        return merge_trees(repo, base, ours, theirs)

    whole = merge(old, target, new)
    if not whole.clean:
        return
    step = Merge(target)
    for patch in cut.patches:
        if step.clean:
            before, old = old, cut.entry_after(repo, patch)
            step = merge(before, step.tree, old)
    if not step.clean or step.tree != whole.tree:
        join(cut.pieces)
