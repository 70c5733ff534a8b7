"""Trying changes on one commit, as a port would that guessed at each conflict and went on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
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
from portkit.git.commits import NOBODY, write_commit
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Edit, Finding, Merge, Record, Resolution, ResolveMode, Result
from portkit.modules.installed_commits import installed_commits
from portkit.port.at_once.draft import draft_changes
from portkit.python.parse import is_python
from portkit.replay.doubled_blocks import doubling_warnings
from portkit.replay.duplicates import made_by
from portkit.replay.loop import Resolve, write_commits
from portkit.settings import Settings
from portkit.text import listed
from portkit.upstreams.opened import is_installed

_CHECKS = ("compile", "names", "hooks")
"""Those that run none of the code, and whose failure means that it would not work."""
_MOST_GUESSED_FILES = 20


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
        self.conflicts: dict[ForecastItem, list[Merge]] = {}
        """An item's stops: one for each of its changes that conflicts."""
        self.resolved: dict[ForecastItem, list[Resolution]] = {}
        self._guesses: list[str] = []
        self._repo = repo
        self._renames = Renames(repo)
        self._settings = settings
        bases = {item.base for item in items}
        self.resolve: Resolve = partial(
            auto_resolve,
            repo,
            settings=settings,
            resolve=resolve,
            onto=onto,
            base=bases.pop() if len(bases) == 1 else None,
        )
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
                self.conflicts |= {it: stops for it, stops in apart.conflicts.items() if it is item}
                continue
            after = self._apply(item, tree)
            self._steps[item] = tree, after
            tree = after
        self.tree = tree
        """The tree with every item, and a guess wherever one conflicts."""

    @property
    def series(self) -> list[Attempt]:
        """This attempt, and one for each variant that had to be tried apart."""
        return [self, *self._variants.values()]

    @property
    def applied(self) -> list[ForecastItem]:
        """The items that `tree` holds."""
        return list(self._records)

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
        if self._records[item] or self.resolved.get(item) or item in self.conflicts:
            return None
        earlier = list(takewhile(lambda other: other is not item, self._records))
        earlier = [other for other in earlier if self._records[other]]
        trees = [self._steps[other][1] for other in earlier]
        target = self._repo.objects.tree_of(self.onto)
        found = (made_by(self._repo, change, target, trees) for change in item.changes)
        return next((earlier[index] for index in found if index is not None), None)

    def files(self, item: ForecastItem) -> list[str]:
        """The files in which the item conflicts or is broken."""
        if stops := self.conflicts.get(item):
            return list(dict.fromkeys(file.path for merge in stops for file in merge.files))
        return sorted({finding.path for finding in self.findings.get(item, ())})

    def remarks(self, item: ForecastItem) -> list[str]:
        """What git or a rule says of the item's conflicts."""
        return list(dict.fromkeys(text for merge in self.conflicts[item] for text in merge.remarks))

    def findings_beside_conflicts(self, item: ForecastItem) -> list[Finding]:
        """A conflicting item's findings in its own files, less those that hold a guess."""
        paths = {edit.path for edit in self.edits(item)} - self._guessed_paths
        return [finding for finding in self.findings.get(item, ()) if finding.path in paths]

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
                if record.change and record.tree and item not in self.conflicts:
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
        if "interfaces" not in built_in_checks(self._settings):
            return Checked({}, {})
        if not self._is_too_unsettled:
            return self._check(["interfaces"])
        why = f"over {_MOST_GUESSED_FILES} Python files conflict, so only the port can check them"
        unread = [item for item in self.items if any(is_python(e.path) for e in self.edits(item))]
        return Checked({}, {item: [Finding("", 0, f"interfaces: {why}")] for item in unread})

    @cached_property
    def _guessed_paths(self) -> set[str]:
        return {path for item in self.conflicts for path in self.files(item)}

    @property
    def _is_too_unsettled(self) -> bool:
        """Whether so much Python is guesswork that `interfaces` would mostly judge the guesses."""
        guessed = sum(map(is_python, self._guessed_paths))
        return guessed > _MOST_GUESSED_FILES and "interfaces" not in self._settings.enforce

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

    def broken_files(self, item: ForecastItem, focus: set[str] | None) -> set[str]:
        """The files that the item breaks, by a quicker look than `findings` takes.

        Earlier items count as upstream, and later ones as one commit, so that no time goes into
        finding whose their faults are. Given a `focus`, only those files are checked.
        """
        if item in self._variants or (item.module and item.module.hooks):
            return {finding.path for finding in self.findings.get(item, ())}
        own = [replace(record) for record in self._records[item]]
        if not own:
            return set()
        before = write_commit(self._repo, self._steps[item][0], [self.onto])

        def broken(*later: Record) -> set[str]:
            result = Result(before, before, commits=[*own, *later])
            findings, _ = self._run_checks(result, _CHECKS, focus)
            commits = {record.ported for record in own}
            return {finding.path for finding in findings if finding.commit in commits}

        # Later items can only mend what this one breaks.
        if (paths := broken()) and self.tree != own[-1].tree:
            return broken(replace(own[-1], tree=self.tree))
        return paths

    def _check_series(self, names: Sequence[str]) -> Checked:
        result = Result(
            self.onto,
            self.onto,
            commits=[record for records in self._records.values() for record in records],
            modules=[item.module.path for item in self._records if item.module],
        )
        if not result.commits and not result.modules:
            return Checked({}, {})
        return Checked(*map(self._by_item, self._run_checks(result, names)))

    def _run_checks(
        self, result: Result, names: Sequence[str], focus: set[str] | None = None
    ) -> tuple[list[Finding], list[Finding]]:
        """The findings and the gaps."""
        repo = self._repo
        result.head = write_commits(repo, result, NOBODY, signoff=False)
        commits = CommitRange(repo, result.onto, result.head, explain=self._explain, linear=True)
        commits.focus = focus
        checks = run_checks(repo, result, self._settings, only=names, commit_range=commits)
        return [finding for check in checks for finding in check.findings], commits.gaps

    def _by_item(self, findings: list[Finding]) -> dict[ForecastItem, list[Finding]]:
        found: dict[ForecastItem, list[Finding]] = {}
        for finding in findings:
            for item in self._at_fault(finding):
                found.setdefault(item, []).append(finding)
        return found

    def _apply(self, item: ForecastItem, tree: str) -> str:
        """The tree after `item`. Carrying all of it forward keeps its trouble from later items."""
        repo, records = self._repo, []
        module = item.module.name if item.module else None
        merge = partial(repo.shared(MergeCache).merge, renames=self._renames)
        steps = draft_changes(
            repo, item.changes, tree, resolve=self.resolve, revive=False, merge_one=merge
        )
        for change, step in zip(item.changes, steps, strict=True):
            if step.conflict:
                self.conflicts.setdefault(item, []).append(step.conflict)
            self.resolved.setdefault(item, []).extend(step.merge.resolved)
            self._guesses += [f"{item.name}: {text}" for text in step.merge.warnings]
            tree = step.after
            if tree != step.before:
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
