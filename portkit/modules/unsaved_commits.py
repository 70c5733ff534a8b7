"""The commits that replacing a branch would lose."""

from __future__ import annotations

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import walk
from portkit.git.log import reflog
from portkit.git.merge.trees import already_contains
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.model import Commit, Result
from portkit.modules.applied_branch import applied_commits
from portkit.modules.drafts import Draft
from portkit.modules.folder import updating
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict, RefreshOptions
from portkit.modules.trailers import source_of
from portkit.port.branch import branch_ref
from portkit.replay.loop import final_tree
from portkit.text import plural, short

_MOST_SHOWN = 10


def guard_unsaved(
    repo: Repo, folder: str, branch: str, plan: Result, remedy: str, *, discard: bool
) -> None:
    """Refuse to replace `branch` if commits in no module would be lost; with `discard`, warn.

    `remedy` is the command that would save them.
    """
    lost, resolved = unsaved_commits(repo, folder, branch_ref(branch), plan.onto)
    if resolved:
        plan.warnings.append(
            f"{branch} had conflicts resolved or clean-ups made in {', '.join(resolved)}, which "
            "were never refreshed into the folder; `portkit undo` brings that branch back"
        )
    if not lost:
        return
    text = f"{branch} has {plural(len(lost), 'commit')} that no module holds:"
    text += "".join(f"\n  {short(commit.oid)} {commit.subject}" for commit in lost[:_MOST_SHOWN])
    if len(lost) > _MOST_SHOWN:
        text += f"\n  and {len(lost) - _MOST_SHOWN} more"
    if not discard:
        raise PortkitError(text, f"Keep them with `{remedy}`, or give them up with --discard.")
    plan.warnings.append(f"{text}\nThey are discarded; `portkit undo` brings them back.")


def unsaved_commits(
    repo: Repo, folder: str, branch: str, onto: str
) -> tuple[list[Commit], list[str]]:
    """Find the commits on `branch` that are neither in a module of `folder` nor in `onto`.

    What `apply` itself committed counts as held, whatever has become of its module since. Also
    return the modules that it committed in another form than the folder's.
    """
    tip = resolve_commit(repo, branch, "--branch")
    target = repo.objects.commit(resolve_commit(repo, onto, "--onto"))
    beyond = walk(repo, [tip], [target.oid])
    if not beyond:
        return [], []
    with updating(folder, dry_run=True) as update:
        try:
            options = RefreshOptions(branch, None if applied_commits(repo, tip) else target.oid)
            comparison = BranchComparison(repo, update, options)
            verdicts = comparison.group_by_module()
        except PortkitError:
            # Such as a merge of upstream, which cannot be sorted into modules.
            commits = load_commits(repo, list(beyond))
            by_hand = [commit for commit in commits if not source_of(commit.message)]
            return by_hand, []
        built = _built_by_apply(repo, branch, comparison.base)
        lost = [commit for commit in comparison.passed_over if commit.origin in beyond]
        resolved: dict[str, None] = {}
        for verdict in verdicts:
            comparison.judge(verdict)
            for commit in _differing(comparison, verdict):
                if commit.origin not in beyond:
                    continue
                if commit.source and commit.origin in built:
                    resolved[verdict.module] = None
                elif not already_contains(repo, target.tree, commit.base, commit.tree):
                    lost.append(commit)
    return load_commits(repo, [commit.origin or "" for commit in lost]), list(resolved)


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
