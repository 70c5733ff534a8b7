"""A branch's commits in the order of their modules, with fixes moved back among them.

A fix is merged only with the commits that edit its files, in trees that hold only those files.
Whole trees are made once, at the end, so the cost does not grow with commits times fixes.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, entry_at
from portkit.model import Edit
from portkit.modules.drafts import Draft
from portkit.replay.loop import replay_changes


@dataclass(eq=False)
class AssignedCommit:
    """A draft and the module that it belongs to."""

    module: str
    draft: Draft
    """Its trees are out of date until the series is settled."""
    commits: list[Draft]
    """The branch's commits that it stands for, as they are there."""
    edits: dict[str, Edit] | None = None
    """What it changes now, by path; None until that is needed."""


class Absorbed(NamedTuple):
    """A commit, shared out among those before it."""

    owners: list[str]
    """The modules that took some of it."""
    rest: Draft
    """What had no owner, as a change at the end of the series."""
    places: list[str]
    """Where that is, as `path:line` or `path`."""


class _Narrowed(NamedTuple):
    """Some commits and then a fix, in trees that hold only a few files."""

    paths: set[str]
    steps: list[AssignedCommit]
    start: str
    trees: list[str]
    end: str


def rebased(repo: Repo, drafts: list[Draft], start: str, end: str = "") -> list[Draft] | None:
    """Replay drafts on the tree `start`. None if one conflicts, or they miss a given `end`."""
    moved = []
    for turn in replay_changes(repo, drafts, start):
        if not turn.merge.clean:
            return None
        moved.append(replace(drafts[turn.position], base=turn.before, tree=turn.after))
    return moved if not end or (moved and moved[-1].tree == end) else None


