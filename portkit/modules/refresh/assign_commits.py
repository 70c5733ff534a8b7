"""Sorting a branch's commits into modules, moving each fix back to where it belongs."""

from __future__ import annotations

import re
from dataclasses import replace

from portkit.commit_message import add_trailers
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.modules.drafts import Draft
from portkit.modules.folder import free_name, slug
from portkit.modules.refresh.assigned_series import Absorbed, AssignedCommit, AssignedSeries
from portkit.modules.refresh.held_commits import ABSORBED_TRAILER, HeldCommits, plain_message
from portkit.modules.refresh.read_branch import BranchCommit
from portkit.text import listed, short
from portkit_runtime._format.manifest import is_name

_FIX = re.compile(r"(fixup|squash|amend)! ((?:(?:fixup|squash|amend)! )*)(.*)")
_MOST_NAMED = 5


class CommitGrouper:
    """Assigns commits, added in order, to modules. `series` ends at the last one's tree.

    `taken` holds the names that a new module cannot have.
    """

    def __init__(
        self,
        repo: Repo,
        start: str,
        held: HeldCommits,
        taken: set[str],
        into: str | None,
        *,
        absorb: bool,
    ) -> None:
        self.series = AssignedSeries(repo, start)
        self.warnings: list[str] = []
        self._repo, self._held, self._taken = repo, held, taken
        self._into, self._absorb = into, absorb
        self._by_subject: dict[str, AssignedCommit] = {}
        self._last: dict[str, AssignedCommit] = {}

    def add(self, entry: BranchCommit) -> None:
        named, commit, upstream = entry
        fix = None if commit.source or upstream else _FIX.match(commit.subject)
        target = self._target(fix[3]) if fix else None
        draft = replace(commit, message=plain_message(commit.message)) if fix else commit
        held = self._held.module_of(commit)
        if fix and target and not held and self._fold(target, commit, fix[1]):
            return
        if commit.base == commit.tree and not upstream:
            self.warnings.append(f"{_name(commit)} changes nothing, so no module holds it")
            return
        absorbed = None
        if upstream:
            absorbed = self.series.absorb_merge(commit, self._repo.objects.tree_of(upstream))
            draft = replace(draft, message=f"Adapt to upstream {short(upstream)}\n")
        elif not named:
            absorbed = self._share_out(commit, held)
        if absorbed:
            self._name_target(commit, absorbed)
            if absorbed.rest.base == commit.tree:
                return
            trailers = [f"{ABSORBED_TRAILER}: {name}" for name in absorbed.owners]
            message = add_trailers(draft.message, trailers)
            draft = replace(draft, base=absorbed.rest.base, message=message)
        wanted = held or named or (target.module if target else self._into)
        step = self._place(draft, commit, wanted)
        if wanted and step.module != wanted:
            self.warnings.append(
                f"{_name(commit)} builds on a module after {wanted}, "
                f"so it became {step.module} instead"
            )
        elif fix and not wanted:
            self.warnings.append(f"{_name(commit)} names no commit on the branch")
        if absorbed and not held:
            home = f"a new module, {step.module}; `portkit edit join` can put that into another"
            self.warnings.append(
                f"no module owns what {_name(commit)} changes in "
                f"{listed(absorbed.places, _MOST_NAMED)}, so that is not absorbed, and becomes "
                + (f"a patch in {wanted}, as asked" if step.module == wanted else home)
            )

    def _share_out(self, commit: Draft, held: str | None) -> Absorbed | None:
        """Absorb a plain commit if that was asked for, now or at an earlier refresh."""
        if self._held.holds_the_rest_of(commit) or (self._absorb and not held):
            return self.series.absorb(commit, lambda module: True)
        if not held and self._held.has_change(commit):
            return self.series.absorb(commit, self._held.is_rewritten)
        return None

    def _name_target(self, commit: Draft, absorbed: Absorbed) -> None:
        """Let a later `fixup!` name a commit that went wholly into one module."""
        if len(absorbed.owners) == 1 and absorbed.rest.base == commit.tree:
            self._by_subject.setdefault(commit.subject, self._last[absorbed.owners[0]])

    def _place(self, draft: Draft, commit: Draft, wanted: str | None) -> AssignedCommit:
        """Put a draft at the end of the module `wanted`, or failing that in a new one."""
        if wanted and not is_name(wanted):
            raise PortkitError(f"{_name(commit)} names the module {wanted!r}", "Reword it.")
        steps, last = self.series.steps, self._last.get(wanted or "")
        step = AssignedCommit(wanted or "", draft, [commit])
        if not (wanted and self.series.insert(step, steps.index(last) + 1 if last else len(steps))):
            name = free_name(slug(draft.subject, f"change-{short(draft.origin)}"), self._taken)
            step = AssignedCommit(name, replace(draft, source=None), [commit])
            steps.append(step)
        self._taken.add(step.module.lower())
        self._last[step.module] = step
        self._by_subject.setdefault(commit.subject, step)
        return step

    def _target(self, words: str) -> AssignedCommit | None:
        """The commit that a fix names, found as `git rebase --autosquash` finds it."""
        if words in self._by_subject:
            return self._by_subject[words]
        for same in (
            lambda commit: len(words) > 3 and commit.origin.startswith(words),
            lambda commit: words and commit.subject.startswith(words),
        ):
            for step in self.series.steps:
                if any(map(same, step.commits)):
                    return step
        return None

    def _fold(self, target: AssignedCommit, commit: Draft, kind: str) -> bool:
        """Squash a fix into `target` if possible. An added file can take one; a rule cannot."""
        if target.draft.is_rules:
            module = self._held.modules.get(target.module)
            paths = {path for diff in commit.file_diffs(self._repo) for path in diff.paths}
            if module is None or not paths.issubset(module.files):
                return False
        if not self.series.fold(target, commit):
            return False
        body = commit.message.partition("\n\n")[2]
        if body.strip() and kind != "fixup":
            kept = "" if kind == "amend" else target.draft.message.rstrip("\n") + "\n\n"
            target.draft = replace(target.draft, message=kept + body)
        return True


def _name(commit: Draft) -> str:
    return f"{short(commit.origin)} ({commit.subject})"
