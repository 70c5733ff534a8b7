from __future__ import annotations

import click

from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo
from portkit.port.user_actions import undo
from portkit.text import short


@click.command("undo")
@with_session
def command(session: Session) -> None:
    """Put back the branch that the last port or apply moved, unless it has changed since."""
    operation = undo(session.repo)
    branch, undone, head = operation.result.branch, operation.result.head, operation.previous
    what = f"Moved {branch} back to {short(head)}" if head else f"Deleted branch {branch}"
    session.emit(
        {"status": "ok", "branch": branch, "head": head, "undone": undone},
        lambda: echo(f"{what} (was {short(undone)})."),
    )
