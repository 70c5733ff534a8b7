"""Continuing, skipping, aborting, undoing and showing an operation."""

from __future__ import annotations

from portkit.conflicts.choose import settled_merge
from portkit.conflicts.lost_edits import undone_work
from portkit.conflicts.memory.record import remember
from portkit.errors import PortkitError
from portkit.git.commits import committer_identity, write_commit
from portkit.git.refs import read_ref, update_ref
from portkit.git.repo import Repo
from portkit.git.worktree import Contents
from portkit.model import Cause, Conflict, Progress, Result
from portkit.port import journal
from portkit.port.branch import branch_ref, claim_branch, move_branch
from portkit.port.check_resolution import resolution_warnings
from portkit.port.journal import Operation
from portkit.port.operation import (
    abandon,
    accept_resolution,
    advance,
    has_landed,
    land,
    refuse_if_under_way,
    under_way,
)
from portkit.port.stop import conflict_worktree, open_worktree, replayed_head
from portkit.port.unresolved_conflicts import (
    UnresolvedError,
    marked_paths,
    refuse_unresolved,
    untouched_paths,
    worktree_problem,
)
from portkit.replay.loop import leave_out
from portkit.text import listed, short

SAVED = "refs/portkit/saved"
_MOST_NAMED = 20


def latest(repo: Repo) -> tuple[Operation, bool] | None:
    """Return the operation to show, and whether it is unfinished. Nothing is written."""
    operation = journal.load(repo)
    if operation and has_landed(repo, operation):
        return operation, False
    if operation and operation.stopped and operation.phase != "aborting":
        return _as_seen_here(repo, operation), True
    last = journal.load(repo, journal.LAST)
    return (last, False) if last else None


def resume(
    repo: Repo, progress: Progress, *, branch: str | None = None, force: bool = False
) -> Operation:
    """Take the worktree as the conflict's resolution, and go on."""
    with journal.locked(repo):
        operation = _stopped(repo, "continue")
        result = operation.result
        committer = committer_identity(repo)
        if branch is not None or force:
            name = (result.branch or "") if branch is None else branch
            operation.previous = claim_branch(repo, name, force=force)
            result.branch = operation.options.branch = name
        if result.conflict is None:
            land(repo, operation)
            return operation
        contents = _read_worktree(repo, operation, with_new=result.conflict.at_once)
        if contents is None:
            open_worktree(repo, operation)
            raise UnresolvedError(
                operation,
                "the conflict's worktree was missing or unfinished, so it has been laid out again",
                "Resolve the conflict there, then run `portkit continue`.",
            )
        # Many missing files are a damaged worktree, not a decision.
        few = len(contents.missing) <= _MOST_NAMED and contents.tree != repo.empty_tree
        judged = contents._replace(missing=[]) if result.conflict.at_once and few else contents
        refuse_unresolved(repo, operation, result.conflict, judged)
        progress("Checking the resolution", 0, 1)
        faults = resolution_warnings(repo, operation, result.conflict.merge, contents.tree)
        _take_resolution(repo, operation, result.conflict, contents, progress)
        advance(repo, operation, committer, progress)
        # Said once, and kept out of the journal, as a later stop may mend them.
        result.warnings += faults
        return operation


def skip(repo: Repo, progress: Progress) -> Operation:
    """Leave the conflicting change out, and go on."""
    with journal.locked(repo):
        operation = _stopped(repo, "skip")
        conflict = operation.result.conflict
        if conflict is None:
            raise PortkitError("no conflict is left to skip", "Finish with `portkit continue`.")
        if conflict.at_once:
            raise PortkitError(
                "`skip` leaves out one change, but this stop holds the conflicts of them all",
                "Keep upstream's side with `portkit take upstream PATH`. To leave a whole change "
                "out, `portkit abort` and start again without it, or with --no-at-once.",
            )
        committer = committer_identity(repo)
        contents = _read_worktree(repo, operation)
        if contents and (saved := _save_unless(repo, operation, contents, conflict.merge.tree)):
            operation.result.warnings.append(f"edits made before a skip are saved as {saved}")
        paths = ", ".join(file.path for file in conflict.merge.files)
        reason = f"skipped at a conflict in {paths}" if paths else "skipped at a conflict"
        cause: Cause | None = None
        for culprit in conflict.culprits:
            if culprit.role == "landed":
                reason += f"; upstream landed another version as {short(culprit.commit)}"
                cause = "landed"
        leave_out(operation.result.commits[conflict.index], "excluded", reason, cause)
        advance(repo, operation, committer, progress)
        return operation


def abort(repo: Repo) -> tuple[Operation, str | None]:
    """Give the operation up, and return it with the commit that keeps any work done by hand."""
    with journal.locked(repo):
        operation = _stopped(repo, "abort")
        result = operation.result
        saved = None
        result.warnings = []  # Those so far were about a port that will not be made.
        if result.conflict and (contents := _read_worktree(repo, operation)):
            merge = result.conflict.merge
            # `git reset --hard` before giving up is a habit, not a resolution.
            wiped = contents.tree == result.conflict.onto_tree
            if not wiped and not worktree_problem(repo, operation, contents):
                subject = _subject(result, result.conflict)
                remember(repo, merge, contents.tree, subject, pending=contents.unmerged)
            saved = _save_unless(repo, operation, contents, merge.tree)
        if saved is None and any(record.resolved for record in result.commits):
            saved = _save(repo, replayed_head(operation))
        operation.phase = "aborting"
        journal.save(repo, operation)
        abandon(repo, operation)
        return operation, saved


