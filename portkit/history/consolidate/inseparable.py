"""Putting fragments in one patch when they would not parse, merge or rename apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from portkit.git.diff import renames
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup, parent_folders
from portkit.history.consolidate.split import Fragment, SplitFile
from portkit.model import Change, Edit
from portkit.parallel import spread
from portkit.python.abridge import SoundFunctions
from portkit.python.parse import compiles, is_python
from portkit.replay.loop import final_tree, merge_change

_NEAREST_PARTNERS = 8
_LINES_A_SECOND = 500_000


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
    """Yield the pairs of paths that must change together."""
    if any(split.edit.new is None for split in splits.values()):
        yield from renames(repo, base, tree)
        for path in splits:
            yield from ((path, folder) for folder in parent_folders(path) if folder in splits)


def keep_parsing(splits: Sequence[SplitFile]) -> None:
    """Join patches until each Python file parses after every one; if it never does, join all."""
    shared = [split for split in splits if len(split.patches) > 1 and is_python(split.edit.path)]
    shared.sort(key=_lines_to_parse, reverse=True)
    seconds = sum(map(_lines_to_parse, shared)) / _LINES_A_SECOND
    for split, patches in zip(shared, spread(_parsing_patches, shared, seconds), strict=True):
        for fragment, patch in zip(split.fragments, patches, strict=True):
            fragment.patch = patch


def _lines_to_parse(split: SplitFile) -> int:
    return len(split.new) * len(split.patches)


def _parsing_patches(split: SplitFile) -> list[int]:
    """Return the patch that each fragment must join for the file to parse throughout."""
    split = replace(split, fragments=[replace(fragment) for fragment in split.fragments])
    _join_until_parsing(split)
    return [fragment.patch for fragment in split.fragments]


def _join_until_parsing(split: SplitFile) -> None:
    waiting = split.patches
    if not compiles(b"".join(split.new)):
        join(split.fragments)
        return
    sound = SoundFunctions(b"".join(split.new))
    while len(waiting) > 1:
        first = waiting[0]
        if sound.compiles(split.text_after(first)):
            del waiting[0]
            continue
        pair = (first, _partner(split, first, sound))
        join(fragment for fragment in split.fragments if fragment.patch in pair)
        waiting = [patch for patch in split.patches if patch >= first]


def _partner(split: SplitFile, patch: int, sound: SoundFunctions) -> int:
    """Return the later patch that makes the file parse again, or else the nearest one."""
    own = [fragment.hunk.new_start for fragment in split.fragments if fragment.patch == patch]
    later = [fragment for fragment in split.fragments if fragment.patch > patch]
    later.sort(key=lambda fragment: min(abs(fragment.hunk.new_start - line) for line in own))
    nearest = list(dict.fromkeys(fragment.patch for fragment in later))[:_NEAREST_PARTNERS]

    def completes(other: int) -> bool:
        return sound.compiles(split.text_after(patch, also=other))

    return next(filter(completes, nearest), nearest[0])


def keep_merging(repo: Repo, splits: Sequence[SplitFile], target: str) -> None:
    """Join each file's fragments if they merge into `target` differently apart than together."""
    contested = []
    for split in splits:
        path, old, _ = split.edit
        current = lookup(repo, target, path)
        if len(split.patches) < 2 or current == old:
            continue
        if old is None or current is None or not current.is_file:
            join(split.fragments)
        else:
            contested.append(split)

    def change(edits: Sequence[Edit]) -> Change:
        base = edit_tree(repo, target, {edit.path: edit.old for edit in edits})
        tree = edit_tree(repo, target, {edit.path: edit.new for edit in edits})
        return Change("", None, base, tree)

    # Each of these files is in place on every side, so one merge answers for them all.
    whole = merge_change(repo, change([split.edit for split in contested]), target)
    conflicted = {file.path for file in whole.files}
    for split in contested:
        path, old, _ = split.edit
        if path not in conflicted:
            versions = [old, *(split.entry_after(repo, patch) for patch in split.patches)]
            steps = (change([Edit(path, *pair)]) for pair in pairwise(versions))
            tree = final_tree(repo, steps, target)
            if tree is None or lookup(repo, tree, path) != lookup(repo, whole.tree, path):
                join(split.fragments)
