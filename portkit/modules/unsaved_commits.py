"""The commits that replacing a branch would lose."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import merge_bases, walk
from portkit.git.log import reflog
from portkit.git.merge.trees import already_contains
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.model import Commit, Result
from portkit.modules.applied_branch import applied_commits
from portkit.modules.drafts import Draft
from portkit.modules.folder import reading, updating
from portkit.modules.prove import Rebuilt, rebuild
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict, RefreshOptions
from portkit.modules.stamps import tips_ever_read
from portkit.modules.trailers import source_of
from portkit.port.branch import branch_ref
from portkit.replay.loop import final_tree
from portkit.text import listed, plural, short

_MOST_SHOWN = 10


class Unsaved(NamedTuple):
    """What a branch has that its folder lacks."""

    commits: list[Commit]
    resolved: list[str]
    """The modules that `apply` committed in another form than the folder's."""
    modules: list[str]
    """The folder's modules that are on the branch."""
    flags: str = ""
    """What `refresh` needs to read the branch."""
    restacked: bool = False
    """Whether the folder has changed or removed one of the branch's modules since."""

    def listing(self, branch: str) -> str:
        text = f"{branch} has {plural(len(self.commits), 'commit')} that no module holds:"
        text += "".join(f"\n  {short(c.oid)} {c.subject}" for c in self.commits[:_MOST_SHOWN])
        more = len(self.commits) - _MOST_SHOWN
        return text + (f"\n  and {more} more" if more > 0 else "")

    def resolutions(self, branch: str) -> str:
        return (
            f"{branch} had conflicts resolved or clean-ups made in {', '.join(self.resolved)}, "
            "which were never refreshed into the folder"
        )


def guard_unsaved(
    repo: Repo, folder: str, branch: str, plan: Result, remedy: str, *, discard: bool
) -> None:
    """Refuse to replace `branch` if commits in no module would be lost; with `discard`, warn.

    `remedy` is the command that would save them.
    """
    unsaved = unsaved_commits(repo, folder, branch_ref(branch), plan.onto)
    if unsaved.resolved:
        text = unsaved.resolutions(branch)
        plan.warnings.append(f"{text}; `portkit undo` brings that branch back")
    if unsaved.commits:
        _refuse(plan, unsaved.listing(branch), remedy + unsaved.flags, discard=discard)


def guard_landing(
    repo: Repo, folder: str, branch: str, plan: Result, remedy: str, *, discard: bool
) -> bool:
    """Like `guard_unsaved`, for a merge into `branch`: its history stays, but its files do not.

    Return whether the folder's modules are newer than the branch's.
    """
    unsaved = unsaved_commits(repo, folder, branch_ref(branch), plan.onto)
    selected = {record.module for record in plan.commits if record.module}
    if left_out := [name for name in unsaved.modules if name not in selected]:
        plan.warnings.append(
            f"the merge takes these modules off {branch}, as they are not selected: "
            + listed(left_out, _MOST_SHOWN)
        )
    if not (unsaved.commits or unsaved.resolved):
        return unsaved.restacked
    # The modules of a consolidated fork add up to it, though they match none of its commits.
    tip = repo.objects.commit(resolve_commit(repo, branch_ref(branch)))
    rebuilt: list[Rebuilt] = []
    if os.path.isdir(folder):
        starts = map(repo.objects.tree_of, {*merge_bases(repo, tip.oid, plan.onto), plan.onto})
        with reading(folder):
            rebuilt = [rebuild(repo, folder, start, selected) for start in starts]
    if any(made.tree == tip.tree for made in rebuilt):
        return unsaved.restacked
    # A fix that was refreshed into the folder may have been changed there since.
    tips = tips_ever_read(repo, folder)
    read = [oid for oid in walk(repo, [tip.oid], [plan.onto]) if oid.startswith(tips)]
    saved = walk(repo, read, [plan.onto]) if read else {}
    taken = [commit for commit in unsaved.commits if commit.oid in saved]
    if changed := [commit for commit in taken if not _is_undone(repo, commit, tip, rebuilt)]:
        plan.warnings.append(
            "the folder has changed these commits' lines since it took them, and the merge follows "
            "it: " + listed([f"{short(c.oid)} ({c.subject})" for c in changed], _MOST_SHOWN)
        )
        unsaved = unsaved._replace(commits=[c for c in unsaved.commits if c not in changed])
    if not unsaved.commits and (not unsaved.resolved or tip.oid in saved):
        return unsaved.restacked
    text = unsaved.listing(branch) if unsaved.commits else unsaved.resolutions(branch)
    _refuse(plan, text, remedy + unsaved.flags, discard=discard)
    return unsaved.restacked


