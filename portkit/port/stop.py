"""Stopping at a conflict: the worktree, and keeping what the operation needs from `git gc`."""

from __future__ import annotations

from portkit.conflicts.explain import explain_conflict
from portkit.git.commits import write_commit
from portkit.git.refs import find_commit, set_ref
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.git.worktree import Worktree
from portkit.model import Entry
from portkit.port import journal
from portkit.port.journal import Operation
from portkit.replay.loop import write_commits

KEEP_REF = "refs/portkit/pin"


def conflict_worktree(repo: Repo) -> Worktree:
    return Worktree(repo, journal.state_path(repo, "worktree"))


def stop(repo: Repo, operation: Operation, committer: str) -> None:
    """Commit what has been replayed, explain the conflict, and lay it out in the worktree."""
    result = operation.result
    result.status = "conflict"
    write_commits(repo, result, committer, signoff=operation.options.signoff)
    explain_conflict(repo, result)
    if operation.options.dry_run:
        repo.objects.flush()
    else:
        open_worktree(repo, operation)


def replayed_head(operation: Operation) -> str:
    """Return the last commit made so far, or the target if there is none."""
    made = [record.ported for record in operation.result.commits if record.ported]
    return made[-1] if made else operation.result.onto


def open_worktree(repo: Repo, operation: Operation) -> None:
    """Save the operation, and check its conflict out in the worktree for a person."""
    lay_out(repo, operation)
    operation.phase = "conflict"
    journal.save(repo, operation)


def lay_out(repo: Repo, operation: Operation) -> None:
    """Check the conflict out. If portkit is killed now, the next command does it afresh."""
    conflict = operation.result.conflict
    assert conflict is not None
    worktree = conflict_worktree(repo)
    conflict.worktree = worktree.path
    operation.phase, operation.stopped = "opening", True
    protect_from_gc(repo, operation)
    journal.save(repo, operation)
    worktree.show(replayed_head(operation), conflict.merge)


def protect_from_gc(repo: Repo, operation: Operation) -> None:
    """Point a ref at a commit that reaches every object the journal names."""
    result = operation.result
    commits = [find_commit(repo, KEEP_REF), replayed_head(operation), operation.previous]
    trees = []
    entries = []
    for record in result.commits:
        trees.append(record.tree)
        commits.append(record.source)
        if record.change:
            trees += [record.change.base, record.change.tree]
            commits.append(record.change.parent)
    if result.conflict:
        trees.append(result.conflict.merge.tree)
        for file in result.conflict.merge.files:
            entries += [entry for entry in (file.base, file.ours, file.theirs) if entry]
    entries += [Entry("40000", tree) for tree in dict.fromkeys(trees) if tree]
    tree = edit_tree(repo, None, {str(number): entry for number, entry in enumerate(entries)})
    parents = [oid for oid in dict.fromkeys(commits) if oid and find_commit(repo, oid)]
    set_ref(repo, KEEP_REF, write_commit(repo, tree, parents, "Objects of a port in progress\n"))


def release(repo: Repo) -> None:
    """Remove the conflict worktree, and the ref that protects the operation's objects."""
    conflict_worktree(repo).remove()
    set_ref(repo, KEEP_REF, None)
