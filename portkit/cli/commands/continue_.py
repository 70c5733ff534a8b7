from __future__ import annotations

import click

from portkit.cli.build_branch import report_result
from portkit.cli.conflict_worktree import step_outside
from portkit.cli.render import EXIT_CODES
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import print_error
from portkit.port.unresolved_conflicts import UnresolvedError
from portkit.port.user_actions import resume
from portkit.report.payload import result_payload


@click.command("continue")
@with_session
@click.option("--branch", metavar="NAME", help="Put the result on this branch instead.")
@click.option("--force", is_flag=True, help="Replace the branch, whatever it holds now.")
def command(session: Session, branch: str | None, force: bool) -> int:
    """Go on after resolving a conflict.

    The worktree's tracked files are taken as they are, staged or not. Leftover markers are
    refused, and so is a conflicted file that was neither edited nor chosen with git add or git rm.
    """
    try:
        operation = resume(step_outside(session), session.progress, branch=branch, force=force)
    except UnresolvedError as error:
        message, hint = error.message, error.hint
        session.emit(
            result_payload(error.operation.result) | {"error": {"message": message, "hint": hint}},
            lambda: print_error(message, hint, as_json=False),
        )
        return EXIT_CODES["conflict"]
    if operation.options.command == "refresh" and not operation.result.conflict:
        from portkit.cli.from_merge import finish_from_merge

        return finish_from_merge(session, operation)
    return report_result(session, operation.result, operation.options, operation.settings)
