"""Trying every change on upstream refs, without stopping at a conflict or moving a ref."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from portkit.conflicts.excerpts import conflict_sides
from portkit.conflicts.open_hunks import hunk_ids
from portkit.forecast.attempt import Attempt
from portkit.forecast.first_bad_commit import FirstBadSearch
from portkit.forecast.items import ForecastItem, items_of
from portkit.forecast.job_size import job_size
from portkit.forecast.model import Cell, Forecast, Ref
from portkit.git.graph import is_ancestor, latest_commit
from portkit.git.refs import find_commit, resolve_commit
from portkit.git.repo import Repo
from portkit.history.port_plan import pull_request_notes
from portkit.history.taken_back import find_revert_since
from portkit.model import Finding, Progress, ResolveMode, Result, no_progress
from portkit.parallel import Spread, spread
from portkit.replay.loop import change_edits
from portkit.settings import Settings
from portkit.text import listed, plural, short
from portkit.upstreams.opened import is_installed, opened_at

Planner = Callable[[str], Result]
"""Gives the plan that a port onto the named commit would follow."""


class Shard(NamedTuple):
    """Every `every`th change, from number `first`, which counts from 1."""

    first: int = 1
    every: int = 1


_WHOLE = Shard()
_SECONDS_A_STOP = 0.005
"""What each adds to the cost of sizing a move."""
_SECONDS_A_SEARCH = 0.01
"""The least that one takes."""


class _PlanAttempt(NamedTuple):
    plan: Result
    attempt: Attempt


class _Search(NamedTuple):
    """A cell in trouble, with what it takes to try its change on older commits."""

    cell: Cell
    item: ForecastItem
    items: list[ForecastItem]
    attempt: Attempt


class Forecaster:
    """Tries a planner's changes on upstream refs."""

    def __init__(
        self,
        repo: Repo,
        planner: Planner,
        settings: Settings,
        progress: Progress = no_progress,
        *,
        resolve: ResolveMode = False,
    ) -> None:
        self._repo = repo
        self._planner = planner
        self._settings = settings
        self._progress = progress
        self._resolve = resolve
        self._enforced = "interfaces" in settings.enforce
        self._search = FirstBadSearch(repo, partial(self._attempt, explain=False), progress)
        self._items: dict[object, ForecastItem] = {}
        self._plan_attempts: dict[str, _PlanAttempt] = {}

    def forecast(
        self, names: Sequence[str], *, search: bool = True, shard: Shard = _WHOLE
    ) -> Forecast:
        refs = [Ref(n, resolve_commit(self._repo, n, "--onto")) for n in dict.fromkeys(names)]
        by_commit: dict[str, _PlanAttempt] = {}
        for done, ref in enumerate(refs):
            self._progress("Forecasting", done, len(refs))
            by_commit[ref.onto] = self._plan_attempt(ref.onto, ref.name)
        rows: dict[str, ForecastItem] = {}
        for planned in sorted(by_commit.values(), key=lambda planned: -len(planned.attempt.items)):
            rows |= {item.name: item for item in planned.attempt.items if item.name not in rows}
        tried = list(by_commit.values())
        seconds = _SECONDS_A_STOP * sum(len(planned.attempt.conflicts) for planned in tried)
        with closing(Spread(lambda it: job_size(self._repo, *it), tried, seconds)) as sizing:
            cells = [
                replace(cell, position=position)
                for position, row in list(enumerate(rows.values()))[shard.first - 1 :: shard.every]
                for planned in tried
                if (cell := self._cell(row, planned, search))
            ]
            if search:
                self._add_first_bad(cells, by_commit)
            warnings = [text for ref in refs for text in _warnings(by_commit[ref.onto], ref.name)]
            sizes = sizing.results()
        return Forecast(cells, refs, warnings=list(dict.fromkeys(warnings)), sizes=sizes)

    def pin(self, refs: Sequence[Ref]) -> str | None:
        """The newest first-parent commit of `refs` on which no change is in trouble."""
        pins = [pin for ref in refs if (pin := self._newest_good(ref.onto))]
        return latest_commit(self._repo, pins) if pins else None

    def unchecked_at(self, pin: str | None) -> list[str]:
        """Warn of what the checks could not look at on a commit that `pin` gave."""
        gaps = self._plan_attempt(pin, pin).attempt.gaps.values() if pin else ()
        said = dict.fromkeys(gap.message for group in gaps for gap in group)
        return [f"the pin was not checked in full: {listed(list(said), 3)}"] if said else []

    def _newest_good(self, commit: str | None) -> str | None:
        while commit:
            planned = self._plan_attempt(commit, commit)
            attempt = planned.attempt
            # No commit is good until this one change is, so it alone is followed back.
            witness = next(iter(attempt.conflicts), None) or next(iter(attempt.findings), None)
            if witness:
                commit = self._search.last_good(witness, self._replayable(planned), attempt)
            elif self._enforced and (witness := next(iter(attempt.interfaces.findings), None)):
                first = self._search.first_misfit(witness, self._replayable(planned), attempt)
                commit = first and self._repo.objects.commit(first).parents[0]
            else:
                return commit
        return None

    def _attempt(
        self, items: Sequence[ForecastItem], onto: str, *, explain: bool = True
    ) -> Attempt:
        return Attempt(
            self._repo, items, onto, self._settings, resolve=self._resolve, explain=explain
        )

    def _plan_attempt(self, onto: str, name: str) -> _PlanAttempt:
        if onto not in self._plan_attempts:
            plan = self._planner(name)
            items = items_of(plan)
            if not is_installed(self._repo, onto):  # There, a change has other paths.
                items = [self._items.setdefault(item.key, item) for item in items]
            self._plan_attempts[onto] = _PlanAttempt(plan, self._attempt(items, onto))
        return self._plan_attempts[onto]

    def _replayable(self, planned: _PlanAttempt) -> list[ForecastItem]:
        """The changes to try on older commits, including those that the target has taken."""
        items = planned.attempt.items
        bases = [item.base or planned.plan.base for item in items if item.taken]
        earlier = {
            item.name: item
            for base in dict.fromkeys(bases)
            if base and find_commit(self._repo, base)
            for item in self._plan_attempt(base, base).attempt.items
        }
        return [earlier.get(item.name, item) if item.taken else item for item in items]

    def _cell(self, row: ForecastItem, planned: _PlanAttempt, search: bool) -> Cell | None:
        attempt = planned.attempt
        item = next((item for item in attempt.items if item.name == row.name), None)
        if item is None:
            # A plan does not list the commits that are in its target's history.
            source = row.changes[0].picked_from if row.changes else None
            merged = source == row.name and is_ancestor(self._repo, row.name, attempt.onto)
            return self._merged_cell(row, attempt.onto) if merged else None
        cell = Cell(item.name, attempt.onto, attempt.verdict(item), subject=item.subject)
        cell.files = attempt.files(item)
        cell.resolved = [replace(each, diff="") for each in attempt.resolved.get(item, ())]
        if stops := attempt.conflicts.get(item):
            cell.hunks = sum(len(hunk_ids(self._repo, merge)) for merge in stops)
            cell.messages = attempt.remarks(item)
            cell.sides = conflict_sides(self._repo, [f for merge in stops for f in merge.files])
            cell.findings = _unattributed(attempt.findings_beside_conflicts(item))
        elif findings := attempt.findings.get(item):
            cell.findings = _unattributed(findings)
        elif cell.verdict == "clean":
            cell.unchecked = list(dict.fromkeys(gap.message for gap in attempt.gaps.get(item, ())))
        if cell.is_trouble:
            requires = item.module.requires if item.module else ()
            cell.blocked_by = [other.name for other in attempt.conflicts if other.name in requires]
        if cell.verdict not in ("conflict", "upstream"):
            search = search and self._has_history(attempt.onto)
            self._add_interfaces(cell, item, planned, search)
        return cell

    def _has_history(self, onto: str) -> bool:
        """Whether there are commits to search, which a wheel or a folder lacks."""
        opened = opened_at(self._repo, onto)
        return not (opened and opened.members)

    def _add_first_bad(self, cells: list[Cell], by_commit: dict[str, _PlanAttempt]) -> None:
        """Search for what brought each conflict or break. One change's searches share trials."""
        wanted: dict[str, list[_Search]] = defaultdict(list)
        for cell in filter(lambda cell: cell.is_trouble and self._has_history(cell.onto), cells):
            planned = by_commit[cell.onto]
            attempt = planned.attempt
            item = next((item for item in attempt.items if item.name == cell.change), None)
            if item and attempt.verdict(item) in ("conflict", "broken"):
                wanted[item.name].append(_Search(cell, item, self._replayable(planned), attempt))
        # The cores end closer together if the long searches start first.
        rows = sorted(
            wanted.values(),
            key=lambda row: not self._search.reaches_far(row[0].item, row[0].attempt),
        )
        found = spread(lambda row: [*map(self._trace, row)], rows, _SECONDS_A_SEARCH * len(rows))
        for search, (first, messages) in zip(chain(*rows), chain(*found), strict=True):
            search.cell.messages += messages
            if first:
                search.cell.first_bad = first
                search.cell.first_bad_subject = self._repo.objects.commit(first).subject

    def _trace(self, search: _Search) -> tuple[str | None, list[str]]:
        """The first bad commit, and what else there is to say of it."""
        _, item, items, attempt = search
        if not (first := self._search.first_bad(item, items, attempt)):
            return None, [self._search.why_no_first_bad(item, attempt)]
        if (alike := self._search.first_alike(item, items, attempt, first)) == first:
            return first, []
        began = f"{short(alike)} {self._repo.objects.commit(alike).subject}"
        return first, [f"the first bad commit brought other trouble; this began with {began}"]

    def _add_interfaces(
        self, cell: Cell, item: ForecastItem, planned: _PlanAttempt, search: bool
    ) -> None:
        """Add what the `interfaces` check says, which changes the verdict only if enforced."""
        attempt = planned.attempt
        findings, gaps = (found.get(item, []) for found in attempt.interfaces)
        cell.findings += _unattributed(findings)
        if cell.is_trouble:
            return
        cell.unchecked += dict.fromkeys(gap.message for gap in gaps)
        if self._enforced and findings:
            cell.verdict = "broken"
            cell.files = sorted({finding.path for finding in findings})
            items = self._replayable(planned) if search else []
            if search and (first := self._search.first_misfit(item, items, attempt)):
                cell.first_bad = first
                cell.first_bad_subject = self._repo.objects.commit(first).subject
            elif search:
                cell.messages.append(self._search.why_no_first_bad(item, attempt))

    def _merged_cell(self, row: ForecastItem, onto: str) -> Cell:
        """The cell of a commit in the history of `onto`, which a port would not replay."""
        cell = Cell(row.name, onto, "upstream", subject=row.subject)
        edits = change_edits(self._repo, row.changes[0])
        if revert := find_revert_since(self._repo, edits, row.name, onto):
            cell.verdict = "conflict"
            cell.files = [edit.path for edit in edits if edit.path in revert.paths]
            cell.first_bad, cell.first_bad_subject = revert.oid, revert.commit.subject
            cell.messages = ["upstream merged it, then took it back; port it again with --pick"]
        return cell


def _unattributed(findings: list[Finding]) -> list[Finding]:
    """The findings without their commits, which are throwaways."""
    return [replace(finding, commit=None, module=None) for finding in findings]


def _warnings(planned: _PlanAttempt, name: str) -> list[str]:
    plan = planned.plan
    warnings = plan.warnings + pull_request_notes(plan) + planned.attempt.warnings()
    tried = {item.name for item in planned.attempt.items}
    if plan.left_behind:
        warnings.append(
            f"{plural(len(plan.left_behind), 'file')} may differ from what the commits add up to; "
            "--consolidate forecasts those changes too"
        )
    warnings += [
        f"{record.module} was not tried on {name}: {record.reason}"
        for record in plan.commits
        if record.kind == "excluded" and record.module and record.module not in tried
    ]
    return warnings
