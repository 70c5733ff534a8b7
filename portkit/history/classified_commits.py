"""Commits read together with their edits, each marked as the vendor's or as left out."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from threading import Thread

from portkit.errors import GitError, PortkitError
from portkit.git.commits import load_commits, read_edits
from portkit.git.repo import Repo
from portkit.model import Cause, Change, Commit, Edit, Kind, Record
from portkit.replay.loop import final_tree, replay_changes
from portkit.text import short

_FEWEST_TO_SHARE = 100


@dataclass(eq=False)
class Step:
    """A commit with its edits, and its kind as classified so far."""

    commit: Commit
    base: str
    """The tree it started from: its first parent's."""
    edits: list[Edit]
    kind: Kind = "vendor"
    reason: str | None = None
    cause: Cause | None = None

    @property
    def oid(self) -> str:
        return self.commit.oid

    @property
    def is_merge(self) -> bool:
        return len(self.commit.parents) > 1

    @property
    def parent(self) -> str | None:
        return self.commit.parents[0] if self.commit.parents else None

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(edit.path for edit in self.edits)

    @property
    def change(self) -> Change:
        """The commit as a change to replay."""
        commit = self.commit
        return Change(
            commit.message,
            commit.author,
            self.base,
            commit.tree,
            picked_from=commit.oid,
            parent=self.parent,
            edits=self.edits,
        )

    @property
    def inverse(self) -> Change:
        """The change that takes this commit back."""
        edits = [Edit(edit.path, edit.new, edit.old) for edit in self.edits]
        return Change("", None, self.commit.tree, self.base, edits=edits)

    def leave_out(self, kind: Kind, reason: str, cause: Cause | None = None) -> None:
        """Mark the commit as one that is not replayed."""
        self.kind, self.reason, self.cause = kind, reason, cause

    def keep(self) -> None:
        """Mark the commit as the vendor's again."""
        self.kind, self.reason, self.cause = "vendor", None, None

    def record(self) -> Record:
        """Return the commit's row in a plan."""
        change = self.change if self.kind == "vendor" else None
        subject = self.commit.subject
        return Record(self.oid, subject, self.kind, self.reason, change=change, cause=self.cause)


def commit_time(commit: Commit) -> int:
    """Return the commit time in seconds; 0 if the stamp is malformed."""
    seconds = commit.committer.rpartition(">")[2].split()[:1]
    return int(seconds[0]) if seconds and seconds[0].isdecimal() else 0


def read_steps(repo: Repo, oids: Iterable[str]) -> list[Step]:
    """Read these commits, taking each for the vendor's unless it is a merge or empty."""
    commits = load_commits(repo, list(oids))
    trees = {commit.oid: commit.tree for commit in commits}
    steps = []
    for commit, edits in zip(commits, _edits_of(repo, commits), strict=True):
        if commit.parents:
            base = trees.get(commit.parents[0]) or repo.objects.tree_of(commit.parents[0])
        else:
            base = repo.empty_tree
        step = Step(commit, base, edits)
        if step.is_merge:
            step.leave_out("merge", "a merge", "plain-merge")
        elif not edits:
            step.leave_out("empty", "changes nothing")
        steps.append(step)
    return steps


def _edits_of(repo: Repo, commits: list[Commit]) -> list[list[Edit]]:
    """Read each commit's edits, in two git processes at once if there are many commits."""
    if len(commits) < _FEWEST_TO_SHARE:
        return read_edits(repo, commits)
    half = len(commits) // 2
    second: list[list[Edit]] = []

    def read_second() -> None:
        with suppress(GitError):
            second.extend(read_edits(repo, commits[half:]))

    # The thread only runs git, and must find nothing left to flush.
    repo.objects.flush()
    thread = Thread(target=read_second, daemon=True)
    thread.start()
    first = read_edits(repo, commits[:half])
    thread.join()
    # If it failed, git fails again here, where the error can be raised.
    return first + (second or read_edits(repo, commits[half:]))


def vendor_steps(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.kind == "vendor"]


def squash(repo: Repo, steps: Sequence[Step]) -> str | None:
    """Return the first step's base with only these steps applied; None if they need others."""
    return final_tree(repo, (step.change for step in steps), steps[0].base)


def undo_excluded(repo: Repo, tree: str, steps: Sequence[Step], whole: str) -> str:
    """Return `tree` with the excluded ones of `steps` undone. `whole` names it in an error."""
    excluded = [step for step in reversed(steps) if step.kind == "excluded"]
    for turn in replay_changes(repo, (step.inverse for step in excluded), tree):
        if not turn.merge.clean:
            paths = ", ".join(file.path for file in turn.merge.files)
            raise PortkitError(
                f"cannot exclude {short(excluded[turn.position].oid)} from {whole}: later commits"
                f" build on it in {paths}",
                "Exclude those commits too, or take it out of the result by hand.",
            )
        tree = turn.after
    return tree


def mark_excluded(steps: Iterable[Step], excluded: Container[str]) -> None:
    for step in steps:
        if step.oid in excluded and not step.is_merge:
            step.leave_out("excluded", "excluded with --exclude")
