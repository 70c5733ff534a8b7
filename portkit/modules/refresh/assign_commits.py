"""Sorting a branch's commits into modules, moving each fix back to where it belongs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import boundary, walk
from portkit.git.repo import Repo
from portkit.model import Commit
from portkit.modules.applied_branch import ModuleFinder
from portkit.modules.drafts import Draft
from portkit.modules.folder import free_name, slug
from portkit.modules.trailers import module_of, source_of, without_trailers
from portkit.replay.loop import replay_changes
from portkit.text import short
from portkit_runtime._format.manifest import Module, is_name

_FIX = re.compile(r"(fixup|squash|amend)! ((?:(?:fixup|squash|amend)! )*)(.*)")

NamedDraft = tuple[str | None, Draft]
"""A commit, with the module that its trailer names."""


@dataclass(eq=False)
class AssignedCommit:
    """A draft and the module that it belongs to."""

    module: str
    draft: Draft
    commits: list[Draft]
    """The branch's commits that it stands for, as they are there."""


def read_drafts(repo: Repo, commits: list[Commit]) -> list[NamedDraft]:
    """Turn commits into drafts. A merged topic branch gives a draft for each of its commits."""
    drafts: list[NamedDraft] = []
    seen = {commits[0].parents[0]} if commits else set()
    for commit in commits:
        whole = _draft(repo, commit)
        side = walk(repo, commit.parents[1:], commit.parents[:1]) if commit.parents[1:] else {}
        if not seen.issuperset(boundary(side)) or (
            side and boundary(side) == [commits[0].parents[0]]
        ):
            raise PortkitError(
                f"the merge {short(commit.oid)} brings in history from outside the branch",
                "If that is upstream, name it with --onto; better, apply the modules onto it.",
            )
        seen.update([commit.oid, *side])
        topic = load_commits(repo, [oid for oid, parents in side.items() if len(parents) == 1])
        parts = rebased(repo, [_draft(repo, part) for part in topic], whole.base, whole.tree)
        if parts:
            drafts += [(module_of(c.message), d) for c, d in zip(topic, parts, strict=True)]
        else:
            drafts.append((module_of(commit.message), whole))
    return drafts


def _draft(repo: Repo, commit: Commit) -> Draft:
    before = repo.objects.tree_of(commit.parents[0])
    message = without_trailers(commit.message)
    source = source_of(commit.message)
    return Draft(message, commit.author, before, commit.tree, origin=commit.oid, source=source)


def rebased(repo: Repo, drafts: list[Draft], start: str, end: str = "") -> list[Draft] | None:
    """Replay drafts on the tree `start`. None if one conflicts, or they miss a given `end`."""
    moved = []
    for turn in replay_changes(repo, drafts, start):
        if not turn.merge.clean:
            return None
        moved.append(replace(drafts[turn.position], base=turn.before, tree=turn.after))
    return moved if not end or (moved and moved[-1].tree == end) else None


@dataclass
class CommitGrouper:
    """Assigns commits, added in order, to modules. `assigned` ends at the last one's tree."""

    repo: Repo
    modules: dict[str, Module]
    finder: ModuleFinder
    taken: set[str]
    into: str | None
    assigned: list[AssignedCommit] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, named: str | None, commit: Draft) -> None:
        fix = None if commit.source else _FIX.match(commit.subject)
        target = self._target(fix[3]) if fix else None
        draft = replace(commit, message=_plain(commit.message)) if fix else commit
        held = (
            None if commit.source else self.finder.take(draft.origin, draft.author, draft.message)
        )
        if fix and target and not held and self._fold(target, commit, fix[1]):
            return
        if commit.base == commit.tree:
            self.warnings.append(f"{_name(commit)} changes nothing, so no module holds it")
            return
        wanted = held or named or (target.module if target else self.into)
        if wanted and not is_name(wanted):
            raise PortkitError(f"{_name(commit)} names the module {wanted!r}", "Reword it.")
        if wanted and self._join(wanted, draft, commit):
            self.taken.add(wanted.lower())
            return
        name = free_name(slug(draft.subject, f"change-{short(draft.origin)}"), self.taken)
        self.taken.add(name)
        self.assigned.append(AssignedCommit(name, replace(draft, source=None), [commit]))
        if wanted:
            self.warnings.append(
                f"{_name(commit)} builds on a module after {wanted}, so it became {name} instead"
            )
        elif fix and not self.into:
            self.warnings.append(f"{_name(commit)} names no commit on the branch")

    def _target(self, words: str) -> AssignedCommit | None:
        """The commit that a fix names, found as `git rebase --autosquash` finds it."""
        commits = [(commit, assigned) for assigned in self.assigned for commit in assigned.commits]
        for same in (
            lambda commit: commit.subject == words,
            lambda commit: len(words) > 3 and commit.origin.startswith(words),
            lambda commit: words and commit.subject.startswith(words),
        ):
            for commit, assigned in commits:
                if same(commit):
                    return assigned
        return None

    def _fold(self, target: AssignedCommit, commit: Draft, kind: str) -> bool:
        """Squash a fix into `target` if possible. An added file can take one; a rule cannot."""
        if target.draft.is_rules:
            module = self.modules.get(target.module)
            paths = {path for diff in commit.file_diffs(self.repo) for path in diff.paths}
            if module is None or not paths.issubset(module.files):
                return False
        moved = self._move(commit, self.assigned.index(target) + 1)
        if moved is None:
            return False
        body = commit.message.partition("\n\n")[2]
        message = target.draft.message
        if body.strip() and kind != "fixup":
            message = body if kind == "amend" else message.rstrip("\n") + "\n\n" + body
        target.draft = replace(target.draft, message=message, tree=moved.tree)
        target.commits.append(commit)
        return True

    def _join(self, module: str, draft: Draft, commit: Draft) -> bool:
        ends = (
            n + 1 for n in reversed(range(len(self.assigned))) if self.assigned[n].module == module
        )
        index = next(ends, len(self.assigned))
        moved = self._move(draft, index)
        if moved is not None:
            self.assigned.insert(index, AssignedCommit(module, moved, [commit]))
        return moved is not None

    def _move(self, draft: Draft, index: int) -> Draft | None:
        """Make room for `draft` before `assigned[index]`, if everything after it still applies."""
        later = self.assigned[index:]
        if not later:
            return draft
        drafts = [draft, *(assigned.draft for assigned in later)]
        moved = rebased(self.repo, drafts, later[0].draft.base, draft.tree)
        if moved is None:
            return None
        for assigned, shifted in zip(later, moved[1:], strict=True):
            assigned.draft = shifted
        return moved[0]


def _plain(message: str) -> str:
    """Reword a fix that stays a commit, so that it does not look as if it waits to be squashed."""
    return re.sub(r"^(?:(?:fixup|squash|amend)! )+", "Fix up: ", message)


def _name(commit: Draft) -> str:
    return f"{short(commit.origin)} ({commit.subject})"
