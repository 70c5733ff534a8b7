"""Finding where along upstream's first parents a change goes bad, or was last good.

A verdict can flip many times: upstream reverts things. Bisection would find some flip, not the
first, so the search walks the line in order and tries each commit that could matter.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from portkit.forecast.attempt import Attempt
from portkit.forecast.dependencies import Dependencies
from portkit.forecast.items import ForecastItem
from portkit.git.commits import load_commits, read_edits
from portkit.git.firstparents import first_parents
from portkit.git.refs import find_commit, is_ancestor
from portkit.git.repo import Repo
from portkit.model import Edit, Progress
from portkit.text import short

Try = Callable[[Sequence[ForecastItem], str], Attempt]

_MOST_WITHOUT_A_BASE = 2000
_READ_AT_ONCE = 250


class _Stack(NamedTuple):
    """The changes to replay for one change's verdict. The rest would only slow each trial down."""

    near: tuple[ForecastItem, ...]
    """Those whose files it uses, and what they are stacked on: enough to tell a conflict."""
    whole: tuple[ForecastItem, ...]
    """All that are connected to it, any of which may supply a name that seems to be missing."""

    @classmethod
    def of(cls, units: Sequence[ForecastItem]) -> _Stack:
        return cls(tuple(units), tuple(units))


class Search:
    """Keeps what it learns, since refs usually share most of their history."""

    def __init__(self, repo: Repo, attempt: Try, progress: Progress) -> None:
        self._repo = repo
        self._attempt = attempt
        self._progress = progress
        self._watches: dict[ForecastItem, Dependencies] = {}
        self._lines: dict[tuple[str | None, str], list[str]] = {}
        self._edits: dict[str, list[Edit]] = {}
        self._attempts: dict[tuple[tuple[ForecastItem, ...], str], Attempt] = {}

    def first_bad(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt
    ) -> str | None:
        """Without a base to start from, the commit since which `unit` has been bad."""
        line = self._line_since_good(unit, units, seen)
        if not self._base(unit):
            found = self._walk_back(unit, units, seen, line)
            return None if found is None else line[found + 1]
        own = self._stack(unit, units, seen)
        if line[0] == self._parting(unit, seen.onto) and self._is_bad(unit, own, line[0]):
            return None
        for stack in (own, _Stack.of(units)):
            found = self._walk(unit, stack, line[1:], line[1:], partial(self._is_bad, unit, stack))
            if found is not None:
                return line[found + 1]
        return None

    def first_alike(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt, first: str
    ) -> str:
        """Where the trouble in `seen` begins: that of `first` may have been another."""
        stack = self._stack(unit, units, seen)
        files = set(seen.files(unit))

        def is_alike(commit: str) -> bool:
            attempt = self._try(stack.near if unit in seen.conflicts else stack.whole, commit)
            alike = (unit in attempt.conflicts) == (unit in seen.conflicts)
            return alike and not files.isdisjoint(attempt.files(unit))

        if not files or is_alike(first) or not is_alike(seen.onto):
            return first
        # Any commit that brought it will do here, so bisection serves.
        line = self._line(unit, seen.onto)
        return line[bisect_left(line, True, line.index(first) + 1, len(line) - 1, key=is_alike)]

    def why_no_first_bad(self, unit: ForecastItem, seen: Attempt) -> str:
        if (parting := self._parting(unit, seen.onto)) and parting != seen.onto:
            return (
                f"no first bad commit: it is already in trouble on {short(parting)}, "
                "where this ref parts from the change's base"
            )
        if self._base(unit):
            return "no first bad commit: this ref is no newer than the change's base"
        return "no first bad commit: no earlier good one was found, and its base is not known here"

    def last_good(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt
    ) -> str | None:
        """The newest commit before `seen.onto` on which `unit` is good, its base at the oldest."""
        line = self._line(unit, seen.onto)
        found = self._walk_back(unit, units, seen, line)
        return None if found is None else line[found]

    def blockers(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt
    ) -> list[ForecastItem]:
        """The conflicting changes without which `unit` is in trouble even on its own base."""
        # Only earlier changes affect a merge, but a later one may supply a name.
        end = units.index(unit) if unit in seen.conflicts else len(units)
        skipped = [other for other in units[:end] if other in seen.conflicts]
        requires = unit.module.requires if unit.module else ()
        required = [other for other in skipped if other.name in requires]
        if required or not skipped or not self._base(unit):
            return required
        near, whole = self._stack(unit, units, seen)
        # All the broken changes ask of the same two attempts, so the checks run only twice.
        tried = near if unit in seen.conflicts else tuple(units)
        rest = tuple(other for other in tried if other not in skipped)
        base = self._line_since_good(unit, units, seen)[0]

        def fails(stack: tuple[ForecastItem, ...]) -> bool:
            attempt = self._try(stack, base)
            return unit in attempt.conflicts if unit in seen.conflicts else attempt.is_trouble(unit)

        skipped = [other for other in skipped if other in whole]
        if not skipped or not base or not fails(rest) or fails(tuple(units)):
            return []
        return [other for other in skipped if self._uses(unit, other)] or skipped

    def _base(self, unit: ForecastItem) -> str | None:
        return find_commit(self._repo, unit.base) if unit.base else None

    def _line(self, unit: ForecastItem, onto: str) -> list[str]:
        """Oldest first: the last commit that the base holds ("" if none), then on to `onto`."""
        base = self._base(unit)
        if (base, onto) not in self._lines:
            most = None if base else _MOST_WITHOUT_A_BASE
            self._lines[base, onto] = first_parents(self._repo, onto, base, most)
        line = self._lines[base, onto]
        if not line:
            return [onto]
        parents = self._repo.objects.commit(line[0]).parents
        # The edge of a shallow clone names a parent that is not there.
        return [(find_commit(self._repo, parents[0]) if parents else None) or "", *line]

    def _parting(self, unit: ForecastItem, onto: str) -> str | None:
        """Where a ref that lacks the change's base leaves that base's history."""
        base = self._base(unit)
        if base is None or is_ancestor(self._repo, base, onto):
            return None
        return self._line(unit, onto)[0] or None

    def _line_since_good(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt
    ) -> list[str]:
        """A module that it builds on may have been refreshed, and fit nothing before that."""
        line = self._line(unit, seen.onto)
        if not (unit.module and self._base(unit)):
            return line
        stack = self._stack(unit, units, seen)
        bases = {self._line(other, seen.onto)[0] for other in stack.whole if self._base(other)}
        for index in range(len(line) - 2, 0, -1):
            if line[index] in bases and not self._is_bad(unit, stack, line[index]):
                return line[index:]
        return line

    def _watch(self, unit: ForecastItem) -> Dependencies:
        if unit not in self._watches:
            self._watches[unit] = Dependencies(self._repo, unit)
        return self._watches[unit]

    def _uses(self, unit: ForecastItem, other: ForecastItem) -> bool:
        return any(map(self._watch(unit).uses, self._watch(other).paths))

    def _stack(self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt) -> _Stack:
        for other in seen.units:
            if other is unit or other not in self._watches:
                self._watch(other).learn(seen)
        near: set[ForecastItem] = set()
        paths: set[str] = set()
        for other in reversed(units):
            watch = self._watch(other)
            if other is unit or not paths.isdisjoint(watch.paths) or self._uses(unit, other):
                near.add(other)
                paths |= watch.paths
        whole, waiting = set(near), list(near)
        while waiting:
            member = waiting.pop()
            found = [other for other in units if other not in whole and self._uses(member, other)]
            whole.update(found)
            waiting += found
        return _Stack(*(tuple(other for other in units if other in part) for part in (near, whole)))

    def _try(self, units: tuple[ForecastItem, ...], commit: str) -> Attempt:
        if (units, commit) not in self._attempts:
            attempt = self._attempts[units, commit] = self._attempt(units, commit)
            for unit in units:
                self._watch(unit).learn(attempt)
        return self._attempts[units, commit]

    def _is_bad(self, unit: ForecastItem, stack: _Stack, commit: str) -> bool:
        verdict = self._try(stack.near, commit).verdict(unit)
        if verdict == "broken":
            return self._try(stack.whole, commit).is_trouble(unit)
        return verdict == "conflict"

    def _walk_back(
        self, unit: ForecastItem, units: Sequence[ForecastItem], seen: Attempt, line: list[str]
    ) -> int | None:
        """The index in `line` of the newest good commit."""
        stack = self._stack(unit, units, seen)
        if not self._is_bad(unit, stack, seen.onto):
            stack = _Stack.of(units)
        older = [commit for commit in line[-2::-1] if commit]
        found = self._walk(
            unit, stack, older, line[:0:-1], lambda commit: not self._is_bad(unit, stack, commit)
        )
        return None if found is None else len(line) - 2 - found

    def _walk(
        self,
        unit: ForecastItem,
        stack: _Stack,
        commits: Sequence[str],
        crossed: Sequence[str],
        arrived: Callable[[str], bool],
    ) -> int | None:
        """The first of `commits` that has `arrived`. Getting to each crosses one's edits."""
        tried = -1
        for index, commit in enumerate(commits):
            self._progress(f"Searching upstream for {unit.subject[:40]}", index, len(commits))
            if index not in (0, len(commits) - 1) and not self._matters(
                unit, stack, self._edits_of(crossed, index)
            ):
                continue
            if arrived(commit):
                if index == tried + 1 or not arrived(commits[index - 1]):
                    return index
                # Something that was not watched did it, in the stretch that was passed over.
                return bisect_left(commits, True, tried + 1, index - 1, key=arrived)
            tried = index
        return None

    def _matters(self, unit: ForecastItem, stack: _Stack, edits: list[Edit]) -> bool:
        return any(
            self._watch(other).may_conflict(edit) for other in stack.near for edit in edits
        ) or any(map(self._watch(unit).may_break, edits))

    def _edits_of(self, commits: Sequence[str], index: int) -> list[Edit]:
        if commits[index] not in self._edits:
            batch = commits[index : index + _READ_AT_ONCE]
            edits = read_edits(self._repo, load_commits(self._repo, batch))
            self._edits.update(zip(batch, edits, strict=True))
        return self._edits[commits[index]]
