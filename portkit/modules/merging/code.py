"""Merging the commits of two versions of a folder into one series that ends in the merged tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.modules.commits import ModuleCommit
from portkit.modules.drafts import Draft
from portkit.modules.editing.stack import Stack
from portkit.modules.merging.sides import FolderVersion, FolderVersions
from portkit.modules.merging.three_way import both_changed, changed_side, merge_names, merge_text
from portkit.port.at_once.draft import draft_changes, guessed_tree, vendor_side
from portkit.replay.share_out.series import Unowned, share_out


class _Applied(NamedTuple):
    """A commit as one version stores it, and what it makes there."""

    stored: object
    draft: Draft


_Commits = dict[str, dict[str, _Applied]]
"""By module, and then by a key that is the same in each version: the file's name."""


class MergedCode:
    """The commits of the modules `names`, each in the form that has both sides' edits."""

    def __init__(
        self, repo: Repo, versions: FolderVersions, stacks: Sequence[Stack], names: Sequence[str]
    ) -> None:
        self._repo, self._versions, self._names = repo, versions, names
        self._commits = [_commits(*pair) for pair in zip(versions, stacks, strict=True)]
        self.warnings: list[str] = []
        self._steps: list[tuple[str, Draft]] = []
        self._contested: list[int] = []
        """The steps that both sides changed."""
        for name in names:
            sides = [commits.get(name, {}) for commits in self._commits]
            for key in merge_names(*map(list, sides)):
                self._steps.append((name, self._merged(name, [side.get(key) for side in sides])))

    def _merged(self, name: str, sides: list[_Applied | None]) -> Draft:
        base, ours, theirs = sides
        if not (ours and theirs) or not both_changed(*(side and side.stored for side in sides)):
            kept = (
                theirs if theirs and (not ours or (base and base.stored == ours.stored)) else ours
            )
            assert kept is not None
            return kept.draft
        self._contested.append(len(self._steps))
        if base is None:
            return ours.draft
        drafts = base.draft, ours.draft, theirs.draft
        message = merge_text(*(draft.message for draft in drafts))
        if message is None:
            message = ours.draft.message
            self.warnings.append(
                f"{name}: both sides reworded a commit, and HEAD's wording was kept; the other "
                f"begins {theirs.draft.subject!r}"
            )
        return replace(
            ours.draft,
            message=message,
            author=changed_side(*(draft.author for draft in drafts)),
            base=self._forced(*(draft.base for draft in drafts)),
            tree=self._forced(*(draft.tree for draft in drafts)),
        )

    def _forced(self, base: str, ours: str, theirs: str) -> str:
        merge = merge_trees(self._repo, base, ours, theirs)
        return merge.tree if merge.clean else guessed_tree(self._repo, merge, vendor_side)

    def drafts(self, start: str, wanted: str) -> dict[str, list[Draft]]:
        """Each module's drafts, which lead from the tree `start` to the tree `wanted`."""
        guessed = list(draft_changes(self._repo, [draft for _, draft in self._steps], start))
        drafted = {path for step in guessed for path in step.conflicted}
        trees = [step.after for step in guessed]
        shared = share_out(self._repo, start, trees, wanted, choose=self._choose, drafted=drafted)
        if shared.left:
            lost = next(iter(self._lost_edits()), None)
            raise PortkitError(
                f"no module is left to hold the merged change to {shared.left[0].path}"
                + (f": one side dropped {lost}, and the other changed it" if lost else ""),
                "Abort the merge, drop that module on both sides or on neither, and merge again.",
            )
        drafts: dict[str, list[Draft]] = {name: [] for name in self._names}
        befores = [start, *shared.trees]
        for (name, draft), before, after in zip(self._steps, befores, shared.trees, strict=False):
            drafts[name].append(replace(draft, base=before, tree=after))
        return drafts

    def _choose(self, hunk: Unowned) -> int | None:
        """Place a hunk whose lines no commit has, as one that was written to resolve a conflict."""
        gone = self._lost_edits()
        heirs = {
            name: module.formerly
            for version in self._versions[1:]
            for name, module in version.modules.items()
            if set(module.formerly) & set(gone)
        }
        if set(gone).difference(*heirs.values()) or not self._steps:
            return None
        steps = [index for index, (name, _) in enumerate(self._steps) if name in heirs]
        steps = steps or self._contested
        if hunk.likeliest is not None and (hunk.likeliest in steps or not heirs):
            step = hunk.likeliest
        else:
            step = steps[-1] if steps else len(self._steps) - 1
        place = f"{hunk.path}:{hunk.line}" if hunk.line else hunk.path
        self.warnings.append(f"no commit had the lines at {place}, so {self._steps[step][0]} does")
        return step

    def _lost_edits(self) -> list[str]:
        """The modules that one side removed and the other changed."""
        base, *sides = (
            {name: [it.stored for it in commits.values()] for name, commits in version.items()}
            for version in self._commits
        )
        gone = [name for name in base if name not in self._names]
        return [n for n in gone if any(side.get(n, base[n]) != base[n] for side in sides)]


def _commits(version: FolderVersion, stack: Stack) -> _Commits:
    commits: _Commits = {}
    for name, drafts in stack.rebuilt.drafts.items():
        seen = Counter[str]()
        found = commits[version.name_now(name)] = {}
        for (stored, _), draft in zip(stack.rebuilt.changes[name], drafts, strict=True):
            seen[stored.file] += 1
            found[f"{stored.file}/{seen[stored.file]}"] = _Applied(_content(stored), draft)
    return commits


def _content(stored: ModuleCommit) -> object:
    """What a stored commit holds, whatever its module is called."""
    return stored.mail, stored.recipe.get("files"), stored.recipe.get("rules")
