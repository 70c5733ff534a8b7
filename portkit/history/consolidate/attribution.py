"""Tracing each fragment of a net diff to the commits that wrote it.

`git blame` walks the whole history again for every file. The fork's edits are already known, so
one diff of each version against its parents answers for all files at once.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest

from portkit.diff.align import Difference
from portkit.errors import GitError
from portkit.git.diff import diff_blobs, renames
from portkit.git.graph import main_line
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.classified_commits import Step
from portkit.history.consolidate.reformatting import (
    earlier_lines,
    is_reformatted,
    only_reformats,
    without_layout,
)
from portkit.history.consolidate.split import Fragment, SplitFile
from portkit.history.fingerprints import delta
from portkit.history.fork import Fork
from portkit.model import Edit, Entry, Progress

PathBlob = tuple[str, str]
"""A path and a blob."""
Writers = list[str | None]
"""A commit for each line. None, like any line past the end, is upstream's."""


def attribute(repo: Repo, fork: Fork, splits: Sequence[SplitFile], progress: Progress) -> None:
    """Fill in each fragment's commits and owner."""
    touches: dict[str, list[tuple[Step, Edit]]] = defaultdict(list)
    for step in fork.steps:
        for edit in step.edits:
            touches[edit.path].append((step, edit))
    # A line that a revert put back is its first author's.
    order = {step.oid: n for n, step in enumerate(fork.steps) if step.kind != "reverted"}
    progress("Tracing lines to commits", 0, 0)
    try:
        blamed = blame(repo, fork, (split.edit.path for split in splits if split.new))
    except GitError:
        # A partial clone lacks some version. Searching by a line's text still works.
        blamed = {}
    for split in splits:
        path, _, new = split.edit
        writers = dict(enumerate(blamed.get((path, new.oid), []))) if new else {}
        history = _History(repo, touches[path], fork.tip)
        for fragment in split.fragments:
            _credit(split, fragment, writers, history, order)


class _History:
    """The commits that touched one path, searched for what blame cannot tell."""

    def __init__(self, repo: Repo, touches: list[tuple[Step, Edit]], tip: str) -> None:
        layout = [step.oid for step, edit in touches if only_reformats(repo, edit)]
        self.reformatters = dict.fromkeys(layout)
        """The commits that only changed its layout. They own no line that another one wrote."""
        touches = [pair for pair in touches if pair[0].oid not in self.reformatters] or touches
        plain = [pair for pair in touches if pair[0].kind in ("vendor", "upstream")]
        others = [pair for pair in touches if pair[0].kind in ("merge", "sync")]
        # A merge repeats what it brings in, so it is the answer only when no plain commit is.
        self._touches = [*reversed(plain), *others]
        self._delta = cache(partial(delta, repo))
        self._tip = tip

    def changed(self, line: bytes, sign: int) -> str | None:
        """Return the commit that added the line, for a sign of 1, or removed it, for -1."""
        for step, edit in self._touches:
            if self._delta((edit,)).get((edit.path, line.removesuffix(b"\n")), 0) * sign > 0:
                return step.oid
        return None

    def produced(self, net: Edit) -> str:
        """Return the commit that gave the path its last content."""
        exact = (step.oid for step, edit in self._touches if edit.new == net.new)
        return next(exact, self._touches[0][0].oid if self._touches else self._tip)


def _credit(
    split: SplitFile,
    fragment: Fragment,
    blamed: dict[int, str | None],
    history: _History,
    order: dict[str, int],
) -> None:
    """Set a fragment's commits and owner, from who added its lines or else removed the old ones."""
    start, end, new_start, new_end = fragment.hunk
    added = _nonblank(split.new, new_start, new_end)
    writers = [
        blamed[n] if blamed.get(n) in order else history.changed(split.new[n], 1) for n in added
    ]
    layout = [oid for oid in writers if oid and oid in history.reformatters]
    writers = [oid for oid in writers if oid not in history.reformatters]
    if history.reformatters and not any(writers) and _is_layout(split, fragment):
        fragment.only_layout = True
        writers = [*layout] or [next(iter(history.reformatters))]
    if not any(writers):
        writers = [history.changed(split.old[n], -1) for n in _nonblank(split.old, start, end)]
    fragment.commits = Counter(filter(None, writers)) or Counter([history.produced(split.edit)])
    fragment.owner, most = fragment.commits.most_common(1)[0]
    if start == end:
        # New text belongs with the commit that introduced it, if a fair part of that is left.
        shares = (oid for oid, lines in fragment.commits.items() if lines * 4 >= most)
        fragment.owner = min(shares, key=lambda oid: order.get(oid, 0))


def _is_layout(split: SplitFile, fragment: Fragment) -> bool:
    start, end, new_start, new_end = fragment.hunk
    old, new = b"".join(split.old[start:end]), b"".join(split.new[new_start:new_end])
    path = split.edit.path
    return old != new and without_layout(path, old) == without_layout(path, new)


def _nonblank(lines: list[bytes], start: int, end: int) -> Sequence[int]:
    """Return the indexes of the lines that are not blank, or all of them if every line is."""
    return [n for n in range(start, end) if not lines[n].isspace()] or range(start, end)


def blame(repo: Repo, fork: Fork, paths: Iterable[str]) -> dict[PathBlob, Writers]:
    """Return who wrote each line of every version of `paths`, as of its first appearance."""
    versions = list(_new_versions(repo, fork, set(paths)))
    pairs = [(parent[1], version[1]) for _, version, parents in versions for parent in parents]
    diffs = iter(diff_blobs(repo, pairs))
    found: dict[PathBlob, Writers] = {}
    for step, version, parents in versions:
        path, new = version[0], repo.objects.read(version[1])
        views = []
        for parent in parents:
            earlier, old = found.get(parent, []), repo.objects.read(parent[1])
            views.append(_carry(earlier, next(diffs), step.oid))
            if earlier and is_reformatted(path, old, new):
                _give_back(views[-1], step.oid, earlier, earlier_lines(path, old, new))
        found[version] = _combine(views or [[step.oid] * (new.count(b"\n") + 1)], step.oid)
    return found


def _new_versions(
    repo: Repo, fork: Fork, paths: set[str]
) -> Iterator[tuple[Step, PathBlob, list[PathBlob]]]:
    """Yield each new version of `paths`, with its commit and the versions it was made from."""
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
    """Map each commit and new name to the former name, and add the former names to `paths`."""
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


def _carry(parent: Writers, hunks: list[Difference], commit: str) -> Writers:
    """Return a version's writers: its parent's, with `commit` for the lines in `hunks`."""
    writers: Writers = []
    done = 0
    for hunk in hunks:
        writers += parent[done : hunk.start]
        writers += [None] * (hunk.new_start - len(writers))
        writers += [commit] * (hunk.new_end - hunk.new_start)
        done = hunk.end
    return writers + parent[done:]


def _give_back(writers: Writers, commit: str, parent: Writers, sources: list[range]) -> None:
    """Credit each line that `commit` reformatted to the writer of the lines that it was made of."""
    for number, (writer, lines) in enumerate(zip(writers, sources, strict=False)):
        if writer == commit:
            writers[number] = next(filter(None, parent[lines.start : lines.stop]), commit)


def _combine(views: list[Writers], merge: str) -> Writers:
    """Combine the writers seen from each parent; `merge` keeps only the lines that none had."""
    writers, *others = views
    for other in others:
        writers = [b if a == merge else a for a, b in zip_longest(writers, other)]
    return writers