class AssignedSeries:
    """Commits on the tree `start`. Each change that it is given must begin where it ends."""

    def __init__(self, repo: Repo, start: str) -> None:
        self._repo = repo
        self._start = start
        self.steps: list[AssignedCommit] = []

    def insert(self, step: AssignedCommit, index: int) -> bool:
        """Put a commit before `steps[index]`, if everything after it still applies."""
        if index < len(self.steps):
            narrowed = self._narrow(step.draft, index)
            *_, before = trees = [narrowed.start, *narrowed.trees]
            pairs = [(before, narrowed.end), *zip(trees, narrowed.trees, strict=False)]
            drafts = [Draft("", None, *pair) for pair in pairs]
            moved = rebased(self._repo, drafts, narrowed.start, narrowed.end)
            if moved is None:
                return False
            self._set_edits(narrowed, [step, *narrowed.steps], [draft.tree for draft in moved])
        self.steps.insert(index, step)
        return True

    def fold(self, target: AssignedCommit, commit: Draft) -> bool:
        """Squash a commit into `target`, if everything after that still applies."""
        index = self.steps.index(target) + 1
        if not self.insert(AssignedCommit(target.module, commit, []), index):
            return False
        edits = self._edits(target)
        for path, edit in self._edits(self.steps.pop(index)).items():
            if (old := edits.pop(path, edit).old) != edit.new:
                edits[path] = Edit(path, old, edit.new)
        target.commits.append(commit)
        return True

    def absorb(self, commit: Draft, may_own: Callable[[str], bool]) -> Absorbed | None:
        """Give each hunk to the commit that owns its lines, unless `may_own` refuses a module."""
        from portkit.replay.share_out.series import share_out

        narrowed = self._narrow(commit, 0)
        shared = share_out(self._repo, narrowed.start, narrowed.trees, narrowed.end, strict=True)
        owners = self._changed(narrowed.steps, narrowed.start, narrowed.trees, shared.trees)
        if not all(may_own(step.module) for step in owners):
            return None
        self._set_edits(narrowed, narrowed.steps, shared.trees)
        rest = diff_trees(self._repo, [narrowed.start, *shared.trees][-1], narrowed.end)
        base = edit_tree(self._repo, commit.tree, {edit.path: edit.old for edit in rest})
        return _absorbed(commit, owners, base, (hunk[:2] for hunk in shared.left))

    def absorb_merge(self, merge: Draft, upstream: str) -> Absorbed:
        """Move the series onto the tree `upstream`, and share out how `merge` resolved that."""
        from portkit.port.at_once.draft import draft_changes
        from portkit.replay.share_out.series import share_out

        drafts = [step.draft for step in self.settle()]
        guessed = list(draft_changes(self._repo, drafts, upstream))
        trees = [step.after for step in guessed]
        paths = dict.fromkeys(path for step in guessed for path in step.conflicted)
        shared = share_out(self._repo, upstream, trees, merge.tree, drafted=paths, strict=True)
        changed = set(self._changed(self.steps, upstream, trees, shared.trees))
        pairs = zip(self.steps, guessed, strict=True)
        owners = [step for step, guess in pairs if guess.conflict or step in changed]
        self._start = before = upstream
        for step, after in zip(self.steps, shared.trees, strict=True):
            step.draft, step.edits = replace(step.draft, base=before, tree=after), None
            before = after
        return _absorbed(merge, owners, before, (hunk[:2] for hunk in shared.left))

    def settle(self) -> list[AssignedCommit]:
        """Give each draft its whole trees, and return the commits."""
        tree = self._start
        for step in self.steps:
            if step.edits is not None or step.draft.base != tree:
                updates = {path: edit.new for path, edit in self._edits(step).items()}
                after = edit_tree(self._repo, tree, updates) if updates else tree
                step.draft = replace(step.draft, base=tree, tree=after)
            tree = step.draft.tree
        return self.steps

    def _edits(self, step: AssignedCommit) -> dict[str, Edit]:
        if step.edits is None:
            step.edits = self._between(step.draft.base, step.draft.tree)
        return step.edits

    def _between(self, before: str, after: str) -> dict[str, Edit]:
        return {edit.path: edit for edit in diff_trees(self._repo, before, after)}

    def _set_edits(
        self, narrowed: _Narrowed, steps: list[AssignedCommit], trees: list[str]
    ) -> None:
        """Take the steps' edits to the narrowed files from the tree after each."""
        for step, before, after in zip(steps, [narrowed.start, *trees], trees, strict=False):
            others = {p: e for p, e in self._edits(step).items() if p not in narrowed.paths}
            step.edits = others | self._between(before, after)

    def _changed(
        self, steps: Sequence[AssignedCommit], start: str, old: list[str], new: list[str]
    ) -> list[AssignedCommit]:
        """The steps that add or remove other lines in the series `new` than in `old`."""
        from portkit.port.at_once.series import line_balance

        def balances(before: str, after: str) -> dict[str, object]:
            edits = self._between(before, after).items()
            return {p: (line_balance(self._repo, e), e.new and e.new.mode) for p, e in edits}

        return [
            step
            for step, *ends in zip(steps, [start, *old], old, [start, *new], new, strict=False)
            if self._between(*ends[:2]) != self._between(*ends[2:])
            and balances(*ends[:2]) != balances(*ends[2:])
        ]

    def _narrow(self, commit: Draft, index: int) -> _Narrowed:
        """The commits from `index` on that edit the same files as `commit`."""
        repo, later = self._repo, self.steps[index:]
        edits = self._between(commit.base, commit.tree)
        paths = set(edits)
        if added := [path for path, edit in edits.items() if edit.old is None]:
            gone = (p for step in later for p, edit in self._edits(step).items() if not edit.new)
            paths.update(path for path in gone if _is_in_the_way(path, added))
        while True:
            steps = [step for step in later if not paths.isdisjoint(self._edits(step))]
            if not (more := {p for step in steps for p in self._moved(step, paths)} - paths):
                break
            paths |= more
        tree = edit_tree(repo, None, {path: entry_at(repo, commit.base, path) for path in paths})
        end = edit_tree(repo, tree, {path: edit.new for path, edit in edits.items()})
        trees = []
        for step in reversed(steps):
            trees.append(tree)
            undone = {path: edit.old for path, edit in self._edits(step).items() if path in paths}
            tree = edit_tree(repo, tree, undone)
        return _Narrowed(paths, steps, tree, trees[::-1], end)

    def _moved(self, step: AssignedCommit, paths: Collection[str]) -> set[str]:
        """The files that come and go in a commit, if it may rename one of `paths`."""
        edits = self._edits(step)
        added = {path for path, edit in edits.items() if edit.old is None}
        gone = {path for path, edit in edits.items() if edit.new is None}
        both = added | gone
        return both if added and gone and not both.isdisjoint(paths) else set()


def _is_in_the_way(path: str, others: Iterable[str]) -> bool:
    """Whether `path` and one of the others cannot both be files."""
    return any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in others)


def _absorbed(
    commit: Draft, owners: list[AssignedCommit], base: str, left: Iterable[tuple[str, int]]
) -> Absorbed:
    for step in owners:
        step.commits.append(commit)
    names = list(dict.fromkeys(step.module for step in owners))
    places = [f"{path}:{line}" if line else path for path, line in left]
    return Absorbed(names, replace(commit, base=base), places)
