from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import click

from portkit.cli.render_hunks import show_taken
from portkit.cli.session import Session, with_session
from portkit.conflicts.choose import Side
from portkit.port.decide import take


@click.command("take")
@with_session
@click.argument("side", type=click.Choice(["upstream", "vendor", "both", "suggestion"]))
@click.argument("names", nargs=-1, required=True, metavar="ID-or-PATH...")
def command(session: Session, side: Side | Literal["suggestion"], names: Sequence[str]) -> None:
    """Resolve hunks in the conflict's worktree.

    A path stands for every open hunk in that file or folder, and `.` for all. `both` puts
    upstream's lines first. Lines outside those hunks stay as they are, your own edits included.
    """
    taken, stop = take(session.repo, side, names)
    payload = {
        "status": "ok",
        "taken": [hunk.id for hunk in taken],
        "open": [hunk.id for hunk in stop.hunks],
        "unresolved": stop.unresolved,
    }
    session.emit(payload, lambda: show_taken(side, taken, stop))
