"""Finding where along upstream's first parents a change goes bad, or was last good.

A verdict can flip many times: upstream reverts things. Bisection would find some flip, not the
first, so the search walks the line in order and tries each commit that could matter.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from portkit.forecast.attempt import Attempt
from portkit.forecast.items import ForecastItem, only_paths
from portkit.forecast.relevant_commits import Dependencies
from portkit.git.commits import load_commits, read_edits
from portkit.git.graph import first_parents, is_ancestor
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.model import Edit, Progress
from portkit.text import short

Attempter = Callable[[Sequence[ForecastItem], str], Attempt]

_MOST_WITHOUT_A_BASE = 2000
_READ_AT_ONCE = 250


class _Needed(NamedTuple):
    """The changes to replay for one change's verdict. The rest would only slow each trial down."""

    own: tuple[ForecastItem, ...]
    """The change, and the earlier edits to its files: enough to tell a conflict."""
    near: tuple[ForecastItem, ...]
    """The change, and all edits to the files that it uses: enough to suspect that it is broken."""
    whole: tuple[ForecastItem, ...]
    """All that are connected to it, any of which may supply a name that seems to be missing."""
    watched: tuple[ForecastItem, ...]
    """Those whose files decide whether it conflicts."""

    @classmethod
    def of(cls, items: Sequence[ForecastItem]) -> _Needed:
        return cls(*[tuple(items)] * 4)


