"""Comparing a branch with a folder, to see which modules no longer make its commits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Literal

from portkit.errors import PortkitError
from portkit.git.graph import walk
from portkit.git.log import reflog
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.history.upstream_refs import Upstream
from portkit.model import Change, Commit
from portkit.modules.applied_branch import (
    applied_commits,
    branch_line,
    is_current,
    moved_below,
    sits_on_its_base,
)
from portkit.modules.drafts import ONLY_OWN_FILES, Draft, changes_only_own_files, reproduces
from portkit.modules.folder import Update, taken_names
from portkit.modules.former_names import under_present_names
from portkit.modules.plan import inapplicable
from portkit.modules.refresh.assign_commits import CommitGrouper
from portkit.modules.refresh.assigned_series import AssignedCommit, rebased
from portkit.modules.refresh.held_commits import HeldCommits
from portkit.modules.refresh.read_branch import BranchCommit, read_branch
from portkit.modules.refresh.rules import split_rules_commit
from portkit.modules.stamps import read_stamps
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import BUNDLED, folder_label, is_same_folder, module_of, source_of
from portkit.replay.recipes import apply_recipe
from portkit.text import short
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog, Selection, with_requirements

State = Literal["unchanged", "updated", "new", "ahead", "dropped", "moved", "joined"]


@dataclass
class RefreshOptions:
    """Which branch to read, and how to treat what differs."""

    branch: str
    onto: str | None = None
    """Upstream, for a branch that does not say where it starts."""
    into: str | None = None
    tags: Sequence[str] = ()
    flatten: bool = False
    force: bool = False
    absorb: bool = False
    upstream: Sequence[str] = ()
    """Refs or globs that hold only upstream's commits."""


@dataclass
class ModuleVerdict:
    """How a module compares with its commits. `ahead`: it changed after the branch was built."""

    module: str
    state: State
    assigned: list[AssignedCommit]
    notes: list[str] = field(default_factory=list)

    @property
    def drafts(self) -> list[Draft]:
        return [assigned.draft for assigned in self.assigned]

    @property
    def commits(self) -> list[Draft]:
        return [commit for assigned in self.assigned for commit in assigned.commits]


