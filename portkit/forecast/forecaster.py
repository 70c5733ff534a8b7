"""Answering "what breaks if we move?" without stopping at a conflict or touching a ref."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from portkit.conflicts.excerpts import conflict_sides
from portkit.forecast.attempt import Attempt
from portkit.forecast.first_bad_commit import Search
from portkit.forecast.items import ForecastItem, items_of
from portkit.forecast.model import Cell, Forecast, Ref
from portkit.git.firstparents import newest
from portkit.git.refs import find_commit, is_ancestor, resolve_commit
from portkit.git.repo import Repo
from portkit.model import Merge, Progress, Result, no_progress
from portkit.settings import Settings
from portkit.text import plural, short

Planner = Callable[[str], Result]
"""Gives the plan that a port onto the named commit would follow."""


class Shard(NamedTuple):
    """Every `every`th change, from number `first`, which counts from 1."""

    first: int = 1
    every: int = 1


_WHOLE = Shard()
_ONLY_BLOCKED = "it conflicts only because an earlier change was skipped"


class _Trial(NamedTuple):
    plan: Result
    attempt: Attempt


class Forecaster:
    def __init__(
        self,
        repo: Repo,
        planner: Planner,
        settings: Settings,
        progress: Progress = no_progress,
        *,
        resolve: bool = False,
    ) -> None:
        self._repo = repo
        self._planner = planner
        self._settings = settings
        self._progress = progress
        self._resolve = resolve
        self._search = Search(repo, partial(self._attempt, explain=False), progress)
        self._units: dict[object, ForecastItem] = {}
        self._trials: dict[str, _Trial] = {}

    def forecast(
        self, names: Sequence[str], *, search: bool = True, shard: Shard = _WHOLE
    ) -> Forecast:
        refs = [Ref(n, resolve_commit(self._repo, n, "--onto")) for n in dict.fromkeys(names)]
        trials: dict[str, _Trial] = {}
        for done, ref in enumerate(refs):
            self._progress("Forecasting", done, len(refs))
            trials[ref.onto] = self._trial(ref.onto, ref.name)
        rows: dict[str, ForecastItem] = {}
        for trial in sorted(trials.values(), key=lambda trial: -len(trial.attempt.units)):
            rows |= {unit.name: unit for unit in trial.attempt.units if unit.name not in rows}
        cells = [
            replace(cell, position=position)
            for position, row in list(enumerate(rows.values()))[shard.first - 1 :: shard.every]
            for trial in trials.values()
            if (cell := self._cell(row, trial, search))
        ]
        warnings = [text for ref in refs for text in _warnings(trials[ref.onto], ref.name)]
        return Forecast(cells, refs, warnings=list(dict.fromkeys(warnings)))

    def pin(self, refs: Sequence[Ref]) -> str | None:
        """The newest first-parent commit of `refs` on which no change is in trouble."""
        pins = [pin for ref in refs if (pin := self._newest_good(ref.onto))]
        return newest(self._repo, pins) if pins else None

    def _newest_good(self, commit: str | None) -> str | None:
        while commit:
            trial = self._trial(commit, commit)
            attempt = trial.attempt
            # No commit is good until this one change is, so it alone is followed back.
            witness = next(iter(attempt.conflicts), None) or next(iter(attempt.findings), None)
            if witness is None:
                return commit
            commit = self._search.last_good(witness, self._replayable(trial), attempt)
        return None

    def _attempt(
        self, units: Sequence[ForecastItem], onto: str, *, explain: bool = True
    ) -> Attempt:
        return Attempt(
            self._repo, units, onto, self._settings, resolve=self._resolve, explain=explain
        )

    def _trial(self, onto: str, name: str) -> _Trial:
        if onto not in self._trials:
            plan = self._planner(name)
            units = [self._units.setdefault(unit.key, unit) for unit in items_of(plan)]
            self._trials[onto] = _Trial(plan, self._attempt(units, onto))
        return self._trials[onto]

    def _replayable(self, trial: _Trial) -> list[ForecastItem]:
        """The trial's changes, for older commits, which may lack what its target has taken."""
        units = trial.attempt.units
        bases = [unit.base or trial.plan.base for unit in units if unit.taken]
        earlier = {
            unit.name: unit
            for base in dict.fromkeys(bases)
            if base and find_commit(self._repo, base)
            for unit in self._trial(base, base).attempt.units
        }
        return [earlier.get(unit.name, unit) if unit.taken else unit for unit in units]

    def _cell(self, row: ForecastItem, trial: _Trial, search: bool) -> Cell | None:
        attempt = trial.attempt
        unit = next((unit for unit in attempt.units if unit.name == row.name), None)
        if unit is None:
            # A plan does not list the commits that are in its target's history.
            source = row.changes[0].picked_from if row.changes else None
            merged = source == row.name and is_ancestor(self._repo, row.name, attempt.onto)
            return Cell(row.name, attempt.onto, "upstream", subject=row.subject) if merged else None
        cell = Cell(unit.name, attempt.onto, attempt.verdict(unit), subject=unit.subject)
        cell.files = attempt.files(unit)
        cell.resolved = [replace(item, diff="") for item in attempt.resolved.get(unit, ())]
        if unit in attempt.conflicts:
            merge = attempt.own_conflicts.get(unit) or Merge("", messages=[_ONLY_BLOCKED])
            cell.files = [file.path for file in merge.files]
            cell.messages = merge.remarks
            cell.sides = conflict_sides(self._repo, merge.files)
        elif findings := attempt.findings.get(unit):
            # The commit that the checks name is a throwaway.
            cell.findings = [replace(finding, commit=None, module=None) for finding in findings]
        elif cell.verdict == "clean":
            cell.unchecked = list(dict.fromkeys(gap.message for gap in attempt.gaps.get(unit, ())))
        if cell.is_trouble:
            units = self._replayable(trial) if search else attempt.units
            cell.blocked_by = [other.name for other in self._search.blockers(unit, units, attempt)]
            if search and (first := self._search.first_bad(unit, units, attempt)):
                cell.first_bad = first
                cell.first_bad_subject = self._repo.objects.commit(first).subject
                if (alike := self._search.first_alike(unit, units, attempt, first)) != first:
                    cell.messages.append(
                        "the first bad commit brought other trouble; this began with "
                        f"{short(alike)} {self._repo.objects.commit(alike).subject}"
                    )
            elif search:
                cell.messages.append(self._search.why_no_first_bad(unit, attempt))
        return cell


def _warnings(trial: _Trial, name: str) -> list[str]:
    plan = trial.plan
    warnings = list(plan.warnings)
    tried = {unit.name for unit in trial.attempt.units}
    if plan.left_behind:
        warnings.append(
            f"{plural(len(plan.left_behind), 'file')} changed only inside merge commits; "
            "--consolidate forecasts those changes too"
        )
    warnings += [
        f"{record.module} was not tried on {name}: {record.reason}"
        for record in plan.commits
        if record.kind == "excluded" and record.module and record.module not in tried
    ]
    return warnings
