"""What upstream did at a hunk: the commits behind its side, and where it moved the code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from portkit.conflicts.line_history import LineHistory
from portkit.conflicts.moved_code import (
    Destination,
    MovedCode,
    densest_line,
    distinctive_lines,
    lines_around,
)
from portkit.conflicts.open_hunks import OpenHunk, file_lines
from portkit.diff.align import Difference, counterpart, differences
from portkit.diff.three_way import Lines
from portkit.git.log import commits_touching, commits_touching_lines
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.model import Change, Conflict, ConflictFile, Result

# A wide context finds a lone edit's function, but may reach into one that went elsewhere.
_CONTEXTS = (6, 3)
_LEAST_MOVED_LINES = 3
_MOST_EDITS = 10
_MOST_COMMITS = 5
_MOST_SEARCHED = 50
_MOST_FOLLOWED_BY_GIT = 20
"""So many of a file's ranges are followed through merges and renames, at a process each."""


def stopped_change(repo: Repo, result: Result, conflict: Conflict) -> Change:
    """Return the change that conflicts, with the commit that it was made on if this clone has it.

    At a stop for the whole series, that is the series as one change.
    """
    change = result.commits[conflict.index].change or Change("", None)
    known = (result.base, change.parent) if conflict.at_once else (change.parent, result.base)
    parent = next((oid for oid in known if oid and find_commit(repo, oid)), None)
    if change.base and not conflict.at_once:
        return Change(change.message, None, change.base, change.tree, parent=parent)
    return Change(change.message, None, parent and repo.objects.tree_of(parent), parent=parent)


class _FileFacts:
    """What the hunks of one conflicted file have in common, worked out when first needed."""

    def __init__(self, repo: Repo, file: ConflictFile, onto: str) -> None:
        self._repo, self.file, self._onto = repo, file, onto
        self._asked = 0
        self._history: LineHistory | None = None
        self._losses: list[tuple[str, set[str]]] | None = None

    @cached_property
    def lines(self) -> Lines:
        """The file as upstream has it."""
        tree = self._repo.objects.tree_of(self._onto)
        return file_lines(self._repo, entry_at(self._repo, tree, self.file.path))

    @cached_property
    def earlier(self) -> list[Difference]:
        """The diff to `lines` from the target's side, which has earlier changes' edits."""
        return differences(file_lines(self._repo, self.file.ours), self.lines)

    @cached_property
    def counts(self) -> list[Counter[str]]:
        """How often the base, and the target's side, have each stripped line."""
        sides = self.file.base, self.file.ours
        return [Counter(map(str.strip, file_lines(self._repo, entry))) for entry in sides]

    def commits_touching(self, since: str, ranges: Sequence[tuple[int, int]]) -> list[str]:
        """Return upstream's commits that changed these of `lines`, newest first."""
        where = self._repo, self._onto, since, self.file.path
        self._asked += len(ranges)
        if self._asked <= _MOST_FOLLOWED_BY_GIT:
            return commits_touching_lines(*where, ranges)
        self._history = self._history or LineHistory(*where)
        return self._history.commits_touching(ranges)

    def losses(self, since: str) -> list[tuple[str, set[str]]]:
        """Return upstream's latest commits to the file, each with the stripped lines it cut."""
        if self._losses is None:
            repo, path = self._repo, self.file.path
            commits = commits_touching(repo, self._onto, [since], [path], _MOST_SEARCHED)
            self._losses = [(c, set.difference(*lines_around(repo, c, path))) for c in commits]
        return self._losses


class UpstreamEdits:
    """Answers for the hunks of one stop."""

    def __init__(self, repo: Repo, change: Change, conflict: Conflict, onto: str) -> None:
        self._repo, self._conflict, self._onto, self._since = repo, conflict, onto, change.parent
        self._moved = MovedCode(repo, change.base or conflict.onto_tree, conflict.onto_tree)
        self._last: _FileFacts | None = None

    def _facts(self, hunk: OpenHunk) -> _FileFacts:
        """Hunks come file by file, so only the last file's facts are kept."""
        if self._last is None or self._last.file != hunk.file:
            self._last = _FileFacts(self._repo, hunk.file, self._onto)
        return self._last

    def commits(self, hunk: OpenHunk) -> list[str]:
        """Return upstream's latest commits that changed the hunk's lines, or else its file."""
        repo = self._repo
        if self._since is None:
            return []
        facts = self._facts(hunk)
        if hunk.block is None or not (lines := facts.lines):
            return commits_touching(repo, self._onto, [self._since], [hunk.path], _MOST_COMMITS)
        base, ours, _ = hunk.sides.lines()
        ranges = []
        for edit in differences(base, ours):
            at = hunk.ours_at
            start, end = counterpart(facts.earlier, at + edit.new_start, at + edit.new_end)
            # Deleted lines are found through the two lines around them.
            margin = start == end
            ranges.append((min(max(start - margin, 0), len(lines) - 1), end + margin))
        if not ranges:
            return []
        ranges = [(start, min(end, len(lines))) for start, end in ranges]
        found = facts.commits_touching(self._since, ranges)
        plain = [oid for oid in found if len(repo.objects.commit(oid).parents) < 2]
        return (plain or found or self._removers(hunk, self._since))[:_MOST_COMMITS]

    def _removers(self, hunk: OpenHunk, since: str) -> list[str]:
        """Find a deletion by its text, as at a file's end it has no line after it to follow."""
        base, ours, _ = (set(map(str.strip, side)) for side in hunk.sides.lines())
        gone = base - ours - {""}
        return [commit for commit, lost in self._facts(hunk).losses(since) if gone & lost]

    def destination(self, hunk: OpenHunk, tree: str) -> Destination | None:
        """Return where, in `tree`, upstream put the code that the vendor edits at this hunk."""
        base, ours, theirs = hunk.sides.lines()
        if hunk.kind not in ("lines", "no-upstream-file"):
            return None
        kept = distinctive_lines(ours)
        for part in _edited_parts(base, theirs):
            gone = distinctive_lines(part) - kept
            # A definition's own first line is better evidence than any other.
            least = _LEAST_MOVED_LINES - any(line.startswith(("def ", "class ")) for line in gone)
            if len(gone) < max(least, len(distinctive_lines(part)) / 2):
                continue
            least = max(least, 2 * len(gone) // 3)
            before, after = self._facts(hunk).counts
            # A line that the file had twice says nothing of where this one went.
            nearby = {line for line in gone if before[line] == 1 and after[line]}
            if len(nearby) >= least:
                return self._locate(tree, hunk.path, nearby, hunk)
            # Only a candidate is worth the search through history.
            if self._moved.find(hunk.path, gone, least) and (
                found := self._moved.find(hunk.path, gone, least, self.commits(hunk))
            ):
                return self._locate(tree, found.path, gone, None)
        return None

    def _locate(
        self, tree: str, path: str, wanted: set[str], outside: OpenHunk | None
    ) -> Destination:
        lines = file_lines(self._repo, entry_at(self._repo, tree, path))
        if outside and (block := outside.block):
            lines[block.start : block.end] = [""] * (block.end - block.start)
        return Destination(path, densest_line(lines, wanted))


def _edited_parts(base: Lines, theirs: Lines) -> Iterator[Sequence[str]]:
    """Yield the base's lines around each of the vendor's edits."""
    for edit in differences(base, theirs)[:_MOST_EDITS]:
        for context in _CONTEXTS:
            yield base[max(edit.start - context, 0) : edit.end + context]
