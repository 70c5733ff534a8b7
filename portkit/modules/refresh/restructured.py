"""Following what a rebase did to the stack itself: its order, and modules joined into others."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from portkit.git.merge.trees import already_contains
from portkit.model import Change, Commit
from portkit.modules.applied_branch import applied_commits
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.modules.stamps import is_stamp
from portkit.modules.trailers import emptied_in, module_of, modules_of
from portkit.replay.loop import final_tree
from portkit_runtime._format.manifest import MANIFEST, Module
from portkit_runtime._format.selection import with_requirements

_MOST_EARLIER_TIPS = 20


class Restructured:
    """How the stack on a branch differs from the folder's."""

    def __init__(self, comparison: BranchComparison, verdicts: list[ModuleVerdict]) -> None:
        self._comparison, self._verdicts = comparison, verdicts
        self._on_branch = {verdict.module for verdict in verdicts}

    @cached_property
    def order(self) -> list[str] | None:
        """The branch's order, if `series` must change to give it. New modules count as last."""
        comparison = self._comparison
        own = set(comparison.own)
        new = [v.module for v in self._verdicts if comparison.is_new(v)]
        known = own.union(new)
        wanted = [verdict.module for verdict in self._verdicts if verdict.module in known]
        if wanted == self.present_order + new:
            return None
        existing = [name for name in wanted if name in own]
        return None if existing != self.present_order and self._is_as_built() else wanted

    @cached_property
    def present_order(self) -> list[str]:
        """The folder's own modules that are on the branch, as `apply` orders them now."""
        names = self._on_branch.intersection(self._comparison.own)
        ordered = with_requirements(self._comparison.catalog, names)[0]
        return [module.name for module in ordered if module.name in names]

    def _is_as_built(self) -> bool:
        """Whether the branch is known to have kept its order, so that the folder has changed."""
        comparison = self._comparison
        if comparison.options.force or comparison.is_landed:
            return not comparison.options.force
        lines, reaches_apply = self._earlier_lines
        return reaches_apply and all(
            _have_one_order(map(key, line), map(key, comparison.commits))
            for line in lines
            for key in (lambda c: module_of(c.message), lambda c: c.subject)
        )

    @cached_property
    def _earlier_lines(self) -> tuple[list[list[Commit]], bool]:
        """The commits under each tip in the reflog, back to `apply`, and whether it is met."""
        lines = []
        for tip, reason in islice(self._comparison.reflog.items(), _MOST_EARLIER_TIPS):
            lines.append(applied_commits(self._comparison.repo, tip))
            if reason.startswith("portkit: apply"):
                return lines, True
        return lines, False

    @cached_property
    def joined(self) -> dict[str, str]:
        """Map each module that has no commit, because another's holds its change, to that one."""
        comparison = self._comparison
        known = [comparison.modules[n] for n in self._on_branch if n in comparison.modules]
        tags = {tag for module in known for tag in module.tags}
        emptied = {s.module for commit in comparison.commits for s in emptied_in(commit.message)}
        # Another vendor's module may make the same change, and was never on this branch.
        absent = {
            module.name: self._paths(module)
            for module in comparison.absent(self._verdicts)
            if module.name not in emptied
            and not module.rules
            and (tags.issuperset(module.tags) or module.name in self._once_on_branch)
        }
        joined: dict[str, str] = {}
        for verdict in self._verdicts if absent else ():
            if comparison.is_outdated(verdict) and not comparison.options.force:
                continue  # The absent module may have been split from this one.
            diffs = (diff for d in verdict.drafts for diff in d.file_diffs(comparison.repo))
            paths = {path for diff in diffs for path in diff.paths}
            near = [name for name in absent if name not in joined and absent[name] & paths]
            joined |= dict.fromkeys(self._inside(verdict, near) if near else (), verdict.module)
        return joined

    def _paths(self, module: Module) -> set[str]:
        stored_commits = self._comparison.starting_trees.commits_of(module)
        diffs = (diff for stored in stored_commits for diff in stored.mail.files)
        return {*module.files, *(path for diff in diffs for path in diff.paths)}

    @cached_property
    def _once_on_branch(self) -> set[str]:
        lines = [self._comparison.commits, *self._earlier_lines[0]]
        return {name for line in lines for commit in line for name in modules_of(commit.message)}

    @cached_property
    def _changes(self) -> dict[str, list[Change]]:
        comparison = self._comparison
        series = list(comparison.modules.values())
        starting_trees = comparison.starting_trees.restarted(series, comparison.base_tree)
        return {module.name: starting_trees.changes(module) for module in series}

    def _inside(self, verdict: ModuleVerdict, absent: list[str]) -> list[str]:
        """Those of the absent modules whose changes the verdict's commits have gained."""
        repo, start, end = self._comparison.repo, verdict.drafts[0].base, verdict.drafts[-1].tree
        alone = final_tree(repo, self._changes.get(verdict.module, ()), start)
        if alone == end:
            return []
        if alone is None:  # Its conflict was resolved, perhaps in the way of a skipped module.
            absent = [name for name in absent if name in self._once_on_branch]
        # A later one may have replaced an earlier one's lines, so try them in turn first.
        tree, used = start, []
        for name, changes in self._changes.items():
            if name == verdict.module or name in absent:
                after = final_tree(repo, changes, tree) or tree
                used += [name] if after != tree and name in absent else []
                tree = after
        if tree == end:
            return used
        return [n for n in absent if self._holds(end, n) and not self._holds(alone or start, n)]

    def _holds(self, tree: str, name: str) -> bool:
        repo, changes = self._comparison.repo, self._changes[name]
        if len(changes) > 1 and changes[0].base and changes[-1].tree:
            return already_contains(repo, tree, changes[0].base, changes[-1].tree)
        return final_tree(repo, changes, tree) == tree

    def missing(self) -> list[str]:
        """The modules that the given tags select, and whose changes the branch lacks."""
        comparison = self._comparison
        tip, tags = comparison.repo.objects.tree_of(comparison.tip), comparison.options.tags
        tagged = [module.name for tag in tags for module in comparison.catalog.tagged(tag)]
        expected = comparison.applicable(tagged or comparison.own)
        return [
            module.name
            for module in comparison.absent(self._verdicts)
            if module.name in expected
            and module.name not in self.joined
            and not any(self._holds(tree, module.name) for tree in (comparison.base_tree, tip))
        ]


def _have_one_order(first: Iterable[str | None], second: Iterable[str | None]) -> bool:
    """Whether what both have comes in the same order."""
    one, other = (dict.fromkeys(filter(None, keys)) for keys in (first, second))
    return [key for key in one if key in other] == [key for key in other if key in one]


def holds_only_source(module: Module) -> bool:
    """Whether a module's folder has nothing that its commits would not keep, such as tests."""
    return all(map(is_stamp, set(os.listdir(module.path)) - {MANIFEST, "files", *module.patches}))
