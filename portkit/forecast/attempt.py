"""Trying changes on one commit, as a port would that skipped each conflict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

from portkit.checks.commit_range import CommitRange
from portkit.checks.runner import built_in_checks, run_checks
from portkit.conflicts.auto_resolve import auto_resolve
from portkit.forecast.items import ForecastItem
from portkit.forecast.merge_cache import MergeCache
from portkit.forecast.model import Verdict
from portkit.forecast.variants import set_aside
from portkit.git.commits import NOBODY
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Change, Edit, Finding, Merge, Record, Resolution, ResolveMode, Result
from portkit.modules.installed_commits import installed_commits
from portkit.replay.doubled_blocks import doubling_warnings
from portkit.replay.duplicates import made_by
from portkit.replay.loop import OnConflict, Replayed, replay_changes, write_commits
from portkit.settings import Settings
from portkit.text import listed
from portkit.upstreams.opened import is_installed

_CHECKS = ("compile", "names", "hooks")
"""Those that run none of the code, and whose failure means that it would not work."""


class Checked(NamedTuple):
    """What checks found in each item, and what they could not look at."""

    findings: dict[ForecastItem, list[Finding]]
    gaps: dict[ForecastItem, list[Finding]]


class Attempt:
    """Items applied to one commit. The checks cost more, so they run only when first needed."""

    def __init__(
        self,
        repo: Repo,
        items: Sequence[ForecastItem],
        onto: str,
        settings: Settings,
        *,
        resolve: ResolveMode,
        explain: bool,
    ) -> None:
        self.items = items
        self.onto = onto
        self.conflicts: dict[ForecastItem, Merge] = {}
        self.resolved: dict[ForecastItem, list[Resolution]] = {}
        self._guesses: list[str] = []
        self._repo = repo
        self._renames = Renames(repo)
        self._settings = settings
        self._resolve = resolve
        # A waiver may match any part of a message.
        self._explain = explain or bool(settings.waivers)
        self._records: dict[ForecastItem, list[Record]] = {}
        self._steps: dict[ForecastItem, tuple[str, str]] = {}
        tree = repo.objects.tree_of(onto)
        self._variants = {
            item: Attempt(repo, series, onto, settings, resolve=resolve, explain=explain)
            for item, series in set_aside(items).items()
        }
        for item in items:
            if apart := self._variants.get(item):
                self._steps[item] = apart._steps[item]
                self.resolved[item] = apart.resolved.get(item, [])
                self.conflicts |= {it: merge for it, merge in apart.conflicts.items() if it is item}
                continue
            after = self._apply(item, tree)
            self._steps[item] = tree, after
            tree = tree if item in self.conflicts else after
        self.tree = tree
        """The tree with every item that applies."""

    def verdict(self, item: ForecastItem) -> Verdict:
        if item in self.conflicts:
            return "conflict"
        if item in self.findings:
            return "broken"
        if apart := self._variants.get(item):
            return apart.verdict(item)
        is_idle = (item.changes or item.taken) and not self._records[item]
        is_upstream = is_idle and not self._made_by(item) and not self._untried(item)
        return "upstream" if is_upstream else "clean"

    def _untried(self, item: ForecastItem) -> list[Finding]:
        """The gap that a module leaves if a part that matters, or all of it, is not installed."""
        if not (item.module and is_installed(self._repo, self.onto)):
            return []
        parts = installed_commits(self._repo, self._repo.objects.tree_of(self.onto), item.module)
        paths = parts.unreached or ([] if parts.commits or item.module.hooks else parts.aside)
        message = f"only upstream's repository can tell about {listed(paths, 3)}"
        return [Finding("", 0, message)] if paths else []

    def _made_by(self, item: ForecastItem) -> ForecastItem | None:
        """The earlier item that leaves this one nothing to do, unless upstream does."""
        if self._records[item] or self.resolved.get(item):
            return None
        earlier = list(takewhile(lambda other: other is not item, self._records))
        earlier = [other for other in earlier if self._records[other]]
        trees = [self._steps[other][1] for other in earlier]
        target = self._repo.objects.tree_of(self.onto)
        found = (made_by(self._repo, change, target, trees) for change in item.changes)
        return next((earlier[index] for index in found if index is not None), None)

    def is_trouble(self, item: ForecastItem) -> bool:
        return self.verdict(item) in ("conflict", "broken")

    def files(self, item: ForecastItem) -> list[str]:
        """The files in which the item conflicts or is broken."""
        if merge := self.conflicts.get(item):
            return [file.path for file in merge.files]
        return sorted({finding.path for finding in self.findings.get(item, ())})

    def edits(self, item: ForecastItem) -> list[Edit]:
        """The item's edits as applied, which follow upstream's renames."""
        return diff_trees(self._repo, *self._steps[item])

    def warnings(self) -> list[str]:
        """What a port would warn of in the items that apply."""
        warnings = list(self._guesses)
        for item, records in self._records.items():
            if maker := self._made_by(item):
                warnings.append(f"{item.name}: {maker.name} already makes this change")
            before = self._steps[item][0]
            for record in records:
                if record.change and record.tree:
                    warnings += doubling_warnings(self._repo, record.change, before, record.tree)
                    before = record.tree
        return warnings

    @property
    def findings(self) -> dict[ForecastItem, list[Finding]]:
        return self._checked.findings

    @property
    def gaps(self) -> dict[ForecastItem, list[Finding]]:
        """What the checks could not look at."""
        return self._checked.gaps

    @cached_property
    def interfaces(self) -> Checked:
        """What the `interfaces` check says. It costs seconds, so no verdict here depends on it."""
        is_built_in = "interfaces" in built_in_checks(self._settings)
        return self._check(["interfaces"]) if is_built_in else Checked({}, {})

    @cached_property
    def _checked(self) -> Checked:
        checked = self._check(_CHECKS)
        for item in self.items:
            if untried := self._untried(item):
                checked.gaps.setdefault(item, []).extend(untried)
        return checked

    def _check(self, names: Sequence[str]) -> Checked:
        checked = self._check_series(names)
        for item, apart in self._variants.items():
            for ours, theirs in zip(checked, apart._check_series(names), strict=True):
                ours.update({item: theirs[item]} if item in theirs else {})
        return checked

    def _check_series(self, names: Sequence[str]) -> Checked:
        result = Result(
            self.onto,
            self.onto,
            commits=[record for records in self._records.values() for record in records],
            modules=[item.module.path for item in self._records if item.module],
        )
        if not result.commits and not result.modules:
            return Checked({}, {})
        result.head = write_commits(self._repo, result, NOBODY, signoff=False)
        commit_range = CommitRange(
            self._repo, self.onto, result.head, explain=self._explain, linear=True
        )
        checks = run_checks(
            self._repo, result, self._settings, only=names, commit_range=commit_range
        )
        findings = [finding for check in checks for finding in check.findings]
        return Checked(self._by_item(findings), self._by_item(commit_range.gaps))

    def _by_item(self, findings: list[Finding]) -> dict[ForecastItem, list[Finding]]:
        found: dict[ForecastItem, list[Finding]] = {}
        for finding in findings:
            for item in self._at_fault(finding):
                found.setdefault(item, []).append(finding)
        return found

    @cached_property
    def own_conflicts(self) -> dict[ForecastItem, Merge]:
        """The conflicts that remain if only the conflicting files of earlier changes are skipped.

        A file that a skipped change adds is otherwise a conflict for all that edit it later.
        """
        if len(self.conflicts) < 2 or self._variants:
            return self.conflicts
        owners = [item for item in self.items for _ in item.changes]
        changes = [change for item in self.items for change in item.changes]
        found: dict[ForecastItem, Merge] = {}
        for turn in self._replay(changes, self._repo.objects.tree_of(self.onto), "keep-clean"):
            if not turn.merge.clean:
                found.setdefault(owners[turn.position], turn.merge)
        return found

    def _replay(self, changes: list[Change], tree: str, policy: OnConflict) -> Iterator[Replayed]:
        repo = self._repo
        merge = partial(repo.shared(MergeCache).merge, renames=self._renames)
        bases = {item.base for item in self.items}
        resolve = partial(
            auto_resolve,
            repo,
            settings=self._settings,
            resolve=self._resolve,
            onto=self.onto,
            base=bases.pop() if len(bases) == 1 else None,
        )
        return replay_changes(repo, changes, tree, policy, resolve=resolve, merge_one=merge)

    def _apply(self, item: ForecastItem, tree: str) -> str:
        """The tree after `item`, with markers in it if there is a conflict."""
        records = []
        module = item.module.name if item.module else None
        for turn in self._replay(item.changes, tree, "stop"):
            if not turn.merge.clean:
                self.conflicts[item] = turn.merge
                return turn.merge.tree
            self.resolved.setdefault(item, []).extend(turn.merge.resolved)
            self._guesses += [f"{item.name}: {text}" for text in turn.merge.warnings]
            change, tree = turn.change, turn.after
            if tree != turn.before:
                source = change.picked_from
                records.append(
                    Record(source, item.subject, module=module, change=change, tree=tree)
                )
        self._records[item] = records
        return tree

    def _at_fault(self, finding: Finding) -> list[ForecastItem]:
        """The items that a finding names, or else every item that could have caused it."""
        named = [
            item
            for item, records in self._records.items()
            if (item.module and item.module.name == finding.module)
            or any(record.ported == finding.commit for record in records)
        ]
        applied = [
            item
            for item, records in self._records.items()
            if records or (item.module and item.module.hooks)
        ]
        return (
            named
            or [item for item in applied if any(e.path == finding.path for e in self.edits(item))]
            or applied
        )