def _is_undone(repo: Repo, commit: Commit, tip: Commit, rebuilt: list[Rebuilt]) -> bool:
    """Whether the folder is back to the lines before a fix that the branch still has."""
    fix = Draft("", None, repo.objects.tree_of(commit.parents[0]), commit.tree)
    return already_contains(repo, tip.tree, fix.base, fix.tree) and any(
        not made.conflicts and final_tree(repo, [fix], made.tree) not in (None, made.tree)
        for made in rebuilt
    )


def _refuse(plan: Result, text: str, remedy: str, *, discard: bool) -> None:
    if not discard:
        raise PortkitError(text, f"Keep them with `{remedy}`, or give them up with --discard.")
    plan.warnings.append(f"{text}\nThey are discarded; `portkit undo` brings them back.")


def unsaved_commits(repo: Repo, folder: str, branch: str, onto: str) -> Unsaved:
    """Find the commits on `branch` that are neither in a module of `folder` nor in `onto`.

    What `apply` itself committed counts as held, whatever has become of its module since.
    """
    tip = resolve_commit(repo, branch, "--branch")
    target = repo.objects.commit(resolve_commit(repo, onto, "--onto"))
    beyond = walk(repo, [tip], [target.oid])
    if not beyond:
        return Unsaved([], [], [])
    with updating(folder, dry_run=True) as update:
        start = None if applied_commits(repo, tip) else target.oid
        flags = f" --onto {short(start)}" if start else ""
        try:
            options = RefreshOptions(branch, start, upstream=[target.oid])
            comparison = BranchComparison(repo, update, options)
            verdicts = comparison.group_by_module()
        except PortkitError:
            # Such as a merge of unrelated history, which cannot be sorted into modules.
            commits = load_commits(repo, list(beyond))
            return Unsaved([commit for commit in commits if not source_of(commit.message)], [], [])
        built = _built_by_apply(repo, branch, comparison.base)
        names = [verdict.module for verdict in verdicts if verdict.module in comparison.modules]
        moved = cache(lambda: rebuild(repo, folder, target.tree, names) if names else None)
        lost = {draft.origin or "" for draft in comparison.passed_over if draft.origin in beyond}
        restacked = any(map(comparison.is_outdated, verdicts))
        resolved: dict[str, None] = {}
        for verdict in verdicts:
            comparison.judge(verdict)
            for commit in _differing(comparison, verdict):
                if commit.origin not in beyond:
                    continue
                if commit.source and commit.origin in built:
                    resolved[verdict.module] = None
                elif not _survives(comparison, commit, target.tree, moved()):
                    lost.add(commit.origin)
    commits = load_commits(repo, [oid for oid in beyond if oid in lost])
    flags += " --absorb" if comparison.upstream_merge else ""
    return Unsaved(commits, list(resolved), names, flags, restacked)


def _survives(
    comparison: BranchComparison, commit: Draft, target: str, moved: Rebuilt | None
) -> bool:
    """Whether a commit's change is in the tree `target`, or in what the modules make of that."""

    def is_in(tree: str) -> bool:
        return already_contains(comparison.repo, tree, commit.base, commit.tree)

    if moved and is_in(comparison.base_tree):
        # It takes a module's lines back, which any tree without that module seems to have done.
        return not moved.conflicts and is_in(moved.tree)
    return is_in(target) or bool(moved and is_in(moved.tree))


def _built_by_apply(repo: Repo, branch: str, base: str) -> set[str]:
    log = reflog(repo, branch)
    tips = [oid for oid, reason in log.items() if reason.startswith("portkit: apply")]
    return set(walk(repo, tips, [base])) if tips else set()


def _differing(comparison: BranchComparison, verdict: ModuleVerdict) -> list[Draft]:
    """The verdict's commits that its module, as it is in the folder, would not bring back."""
    if verdict.state == "unchanged":
        return []
    commits = verdict.commits
    if verdict.state in ("ahead", "dropped"):
        commits = [commit for commit in commits if commit.source is None]
    module = comparison.modules.get(verdict.module)
    if module is None:
        return commits
    repo = comparison.repo
    comparison.starting_trees.put(module)
    changes = comparison.starting_trees.changes(module)
    tree = final_tree(repo, changes, verdict.drafts[0].base)
    if not changes or tree is None:
        return commits
    return [
        commit for commit in commits if not already_contains(repo, tree, commit.base, commit.tree)
    ]
