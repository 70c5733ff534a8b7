from __future__ import annotations

import click

from portkit.cli.build_branch import report_result
from portkit.cli.conflict_worktree import step_outside
from portkit.cli.session import Session, with_session
from portkit.port.user_actions import skip


@click.command("skip")
@with_session
def command(session: Session) -> int:
    """Leave the conflicting change out and go on. The report lists it as excluded."""
    operation = skip(step_outside(session), session.progress)
    if operation.options.command == "refresh" and not operation.result.conflict:
        from portkit.cli.from_merge import finish_from_merge

        return finish_from_merge(session, operation)
    return report_result(session, operation.result, operation.options, operation.settings)
