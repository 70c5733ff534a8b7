from __future__ import annotations

import click

from portkit.cli.conflict_worktree import step_outside
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, warn
from portkit.port.user_actions import SAVED, abort


@click.command("abort")
@with_session
def command(session: Session) -> None:
    """Give up the operation in progress. Conflicts resolved so far are remembered."""
    operation, saved = abort(step_outside(session))
    branch, warnings = operation.result.branch, operation.result.warnings

    def show() -> None:
        warn(*warnings)
        echo(f"Aborted the {operation.options.command}; branch {branch} was not written.")
        if saved:
            echo(f"Your work so far is saved as {saved} ({SAVED}).")

    session.emit({"status": "ok", "branch": branch, "saved": saved, "warnings": warnings}, show)