class FirstBadSearch:
    """Searches upstream's history, caching attempts since refs share most of their commits."""

    def __init__(self, repo: Repo, attempt: Attempter, progress: Progress) -> None:
        self._repo = repo
        self._attempt = attempt
        self._progress = progress
        self._is_ancestor = cache(partial(is_ancestor, repo))
        self._dependencies: dict[ForecastItem, Dependencies] = {}
        self._parts: dict[tuple[ForecastItem, frozenset[str]], ForecastItem] = {}
        self._lines: dict[tuple[str | None, str], list[str]] = {}
        self._edits: dict[str, list[Edit]] = {}
        self._attempts: dict[tuple[tuple[ForecastItem, ...], str], Attempt] = {}

    def first_bad(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt
    ) -> str | None:
        """The first commit on which `item` is bad; with no base, the start of its last bad run."""
        line = self._line_since_good(item, items, seen)
        if not self._base(item):
            found = self._walk_back(item, items, seen, line)
            return None if found is None else line[found + 1]
        own = self._needed(item, items, seen)
        if line[0] == self._fork_point(item, seen.onto) and self._is_bad(item, own, line[0]):
            return None
        for needed in (own, _Needed.of(items)):
            is_bad = partial(self._is_bad, item, needed)
            turns_bad = partial(self._turns_bad, item, needed)
            found = self._walk(item, needed, line[1:], line[1:], is_bad, turns_bad)
            if found is not None:
                return line[found + 1]
        return None

    def first_alike(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt, first: str
    ) -> str:
        """The commit, from `first` on, that brought the same kind of trouble as `seen` has."""
        needed = self._needed(item, items, seen)
        files = set(seen.files(item))

        def is_alike(commit: str) -> bool:
            attempt = self._try(needed.own, commit)
            if item in attempt.conflicts:
                return item in seen.conflicts and not files.isdisjoint(attempt.files(item))
            return item not in seen.conflicts and bool(
                files & self._broken_files(item, needed.near, commit)
            )

        if not files or is_alike(first) or not is_alike(seen.onto):
            return first
        # Any commit that brought it will do here, so bisection serves.
        line = self._line(item, seen.onto)
        return line[bisect_left(line, True, line.index(first) + 1, len(line) - 1, key=is_alike)]

    def first_misfit(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt
    ) -> str | None:
        """A commit that brought `item` an `interfaces` finding; trials are slow, so it bisects."""

        def misfits(commit: str) -> bool:
            return item in self._try(tuple(items), commit).interfaces.findings

        line = [commit for commit in self._line(item, seen.onto) if commit]
        if len(line) < 2 or misfits(line[0]):
            return None
        return line[bisect_left(line, True, 1, len(line) - 1, key=misfits)]

    def reaches_far(self, item: ForecastItem, seen: Attempt) -> bool:
        """Whether the change can break files besides its own, so that more commits need a trial."""
        dependencies = self._dependencies_of(item)
        dependencies.learn(seen)
        return dependencies.focus is None

    def why_no_first_bad(self, item: ForecastItem, seen: Attempt) -> str:
        if (fork_point := self._fork_point(item, seen.onto)) and fork_point != seen.onto:
            return (
                f"no first bad commit: it is already in trouble on {short(fork_point)}, "
                "where this ref parts from the change's base"
            )
        if self._base(item):
            return "no first bad commit: this ref is no newer than the change's base"
        return "no first bad commit: no earlier good one was found, and its base is not known here"

    def last_good(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt
    ) -> str | None:
        """The newest commit before `seen.onto` on which `item` is good, its base at the oldest."""
        line = self._line(item, seen.onto)
        found = self._walk_back(item, items, seen, line)
        return None if found is None else line[found]

    def _base(self, item: ForecastItem) -> str | None:
        return find_commit(self._repo, item.base) if item.base else None

    def _line(self, item: ForecastItem, onto: str) -> list[str]:
        """The first parents from the last that the base holds ("" if none) up to `onto`."""
        base = self._base(item)
        if (base, onto) not in self._lines:
            most = None if base else _MOST_WITHOUT_A_BASE
            self._lines[base, onto] = first_parents(self._repo, onto, base, most)
        line = self._lines[base, onto]
        if not line:
            return [onto]
        parents = self._repo.objects.commit(line[0]).parents
        # The edge of a shallow clone names a parent that is not there.
        return [(find_commit(self._repo, parents[0]) if parents else None) or "", *line]

    def _fork_point(self, item: ForecastItem, onto: str) -> str | None:
        """Where a ref that lacks the change's base leaves that base's history."""
        base = self._base(item)
        if base is None or self._is_ancestor(base, onto):
            return None
        return self._line(item, onto)[0] or None

    def _line_since_good(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt
    ) -> list[str]:
        """`_line`, cut at the newest good base of a refreshed module that `item` builds on."""
        line = self._line(item, seen.onto)
        if not (item.module and self._base(item)):
            return line
        needed = self._needed(item, items, seen)
        bases = {self._line(other, seen.onto)[0] for other in needed.whole if self._base(other)}
        for index in range(len(line) - 2, 0, -1):
            if line[index] in bases and not self._is_bad(item, needed, line[index]):
                return line[index:]
        return line

    def _dependencies_of(self, item: ForecastItem) -> Dependencies:
        if item not in self._dependencies:
            self._dependencies[item] = Dependencies(self._repo, item)
        return self._dependencies[item]

    def _uses(self, item: ForecastItem, other: ForecastItem) -> bool:
        return any(map(self._dependencies_of(item).uses, self._dependencies_of(other).paths))

    def _needed(self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt) -> _Needed:
        for other in seen.items:
            if other is item or other not in self._dependencies:
                self._dependencies_of(other).learn(seen)
        dependencies = self._dependencies_of(item)
        own = self._cut_down(item, items[: items.index(item) + 1], dependencies.touches)
        near = self._cut_down(item, items, dependencies.uses)
        whole, waiting = set(near), list(near)
        while waiting:
            member = waiting.pop()
            found = [other for other in items if other not in whole and self._uses(member, other)]
            whole.update(found)
            waiting += found
        return _Needed(
            tuple(own.values()),
            tuple(near.values()),
            tuple(other for other in items if other in whole),
            tuple(other for other, part in own.items() if part is other),
        )

    def _cut_down(
        self, item: ForecastItem, items: Sequence[ForecastItem], is_used: Callable[[str], bool]
    ) -> dict[ForecastItem, ForecastItem]:
        """The items that edit a file which `item` uses, each with the part of it that does."""
        parts = {}
        carried: set[str] = set()
        for other in reversed(items):
            dependencies = self._dependencies_of(other)
            paths = frozenset(p for p in dependencies.paths if p in carried or is_used(p))
            if other is item or not dependencies.are_separable(paths):
                parts[other] = other
                carried |= dependencies.paths
            elif paths:
                parts[other] = self._part(other, paths)
        return dict(reversed(parts.items()))

    def _part(self, item: ForecastItem, paths: frozenset[str]) -> ForecastItem:
        if (item, paths) not in self._parts:
            self._parts[item, paths] = only_paths(self._repo, item, paths)
        return self._parts[item, paths]

    def _try(self, items: tuple[ForecastItem, ...], commit: str) -> Attempt:
        if (items, commit) not in self._attempts:
            attempt = self._attempts[items, commit] = self._attempt(items, commit)
            for item in self._dependencies.keys() & items:
                self._dependencies[item].learn(attempt)
        return self._attempts[items, commit]

    def _is_bad(self, item: ForecastItem, needed: _Needed, commit: str) -> bool:
        return item in self._try(needed.own, commit).conflicts or all(
            self._broken_files(item, items, commit) for items in (needed.near, needed.whole)
        )

    def _turns_bad(self, item: ForecastItem, needed: _Needed, commit: str) -> bool:
        """`_is_bad` for a commit whose parent is good, so that fewer files need a look."""
        if item in self._try(needed.own, commit).conflicts:
            return True
        exposed = self._dependencies_of(item).exposed_by(self._edits[commit])
        if exposed is not None and not exposed:
            return False
        is_suspect = self._try(needed.near, commit).broken_files(item, exposed)
        return bool(is_suspect and self._broken_files(item, needed.whole, commit))

    def _broken_files(
        self, item: ForecastItem, items: tuple[ForecastItem, ...], commit: str
    ) -> set[str]:
        return self._try(items, commit).broken_files(item, self._dependencies_of(item).focus)

    def _walk_back(
        self, item: ForecastItem, items: Sequence[ForecastItem], seen: Attempt, line: list[str]
    ) -> int | None:
        """The index in `line` of the newest good commit."""
        needed = self._needed(item, items, seen)
        if not self._is_bad(item, needed, seen.onto):
            needed = _Needed.of(items)
        older = [commit for commit in line[-2::-1] if commit]
        found = self._walk(
            item, needed, older, line[:0:-1], lambda commit: not self._is_bad(item, needed, commit)
        )
        return None if found is None else len(line) - 2 - found

    def _walk(
        self,
        item: ForecastItem,
        needed: _Needed,
        commits: Sequence[str],
        crossed: Sequence[str],
        is_wanted: Callable[[str], bool],
        seems_wanted: Callable[[str], bool] | None = None,
    ) -> int | None:
        """The index of the first wanted commit, or None.

        Reaching `commits[n]` crosses the edits of `crossed[n]`. It is tried only if those matter.
        `seems_wanted` is a quicker test, which may miss what an earlier commit brought.
        """
        ruled_out = -1
        for index, commit in enumerate(commits):
            self._progress(f"Searching upstream for {item.subject[:40]}", index, len(commits))
            is_end = index in (0, len(commits) - 1)
            if not is_end and not self._matters(item, needed, self._edits_of(crossed, index)):
                continue
            test = is_wanted if is_end else seems_wanted or is_wanted
            if test(commit):
                if index == ruled_out + 1 or not is_wanted(commits[index - 1]):
                    return index
                # Something that was not watched did it, in the stretch that was passed over.
                return bisect_left(commits, True, ruled_out + 1, index - 1, key=is_wanted)
            if test is is_wanted:
                ruled_out = index
        return None

    def _matters(self, item: ForecastItem, needed: _Needed, edits: list[Edit]) -> bool:
        return any(
            self._dependencies_of(other).may_conflict(edit)
            for other in needed.watched
            for edit in edits
        ) or any(map(self._dependencies_of(item).may_break, edits))

    def _edits_of(self, commits: Sequence[str], index: int) -> list[Edit]:
        if commits[index] not in self._edits:
            batch = commits[index : index + _READ_AT_ONCE]
            edits = read_edits(self._repo, load_commits(self._repo, batch))
            self._edits.update(zip(batch, edits, strict=True))
        return self._edits[commits[index]]
