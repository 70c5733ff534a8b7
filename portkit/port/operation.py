"""A port from start to finish: replay, stop or clean up, check, and move one branch."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext

from portkit.checks.runner import run_checks, validate_check_settings
from portkit.errors import PortkitError
from portkit.git.commits import committer_identity
from portkit.git.refs import read_ref
from portkit.git.repo import Repo
from portkit.model import Change, Conflict, Merge, Progress, ResolveMode, Result, no_progress
from portkit.port import journal
from portkit.port.branch import FAILED_CHECKS, branch_ref, claim_branch, move_branch
from portkit.port.journal import Operation, Options
from portkit.port.landing_merge import landing_merge, refuse_other_tip
from portkit.replay.doubled_blocks import warn_of_doubling
from portkit.replay.duplicates import mark_duplicates
from portkit.replay.loop import accept, replay_records, write_commits
from portkit.settings import Settings


def start(
    repo: Repo,
    make_plan: Callable[[], Result],
    options: Options,
    settings: Settings,
    progress: Progress = no_progress,
) -> Result:
    """Check that a port can begin, then call `make_plan` and port its result."""
    if options.branch is None and not options.dry_run:
        raise PortkitError(
            "no branch to put the result on", "Name one with --branch, or use --dry-run."
        )
    validate_check_settings(settings)
    with nullcontext() if options.dry_run else journal.locked(repo):
        if not options.dry_run:
            refuse_if_under_way(repo)
        previous = None
        if options.branch is not None:
            previous = claim_branch(repo, options.branch, force=options.force)
        committer = committer_identity(repo)
        result = make_plan()
        result.branch, result.dry_run = options.branch, options.dry_run
        return advance(repo, Operation(options, settings, result, previous), committer, progress)


def advance(repo: Repo, operation: Operation, committer: str, progress: Progress) -> Result:
    """Replay what is waiting, as far as the next conflict or the end."""
    options, result = operation.options, operation.result
    _replay(repo, operation, committer, progress)
    if result.conflict is not None:
        from portkit.port.stop import stop

        stop(repo, operation, committer)
        return result
    _finish(repo, operation, committer, progress)
    if not options.dry_run:
        land(repo, operation)
    return result


def _replay(repo: Repo, operation: Operation, committer: str, progress: Progress) -> None:
    """Replay up to the first conflict that the resolver command, if there is one, leaves too."""
    options, settings, result = operation.options, operation.settings, operation.result
    while True:
        conflict = result.conflict = replay_plan(
            repo, result, settings, progress, resolve=options.resolve, at_once=options.at_once
        )
        if conflict is None or not settings.resolver_command:
            return
        if options.dry_run:
            result.warnings.append("a dry run does not try the resolver command")
            return
        from portkit.port.outside_resolver import resolve_outside

        if not resolve_outside(repo, operation, committer, progress):
            return
        accept_resolution(repo, result, conflict, conflict.merge, progress)


def accept_resolution(
    repo: Repo, result: Result, conflict: Conflict, settled: Merge, progress: Progress
) -> None:
    """Take `settled` as the outcome of the conflicting change, or of all at a stop for all."""
    if conflict.at_once:
        from portkit.port.at_once.series import build_series, draft_plan

        build_series(repo, result, draft_plan(repo, result, progress), settled)
    else:
        accept(result.commits[conflict.index], settled, conflict.onto_tree)


def replay_plan(
    repo: Repo,
    plan: Result,
    settings: Settings,
    progress: Progress,
    *,
    resolve: ResolveMode = False,
    at_once: bool = False,
) -> Conflict | None:
    """Replay a plan's waiting records, and return the first conflict that needs a person.

    Remembered resolutions are reused; with `resolve`, the resolvers are tried too. With
    `at_once`, that conflict is the only one.
    """

    def resolver(merge: Merge, change: Change, tree: str) -> Merge:
        from portkit.conflicts.auto_resolve import auto_resolve

        return auto_resolve(
            repo, merge, change, tree, settings, resolve=resolve, onto=plan.onto, base=plan.base
        )

    waiting = {index: record.change for index, record in enumerate(plan.commits) if record.change}
    # What the replay notes of a patch is that a hunk's place was not certain.
    noted = {index: len(plan.commits[index].notes) for index in waiting if waiting[index].recipe}
    known = {index for index, record in enumerate(plan.commits) if record.tree}
    if at_once:
        from portkit.port.at_once.one_stop import replay_at_once

        conflict = replay_at_once(repo, plan, progress, resolver)
    elif conflict := replay_records(repo, plan.commits, plan.onto, progress, resolver):
        from portkit.port.at_once.one_stop import count_stops_ahead

        progress("Looking ahead", 0, 0)
        conflict.stops_ahead = count_stops_ahead(repo, plan, conflict, resolver)
    warn_of_doubling(repo, plan, known)
    mark_duplicates(repo, plan, waiting)
    for index, count in noted.items():
        record = plan.commits[index]
        plan.warnings += [f"{record.module}: {note}" for note in record.notes[count:]]
    return conflict


def _finish(repo: Repo, operation: Operation, committer: str, progress: Progress) -> None:
    """Clean up the replayed trees, write the commits and run the checks."""
    options, settings, result = operation.options, operation.settings, operation.result
    if options.fix_whitespace or settings.formatter:
        from portkit.cleanup.tidy import tidy

        progress("Cleaning up", 0, 0)
        onto_tree = repo.objects.tree_of(result.onto)
        tidy(repo, onto_tree, result.commits, settings, whitespace=options.fix_whitespace)
    sign = repo.flag("commit.gpgsign") and not options.dry_run
    result.head = write_commits(repo, result, committer, signoff=options.signoff, sign=sign)
    repo.objects.flush()
    result.checks = run_checks(repo, result, settings, progress, skip=not options.check)
    result.status = "checks-failed" if any(check.blocks for check in result.checks) else "ported"
    if options.merge_with:
        result.head = landing_merge(repo, operation, options.merge_with, committer, sign=sign)


def land(repo: Repo, operation: Operation) -> None:
    """Move the branch. The journal is written first, so `undo` is never without its record."""
    options, result = operation.options, operation.result
    assert result.branch is not None
    refuse_other_tip(operation)
    operation.phase = "landing"
    if operation.stopped:
        from portkit.port.stop import protect_from_gc

        protect_from_gc(repo, operation)
    journal.save(repo, operation)
    reason = f"{options.command} onto {result.onto}"
    if failed := [check.name for check in result.checks if check.blocks]:
        reason += FAILED_CHECKS + ",".join(failed)
    try:
        move_branch(repo, result.branch, result.head, operation.previous, reason)
    except PortkitError as error:
        if operation.stopped:
            error.hint += " The finished port is kept: `portkit continue` takes the same flags."
        else:
            journal.discard(repo)
        raise
    _conclude(repo, operation)


def _conclude(repo: Repo, operation: Operation) -> None:
    _release(repo, operation)
    journal.promote(repo)


def abandon(repo: Repo, operation: Operation) -> None:
    """Forget an operation without moving its branch."""
    _release(repo, operation)
    journal.discard(repo)


def _release(repo: Repo, operation: Operation) -> None:
    if operation.stopped:
        from portkit.port.stop import release

        release(repo)


def has_landed(repo: Repo, operation: Operation) -> bool:
    """Whether the operation has already moved its branch."""
    result = operation.result
    return (
        operation.phase == "landing"
        and read_ref(repo, branch_ref(result.branch or "")) == result.head
    )


def under_way(repo: Repo) -> Operation | None:
    """Return the unfinished operation, after tidying up a killed one. Hold the lock to call it."""
    operation = journal.load(repo)
    if operation is None:
        return None
    if has_landed(repo, operation):
        _conclude(repo, operation)
    elif operation.phase == "aborting" or not operation.stopped:
        abandon(repo, operation)
    else:
        return operation
    return None


def refuse_if_under_way(repo: Repo) -> None:
    if operation := under_way(repo):
        raise PortkitError(
            f"another {operation.options.command} is under way, onto branch "
            f"{operation.result.branch}",
            "See it with `portkit status`, then `portkit continue` or `portkit abort`.",
        )