class BranchComparison:
    """A branch compared with a folder, module by module. It changes neither."""

    def __init__(self, repo: Repo, update: Update, options: RefreshOptions) -> None:
        self.repo, self.update, self.options = repo, update, options
        self.tip = resolve_commit(repo, options.branch, "--branch")
        self.warnings: list[str] = []
        self.passed_over: list[Draft] = []
        self.commits = self._commits()
        self.base = self.commits[0].parents[0] if self.commits else self.tip
        """The upstream commit under the branch. Grouping moves it on to one that was merged."""
        self.upstream_merge: str | None = None
        """The last merge of upstream that grouping met."""
        self.reflog = reflog(repo, options.branch)
        self.history = {commit.oid for commit in self.commits} | set(self.reflog)
        self.catalog = Catalog([str(update.folder)] if update.folder.is_dir() else [])
        sources = filter(None, (source_of(commit.message) for commit in self.commits))
        bundled = {source.module for source in sources if source.folder == BUNDLED}
        self.own = self.catalog.own_names()
        shipped = [module for module in self.catalog.bundled() if module.name in bundled]
        series = shipped + self.catalog.own()
        self.modules = {module.name: module for module in series}
        self.starting_trees = StartingTrees(repo, series, self.base_tree, as_fresh_clone=True)
        self.commits = under_present_names(self.commits, series, self.starting_trees.commits_of)

    @property
    def base_tree(self) -> str:
        return self.repo.objects.tree_of(self.base)

    @property
    def is_landed(self) -> bool:
        """Whether the series came onto the branch by a merge, after which nobody rebases it."""
        line = {self.commits[0].parents[0], *(commit.oid for commit in self.commits)}
        return any(commit.parents[0] not in line for commit in self.commits)

    def _commits(self) -> list[Commit]:
        repo, options = self.repo, self.options
        if options.onto:
            beyond = walk(repo, [self.tip], [resolve_commit(repo, options.onto, "--onto")])
            commits = list(takewhile(lambda c: c.oid in beyond, branch_line(repo, self.tip)))[::-1]
            if commits and not (
                commits[0].parents and beyond.keys().isdisjoint(commits[0].parents[:1])
            ):
                raise PortkitError(
                    f"{options.branch} does not lead straight from {options.onto}",
                    "Apply the modules onto it, or use `portkit extract --consolidate`.",
                )
            return commits
        commits = applied_commits(repo, self.tip)
        if not commits:
            raise PortkitError(
                f"no commit on {options.branch} names a module",
                "Build it with `portkit apply`, or say where it leaves upstream with --onto REF.",
            )
        below = [] if sits_on_its_base(repo, commits) else moved_below(repo, commits[0])
        if not below and not sits_on_its_base(repo, commits):
            self.warnings.append(
                f"{options.branch} was rebased, so {short(commits[0].parents[0])} is taken for "
                "upstream; if it is not, name upstream with --onto"
            )
        return below + commits

    def _is_upstream(self, commit: str) -> bool:
        """Whether a merged commit from outside the branch is upstream's, and not a topic."""
        repo, options = self.repo, self.options
        if any(module.base == commit for module in self.modules.values()):
            return True
        tips = [*Upstream(repo, options.upstream, None).tips.values()]
        tips += [resolve_commit(repo, options.onto, "--onto")] if options.onto else []
        if not tips:
            self.warnings.append(
                f"{options.branch} merged {short(commit)}, which is taken for upstream; if it is "
                "not, name upstream with --onto"
            )
        return not tips or not walk(repo, [commit], tips, "--max-count=1")

    def other_folder(self) -> str | None:
        """The folder that the branch was built from, if that is not this one."""
        sources = filter(None, (source_of(commit.message) for commit in self.commits))
        label = next((source.folder for source in sources if source.folder != BUNDLED), None)
        return None if label is None or self._is_ours(label) else label

    def _is_ours(self, label: str) -> bool:
        return label == BUNDLED or is_same_folder(self.repo, label, str(self.update.folder))

    def group_by_module(self) -> list[ModuleVerdict]:
        """The commits by module, in the branch's order, with nothing judged yet."""
        repo, options, start = self.repo, self.options, self.base_tree
        commits = self._without_own_files(self._read())
        for commit in commits:
            if commit.upstream:
                self.base, self.upstream_merge = commit.upstream, commit.draft.origin
        folder = str(self.update.folder)
        held = HeldCommits(repo, folder, self.modules, self.starting_trees, commits, self.base_tree)
        taken = taken_names(self.update.folder) | {name.lower() for name in self.modules}
        grouper = CommitGrouper(repo, start, held, taken, options.into, absorb=options.absorb)
        for commit in commits:
            grouper.add(commit)
        self.warnings += grouper.warnings
        runs = groupby(grouper.series.settle(), key=lambda assigned: assigned.module)
        verdicts = [ModuleVerdict(name, "unchanged", list(assigned)) for name, assigned in runs]
        # Later commits may have taken back all of a module that was never written.
        return [v for v in verdicts if not self.is_new(v) or v.drafts[0].base != v.drafts[-1].tree]

    def _read(self) -> list[BranchCommit]:
        quoting = {
            name
            for name, module in self.modules.items()
            if any(module_of(s.mail.message) for s in self.starting_trees.commits_of(module))
        }
        commits = read_branch(self.repo, self.commits, self._is_upstream, quoting)
        self.history.update(commit.draft.origin or "" for commit in commits)
        built_from = self.other_folder()
        labels = {draft.source.folder for _, draft, _ in commits if draft.source}
        foreign = {label for label in labels if label != built_from and not self._is_ours(label)}
        for _, draft, _ in commits:
            # A commit picked from another release line is new to this one.
            if draft.source and draft.source.folder in foreign:
                draft.source = None
        return commits

    def _without_own_files(self, commits: list[BranchCommit]) -> list[BranchCommit]:
        repo, folder = self.repo, folder_label(self.repo, str(self.update.folder))
        own = [d for _, d, _ in commits if changes_only_own_files(repo, folder, d.base, d.tree)]
        others = [commit for commit in commits if commit.draft not in own]
        moved = rebased(repo, [c.draft for c in others], commits[0].draft.base) if own else None
        if moved is None:
            return commits
        self.passed_over = own
        self.warnings += (
            f"{short(d.origin)} ({d.subject}) is passed over: {ONLY_OWN_FILES}" for d in own
        )
        return [commit._replace(draft=draft) for commit, draft in zip(others, moved, strict=True)]

    def is_new(self, verdict: ModuleVerdict) -> bool:
        """Whether the verdict's module has never been in the folder."""
        return verdict.module not in self.modules and not any(d.source for d in verdict.drafts)

    def is_outdated(self, verdict: ModuleVerdict) -> bool:
        """Whether the folder has changed or removed the module since `apply` committed it."""
        if not (sources := [draft.source for draft in verdict.drafts if draft.source]):
            return False
        module = self.modules.get(verdict.module)
        return module is None or not is_current(
            module, self.starting_trees.commits_of(module), sources, self.history
        )

    def absent(self, verdicts: Sequence[ModuleVerdict]) -> list[Module]:
        """The folder's modules that have source changes but no commit on the branch."""
        present = {verdict.module for verdict in verdicts}
        modules = (self.modules[name] for name in self.own if name not in present)
        return [module for module in modules if module.has_source]

    def applicable(self, names: Sequence[str]) -> set[str]:
        """What `apply` would put on the branch's upstream, if a tag selected these modules."""
        modules, required_by = with_requirements(self.catalog, set(names))
        selection = Selection(modules, frozenset(), required_by, frozenset(names), self.catalog)
        left_out = inapplicable(self.repo, self.starting_trees, selection, self.base, self.base)
        return {module.name for module in modules}.difference(left_out)

    def judge(self, verdict: ModuleVerdict) -> None:
        """Set the verdict's state. Call it in the branch's order."""
        module, drafts = self.modules.get(verdict.module), verdict.drafts
        sources = [draft.source for draft in drafts if draft.source]
        if module is None:
            verdict.state = "new" if self.is_new(verdict) else "dropped"
        elif not reproduces(
            self.repo, self.starting_trees, module, self._split(module, drafts), drafts[0].base
        ):
            stored_commits = self.starting_trees.commits_of(module)
            current = (
                is_current(module, stored_commits, sources, self.history) or not stored_commits
            )
            verdict.state = "updated" if current or self._as_extracted(module) else "ahead"

    def _as_extracted(self, module: Module) -> bool:
        """Whether the module was extracted from this very branch, and not refreshed since."""
        stored_commits = self.starting_trees.commits_of(module)
        return not read_stamps(module) and all(
            p.mail.origin in self.history for p in stored_commits
        )

    def _split(self, module: Module, drafts: list[Draft]) -> list[Draft]:
        stored_commits = self.starting_trees.commits_of(module)
        if not drafts[0].is_rules:
            return drafts
        tree = drafts[0].base
        if stored_commits and stored_commits[0].is_rules:
            merge = apply_recipe(self.repo, Change("", None, recipe=stored_commits[0].recipe), tree)
            tree = merge.tree if merge.clean else tree
        return [*split_rules_commit(self.repo, drafts[0], tree), *drafts[1:]]
