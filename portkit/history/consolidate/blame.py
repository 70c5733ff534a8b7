"""Which of a fork's commits wrote each line.

`git blame` walks the whole history again for every file. The fork's edits are already known, so
one diff of each version against its parents answers for all files at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from portkit.git.diff import ChangedRange, diff_blobs, renames
from portkit.git.graph import main_line
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.fork import Fork
from portkit.history.steps import Step
from portkit.model import Edit, Entry

PathBlob = tuple[str, str]
"""A path and a blob."""
Writers = list[str | None]
"""A commit for each line. None, like any line past the end, is upstream's."""


def blame(repo: Repo, fork: Fork, paths: Iterable[str]) -> dict[PathBlob, Writers]:
    """The writers of every version of `paths`. A version that comes back keeps its first ones."""
    versions = list(_new_versions(repo, fork, set(paths)))
    pairs = [(parent[1], version[1]) for _, version, parents in versions for parent in parents]
    diffs = iter(diff_blobs(repo, pairs))
    found: dict[PathBlob, Writers] = {}
    for step, version, parents in versions:
        views = [_carry(found.get(parent, []), next(diffs), step.oid) for parent in parents]
        if not views:
            views = [[step.oid] * (repo.objects.read(version[1]).count(b"\n") + 1)]
        found[version] = _combine(views, step.oid)
    return found


def _new_versions(
    repo: Repo, fork: Fork, paths: set[str]
) -> Iterator[tuple[Step, PathBlob, list[PathBlob]]]:
    moves = _follow_renames(repo, fork.steps, paths)
    on_main_line = set(main_line(fork.graph, fork.tip))
    seen: set[PathBlob] = set()
    settled: set[PathBlob] = set()
    for step in fork.steps:
        # The main line is credited with a version even if a side branch had it first.
        known = settled if step.oid in on_main_line else seen
        for edit in step.edits:
            if edit.path not in paths or not (edit.new and edit.new.is_file):
                continue
            sides = [(edit.path, entry) for entry in _parent_entries(repo, step, edit)]
            if source := moves.get((step.oid, edit.path)):
                sides.append((source, lookup(repo, step.base, source)))
            parents = [(path, entry.oid) for path, entry in sides if entry and entry.is_file]
            seen.update(parents)
            if edit.old:
                known.add((edit.path, edit.old.oid))
            if (version := (edit.path, edit.new.oid)) not in known:
                seen.add(version)
                known.add(version)
                yield step, version, parents


def _parent_entries(repo: Repo, step: Step, edit: Edit) -> list[Entry | None]:
    others = step.commit.parents[1:]
    return [edit.old, *(lookup(repo, repo.objects.tree_of(other), edit.path) for other in others)]


def _follow_renames(
    repo: Repo, steps: Sequence[Step], paths: set[str]
) -> dict[tuple[str, str], str]:
    """The former name for each commit and new name. `paths` gains the former names."""
    moves = {}
    for step in reversed(steps):
        added = [edit for edit in step.edits if edit.old is None and edit.path in paths]
        fresh = any(edit.new not in _parent_entries(repo, step, edit) for edit in added)
        if fresh and any(edit.new is None for edit in step.edits):
            for old, new in renames(repo, step.base, step.commit.tree):
                if new in paths:
                    moves[step.oid, new] = old
                    paths.add(old)
    return moves


def _carry(parent: Writers, hunks: list[ChangedRange], commit: str) -> Writers:
    writers: Writers = []
    done = 0
    for hunk in hunks:
        writers += parent[done : hunk.start]
        writers += [None] * (hunk.new_start - len(writers))
        writers += [commit] * (hunk.new_end - hunk.new_start)
        done = hunk.end
    return writers + parent[done:]


def _combine(views: list[Writers], merge: str) -> Writers:
    """A merge wrote only the lines that no parent had."""
    writers, *others = views
    for other in others:
        writers = [b if a == merge else a for a, b in zip_longest(writers, other)]
    return writers
