"""Comparing a branch with a folder, to see which modules no longer make its commits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import first_parents, merge_bases
from portkit.git.log import reflog
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.model import Change, Commit
from portkit.modules.applied_branch import (
    ModuleFinder,
    applied_commits,
    is_current,
    sits_on_its_base,
)
from portkit.modules.drafts import ONLY_OWN_FILES, Draft, changes_only_own_files, reproduces
from portkit.modules.folder import Update, taken_names
from portkit.modules.refresh.assign_commits import (
    AssignedCommit,
    CommitGrouper,
    NamedDraft,
    read_drafts,
    rebased,
)
from portkit.modules.refresh.rules import split_rules_commit
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import (
    BUNDLED,
    folder_label,
    is_same_folder,
    module_of,
    modules_of,
    source_of,
)
from portkit.replay.recipes import apply_recipe
from portkit.text import short
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog

State = Literal["unchanged", "updated", "new", "ahead", "dropped"]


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
        self.history = {c.oid for c in self.commits} | set(reflog(repo, options.branch))
        catalog = Catalog([str(update.folder)] if update.folder.is_dir() else [])
        sources = filter(None, (source_of(commit.message) for commit in self.commits))
        bundled = {source.module for source in sources if source.folder == BUNDLED}
        self.own = catalog.own_names()
        own = catalog.own()
        shipped = [module for module in catalog.bundled() if module.name in bundled]
        self.modules = {module.name: module for module in shipped + own}
        tree = repo.objects.tree_of(self.base)
        self.starting_trees = StartingTrees(repo, shipped + own, tree, as_fresh_clone=True)

    def _commits(self) -> list[Commit]:
        repo, options = self.repo, self.options
        if options.onto:
            bases = merge_bases(repo, self.tip, resolve_commit(repo, options.onto, "--onto"))
            commits = load_commits(repo, first_parents(repo, self.tip, next(iter(bases), None)))
            if commits and commits[0].parents != tuple(bases[:1]):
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
        if not sits_on_its_base(commits):
            self.warnings.append(
                f"{options.branch} was rebased, so {short(commits[0].parents[0])} is taken for "
                "upstream; if it is not, name upstream with --onto"
            )
        return commits

    def other_folder(self) -> str | None:
        """The folder that the branch was built from, if that is not this one."""
        sources = filter(None, (source_of(commit.message) for commit in self.commits))
        label = next((source.folder for source in sources if source.folder != BUNDLED), None)
        return None if label is None or self._is_ours(label) else label

    def _is_ours(self, label: str) -> bool:
        return label == BUNDLED or is_same_folder(self.repo, label, str(self.update.folder))

    def group_by_module(self) -> list[ModuleVerdict]:
        """The commits by module, in the branch's order, with nothing judged yet."""
        finder = ModuleFinder(
            (module, self.starting_trees.commits_of(module)) for module in self.modules.values()
        )
        taken = taken_names(self.update.folder) | {name.lower() for name in self.modules}
        grouper = CommitGrouper(self.repo, self.modules, finder, taken, self.options.into)
        built_from = self.other_folder()
        for named, draft in self._without_own_files(read_drafts(self.repo, self.commits)):
            source = draft.source
            # A commit picked from another release line is new to this one.
            foreign = source and source.folder != built_from and not self._is_ours(source.folder)
            grouper.add(named, replace(draft, source=None) if foreign else draft)
        self.warnings += grouper.warnings
        for commit in self.commits:
            if len(names := list(dict.fromkeys(modules_of(commit.message)))) > 1:
                self.warnings.append(
                    f"{short(commit.oid)} ({commit.subject}) names {' and '.join(names)}; all of "
                    f"it goes to {module_of(commit.message)}, so drop what that replaces"
                )
        runs = groupby(grouper.assigned, key=lambda assigned: assigned.module)
        return [ModuleVerdict(name, "unchanged", list(assigned)) for name, assigned in runs]

    def _without_own_files(self, commits: list[NamedDraft]) -> list[NamedDraft]:
        folder = folder_label(self.repo, str(self.update.folder))
        own = [d for _, d in commits if changes_only_own_files(self.repo, folder, d.base, d.tree)]
        others = [(name, draft) for name, draft in commits if draft not in own]
        moved = rebased(self.repo, [d for _, d in others], commits[0][1].base) if own else None
        if moved is None:
            return commits
        self.passed_over = own
        self.warnings += (
            f"{short(d.origin)} ({d.subject}) is passed over: {ONLY_OWN_FILES}" for d in own
        )
        return [(name, draft) for (name, _), draft in zip(others, moved, strict=True)]

    def judge(self, verdict: ModuleVerdict) -> None:
        """Set the verdict's state. Call it in the branch's order."""
        module, drafts = self.modules.get(verdict.module), verdict.drafts
        sources = [draft.source for draft in drafts if draft.source]
        if module is None:
            verdict.state = "dropped" if sources else "new"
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
        return not module.refreshed and all(p.mail.origin in self.history for p in stored_commits)

    def _split(self, module: Module, drafts: list[Draft]) -> list[Draft]:
        stored_commits = self.starting_trees.commits_of(module)
        if not drafts[0].is_rules:
            return drafts
        tree = drafts[0].base
        if stored_commits and stored_commits[0].is_rules:
            merge = apply_recipe(self.repo, Change("", None, recipe=stored_commits[0].recipe), tree)
            tree = merge.tree if merge.clean else tree
        return [*split_rules_commit(self.repo, drafts[0], tree), *drafts[1:]]
