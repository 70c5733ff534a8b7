"""Handing a stop to the team's own command, and judging what it did."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from portkit.conflicts.brief import brief_hunks, brief_payload
from portkit.conflicts.choose import settled_merge
from portkit.conflicts.file import read_conflict, text_of
from portkit.conflicts.lost_edits import undone_work
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.conflicts.resolvers.soundness import is_sound
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.conflicts.upstream_edits import stopped_change
from portkit.diff.three_way import ConflictHunk, decode_lines
from portkit.errors import GitError
from portkit.files import write_atomically
from portkit.git.process import user_environment
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, entry_at
from portkit.model import Conflict, Merge, Progress
from portkit.port.decide import BRIEF_VARIABLE, OpenStop, brief_path, read_stop
from portkit.port.journal import Operation
from portkit.port.stop import conflict_worktree, lay_out
from portkit.port.unresolved_conflicts import worktree_problem
from portkit.process import run_command
from portkit.replay.loop import write_commits
from portkit.text import listed, to_text

COMMAND = "command"
"""Marks an outside resolver's work, as a built-in resolver's name does."""

_LAST_OUTPUT_LINES = 5


class _RefusedError(Exception):
    """The command's work cannot be used; the message says why."""


def resolve_outside(repo: Repo, operation: Operation, committer: str, progress: Progress) -> bool:
    """Run `resolver_command` at the conflict, and say whether it settled all of it.

    The conflict's merge takes in the work that passes. Laying that out throws the rest away.
    """
    operation.result.status = "conflict"
    write_commits(repo, operation.result, committer, signoff=operation.options.signoff)
    lay_out(repo, operation)
    progress("Running the resolver command", 0, 0)
    before = read_stop(repo, operation)
    conflict, worktree = before.conflict, conflict_worktree(repo)
    try:
        _run(repo, before)
        conflict.merge = _judge(repo, before)
    except _RefusedError as error:
        warning = f"the resolver command's work was thrown away: {error}"
        operation.result.warnings.append(_at_stop(before, warning))
    finally:
        with suppress(FileNotFoundError):
            os.remove(brief_path(repo))
        if worktree.exists():
            with suppress(GitError):
                worktree.delete({*worktree.read().untracked} - {*before.contents.untracked})
    return conflict.merge.clean


def _at_stop(stop: OpenStop, warning: str) -> str:
    """Name the change in a warning, which is still shown at later stops."""
    subject = stop.operation.result.commits[stop.conflict.index].subject
    return warning if stop.conflict.at_once else f"{subject}: {warning}"


def _run(repo: Repo, stop: OpenStop) -> None:
    result, settings = stop.operation.result, stop.operation.settings
    briefs = brief_hunks(repo, result, settings, stop.hunks, stop.contents.tree)
    brief = {"format": 1, **brief_payload(result, briefs, stop.unresolved)}
    write_atomically(brief_path(repo), json.dumps(brief).encode())
    done = run_command(
        settings.resolver_command or "",
        conflict_worktree(repo).path,
        settings.resolver_timeout,
        env=user_environment() | {BRIEF_VARIABLE: brief_path(repo)},
    )
    if done.exit_code != 0 or done.result != "passed":
        said = done.output.splitlines()[-_LAST_OUTPUT_LINES:]
        reason = f"it {done.reason}" if done.result == "failed" else done.reason
        raise _RefusedError("\n  ".join([f"{reason}.", *said]))


def _judge(repo: Repo, before: OpenStop) -> Merge:
    """Return the merge with the command's work in it. Files that it did not touch stay open."""
    operation, conflict, merge = before.operation, before.conflict, before.conflict.merge
    try:
        after = read_stop(repo, operation) if conflict_worktree(repo).exists() else None
    except GitError:
        after = None
    if after is None:
        raise _RefusedError("it damaged the worktree.")
    if problem := worktree_problem(repo, operation, after.contents):
        raise _RefusedError(f"{problem[0]}.")
    tree = after.contents.tree
    edited = [edit.path for edit in diff_trees(repo, merge.tree, tree)]
    if marked := [path for path in edited if path in after.unresolved]:
        raise _RefusedError(f"it left conflict markers in {listed(marked, 5)}.")
    settled = [file.path for file in merge.files if file.path not in after.unresolved]
    # A rule that failed, or a patch with nowhere to go, has no stages to be chosen.
    settled = [path for path in settled if path in edited or path in before.contents.unmerged]
    if not settled and (merge.files or not edited):
        raise _RefusedError("it settled no file.")
    if unsound := [path for path in edited if not _is_sound(repo, operation, conflict, tree, path)]:
        raise _RefusedError(f"its version of {listed(unsound, 5)} fails the soundness checks.")
    left = settled_merge(repo, merge, tree, settled, COMMAND)
    done = Merge(merge.tree, [file for file in merge.files if file.path in settled])
    warnings = [*undone_work(repo, done, tree)]
    added = sorted({*after.contents.untracked} - {*before.contents.untracked})
    if added:
        warnings.append(f"the resolver command's untracked files were left out: {listed(added, 5)}")
    operation.result.warnings += (_at_stop(before, warning) for warning in warnings)
    left.clean = not left.files
    return left


def _is_sound(repo: Repo, operation: Operation, conflict: Conflict, tree: str, path: str) -> bool:
    """Whether an edited file passes the resolvers' checks. Only text has any."""
    merge = conflict.merge
    text = text_of(repo, entry_at(repo, tree, path))
    if text is None:
        return True
    file = next((file for file in merge.files if file.path == path), None)
    if file and (marked := read_conflict(repo, merge.tree, file)):
        sides = marked.sides
    else:
        old = to_text(text_of(repo, entry_at(repo, merge.tree, path)) or b"")
        sides = ConflictHunk(old, old, to_text(text))
    result = operation.result
    change = stopped_change(repo, result, conflict)
    target = TargetHistory(repo, change, conflict.onto_tree, result.onto)
    return is_sound(decode_lines(text), Site(path, sides, target))
