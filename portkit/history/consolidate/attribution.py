"""Tracing each fragment of a net diff to the commits that wrote it.

`git blame` walks the whole history again for every file. The fork's edits are already known, so
one diff of each version against its parents answers for all files at once.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, zip_longest

from portkit.diff.align import Difference
from portkit.errors import GitError
from portkit.git.diff import diff_blobs, renames
from portkit.git.graph import main_line
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.classified_commits import Step
from portkit.history.consolidate.reformatting import (
    Layouts,
    earlier_lines,
    only_reformats,
    without_layout,
)
from portkit.history.consolidate.split import Fragment, SplitFile
from portkit.history.fingerprints import lines_of
from portkit.history.fork import Fork
from portkit.model import Edit, Entry, Progress
from portkit.parallel import spread

_VERSIONS_IN_A_SHARE, _MOST_SHARES = 200, 32
_VERSIONS_A_SECOND, _COMMITS_A_SECOND = 1000, 100

PathBlob = tuple[str, str]
"""A path and a blob."""
Writers = list[str | None]
"""A commit for each line. None, like any line past the end, is upstream's."""
_Version = tuple[Step, PathBlob, list[PathBlob]]
"""A commit, a version of a file that it made, and the versions that it made it from."""


def attribute(repo: Repo, fork: Fork, splits: Sequence[SplitFile], progress: Progress) -> None:
    """Fill in each fragment's commits and owner."""
    touches: dict[str, list[tuple[Step, Edit]]] = defaultdict(list)
    for step in fork.steps:
        for edit in step.edits:
            touches[edit.path].append((step, edit))
    # A line that a revert put back is its first author's.
    order = {step.oid: n for n, step in enumerate(fork.steps) if step.kind != "reverted"}
    progress("Tracing lines to commits", 0, 0)
    versions: list[_Version] = []
    # A partial clone may lack some version. Searching by a line's text still works.
    with suppress(GitError):
        versions = list(_new_versions(repo, fork, {it.edit.path for it in splits if it.new}))

    def trace(share: Sequence[SplitFile]) -> list[list[Fragment]]:
        wanted = {(it.edit.path, it.edit.new.oid) for it in share if it.new and it.edit.new}
        blamed: dict[PathBlob, Writers] = {}
        with suppress(GitError):
            blamed = _blame(repo, _leading_to(wanted, versions))
        for split in share:
            path, _, new = split.edit
            writers = dict(enumerate(blamed.get((path, new.oid), []))) if new else {}
            history = _History(repo, touches[path], fork.tip)
            for fragment in split.fragments:
                _credit(split, fragment, writers, history, order)
        return [split.fragments for split in share]

    busiest = sorted(splits, key=lambda split: -len(touches[split.edit.path]))
    count = min(len(versions) // _VERSIONS_IN_A_SHARE + 1, _MOST_SHARES)
    shares = [busiest[n::count] for n in range(count)]
    traced = spread(trace, shares, len(versions) / _VERSIONS_A_SECOND if count > 1 else 0)
    for split, fragments in zip(chain(*shares), chain(*traced), strict=True):
        split.fragments = fragments


class _History:
    """The commits that touched one path, searched for what blame cannot tell."""

    def __init__(self, repo: Repo, touches: list[tuple[Step, Edit]], tip: str) -> None:
        self._repo = repo
        self._edits = {step.oid: edit for step, edit in touches}
        plain = [step.oid for step, _ in touches if step.kind in ("vendor", "upstream")]
        others = [step.oid for step, _ in touches if step.kind in ("merge", "sync")]
        # A merge repeats what it brings in, so it is the answer only when no plain commit is.
        self._candidates = [*reversed(plain), *others]
        self._lines = cache(lambda entry: Counter(lines_of(repo, entry)))
        self._tip = tip

    def is_reformatter(self, commit: str | None) -> bool:
        """Whether a commit only changed the layout. It owns no line that another one wrote."""
        return commit in self._edits and only_reformats(self._repo, self._edits[commit])

    @cached_property
    def first_reformatter(self) -> str | None:
        return next(filter(self.is_reformatter, self._edits), None)

    def changed(self, line: bytes, sign: int) -> str | None:
        """Return the commit that added the line, for a sign of 1, or removed it, for -1."""
        line, lines = line.removesuffix(b"\n"), self._lines
        return self._find(lambda edit: (lines(edit.new)[line] - lines(edit.old)[line]) * sign > 0)

    def produced(self, net: Edit) -> str:
        """Return the commit that gave the path its last content."""
        return self._find(lambda edit: edit.new == net.new) or self._find(bool) or self._tip

    def _find(self, fits: Callable[[Edit], bool]) -> str | None:
        """Return the likeliest commit whose edit fits. Reformatters count only if all are."""
        for commit in self._candidates:
            if fits(self._edits[commit]) and (
                not self.is_reformatter(commit) or all(map(self.is_reformatter, self._edits))
            ):
                return commit
        return None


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
    layout = [oid for oid in writers if history.is_reformatter(oid)]
    writers = [oid for oid in writers if not history.is_reformatter(oid)]
    if not any(writers) and _is_layout(split, fragment) and history.first_reformatter:
        fragment.only_layout = True
        writers = layout or [history.first_reformatter]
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


def _blame(repo: Repo, versions: list[_Version]) -> dict[PathBlob, Writers]:
    """Return who wrote each line of each version, as of its first appearance."""
    pairs = [(parent[1], version[1]) for _, version, parents in versions for parent in parents]
    diffs = iter(diff_blobs(repo, pairs))
    layouts = repo.shared(Layouts)
    found: dict[PathBlob, Writers] = {}
    for step, (path, new), parents in versions:
        views = []
        for parent in parents:
            earlier, hunks = found.get(parent, []), next(diffs)
            views.append(_carry(earlier, hunks, step.oid))
            takes_credit = any(any(earlier[hunk.start : hunk.end]) for hunk in hunks)
            if takes_credit and layouts.differ_only_in_layout(path, parent[1], new):
                sources = earlier_lines(path, *repo.objects.read_many([parent[1], new]))
                _give_back(views[-1], step.oid, earlier, sources)
        views = views or [[step.oid] * (repo.objects.read(new).count(b"\n") + 1)]
        found[path, new] = _combine(views, step.oid)
    return found


def _leading_to(wanted: set[PathBlob], versions: list[_Version]) -> list[_Version]:
    """Return those of `versions` that the `wanted` ones were made from, and these themselves."""
    needed, kept = set(wanted), []
    for step, version, parents in reversed(versions):
        if version in needed:
            needed.remove(version)
            needed.update(parents)
            kept.append((step, version, parents))
    return kept[::-1]


def _new_versions(repo: Repo, fork: Fork, paths: set[str]) -> Iterator[_Version]:
    """Yield each new version of `paths`."""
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
    others = map(repo.shared(_tree_finder), step.commit.parents[1:])
    return [edit.old, *(lookup(repo, tree, edit.path) for tree in others)]


def _tree_finder(repo: Repo) -> Callable[[str], str]:
    """Make a `tree_of` that remembers, as each file of a merge asks about the same parent."""
    return cache(repo.objects.tree_of)


def _follow_renames(
    repo: Repo, steps: Sequence[Step], paths: set[str]
) -> dict[tuple[str, str], str]:
    """Map each commit and new name to the former name, and add the former names to `paths`."""

    def may_rename(step: Step) -> bool:
        added = [edit for edit in step.edits if edit.old is None and edit.path in paths]
        fresh = any(edit.new not in _parent_entries(repo, step, edit) for edit in added)
        return fresh and any(edit.new is None for edit in step.edits)

    def renames_in(step: Step) -> list[tuple[str, str]]:
        return renames(repo, step.base, step.commit.tree)

    likely = list(filter(may_rename, steps))
    found = spread(renames_in, likely, len(likely) / _COMMITS_A_SECOND)
    known = dict(zip(likely, found, strict=True))
    moves = {}
    for step in filter(may_rename, reversed(steps)):
        for old, new in known[step] if step in known else renames_in(step):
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