def undo(repo: Repo) -> Operation:
    """Put the branch back as it was before the last operation."""
    with journal.locked(repo):
        refuse_if_under_way(repo)
        operation = journal.load(repo, journal.LAST)
        if operation is None or operation.phase == "undone":
            raise PortkitError(
                "there is nothing to undo", "`portkit undo` takes back the last port or apply."
            )
        branch, head = operation.result.branch or "", operation.result.head
        now = read_ref(repo, branch_ref(branch))
        if now == head:
            _save(repo, head or "")
            move_branch(repo, branch, operation.previous, head, "undo")
        elif now != operation.previous:
            raise PortkitError(
                f"branch {branch} has changed since portkit left it at {short(head)}",
                "Undoing would discard that work. If you mean to, move it with `git branch`; "
                f"it was {f'at {operation.previous}' if operation.previous else 'absent'} before.",
            )
        operation.phase = "undone"
        journal.save(repo, operation, journal.LAST)
        return operation


def _stopped(repo: Repo, verb: str) -> Operation:
    """Return the stopped operation with its worktree repaired, or raise if there is none."""
    operation = under_way(repo)
    if operation is None:
        raise PortkitError(
            f"there is nothing to {verb}: no port is in progress",
            "`portkit status` shows the last one, and `portkit undo` takes it back.",
        )
    _as_seen_here(repo, operation)
    if operation.result.conflict and operation.phase == "conflict":
        conflict_worktree(repo).mend(replayed_head(operation), operation.result.conflict.merge)
    return operation


def _as_seen_here(repo: Repo, operation: Operation) -> Operation:
    """Correct the worktree's path, as the repository may have moved since the stop."""
    if operation.result.conflict:
        operation.result.conflict.worktree = conflict_worktree(repo).path
    return operation


def _read_worktree(repo: Repo, operation: Operation, *, with_new: bool = False) -> Contents | None:
    worktree = conflict_worktree(repo)
    is_there = operation.phase == "conflict" and worktree.exists()
    return worktree.read(with_new=with_new) if is_there else None


def unresolved_paths(repo: Repo, operation: Operation) -> list[str] | None:
    """Return the files that still need a person, or None if the worktree is gone."""
    conflict, contents = operation.result.conflict, _read_worktree(repo, operation)
    if conflict is None or contents is None:
        return None
    return sorted(
        {*marked_paths(repo, conflict, contents), *untouched_paths(repo, conflict, contents)}
    )


def _take_resolution(
    repo: Repo, operation: Operation, conflict: Conflict, contents: Contents, progress: Progress
) -> None:
    """Accept the worktree as the conflicting change's result, and remember the resolution."""
    merge, result = conflict.merge, operation.result
    if saved := _save_unless(repo, operation, contents, contents.tree):
        what = "commits made in the worktree were folded into one"
        if contents.untracked:
            what = f"untracked files were left out ({listed(contents.untracked, _MOST_NAMED)})"
        result.warnings.append(f"{what}; the originals are saved as {saved}")
    for verb, paths in (("added", contents.added), ("deleted", contents.missing)):
        if paths:
            result.warnings.append(
                f"{verb} in the worktree without telling git, and so on the branch too: "
                + listed(paths, _MOST_NAMED)
            )
    if contents.made_executable:
        result.warnings.append(
            "core.fileMode is false, so these files were not made executable in the port: "
            + listed(contents.made_executable, _MOST_NAMED)
        )
    subject = _subject(result, conflict)
    result.warnings += (f"{subject}: {loss}" for loss in undone_work(repo, merge, contents.tree))
    remember(repo, merge, contents.tree, subject)
    settled = settled_merge(repo, merge, contents.tree, [file.path for file in merge.files], "hand")
    accept_resolution(repo, result, conflict, settled, progress)


def _subject(result: Result, conflict: Conflict) -> str:
    """Return what a conflict is about, for a warning or a remembered resolution."""
    return result.origin if conflict.at_once else result.commits[conflict.index].subject


def _save_unless(repo: Repo, operation: Operation, contents: Contents, known: str) -> str | None:
    """Keep the worktree as a commit, unless all it holds is the tree `known`.

    What no commit should hold is moved out of it, with a warning.
    """
    if contents.unfit:
        folder = conflict_worktree(repo).move_out(contents.unfit)
        operation.result.warnings.append(
            f"left out, and moved from the worktree to {folder}: "
            + listed(contents.unfit, _MOST_NAMED)
        )
    if contents.everything == known and contents.head == replayed_head(operation):
        return None
    me = committer_identity(repo)
    message = "Work left in a conflict worktree\n"
    commit = write_commit(
        repo, contents.everything, [contents.head], message, author=me, committer=me
    )
    return _save(repo, commit)


def _save(repo: Repo, commit: str) -> str:
    """Point `SAVED` at `commit`. Its reflog keeps the earlier saves."""
    update_ref(repo, SAVED, commit, read_ref(repo, SAVED), "portkit: save")
    return commit
