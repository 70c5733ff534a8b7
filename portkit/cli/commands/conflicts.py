from __future__ import annotations

from collections.abc import Sequence

import click

from portkit.cli.render_hunks import show_briefs
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo
from portkit.conflicts.brief import brief_hunks, brief_payload
from portkit.port.decide import current_stop, select_hunks


@click.command("conflicts")
@with_session
@click.argument("names", nargs=-1, metavar="[ID-or-PATH]...")
def command(session: Session, names: Sequence[str]) -> None:
    """Show the open hunks of the current stop.

    Each is two small diffs: what upstream did and in which commits, and what the vendor did and
    why. Long diffs are cut, unless you name the hunk or its file.
    """
    stop = current_stop(session.repo)
    if stop is None:
        session.emit(
            {"status": "ok", "hunks": []}, lambda: echo("No port is stopped at a conflict.")
        )
        return
    result, settings = stop.operation.result, stop.operation.settings
    hunks = select_hunks(stop, names) if names else stop.hunks
    session.progress("Reading upstream's history", 0, 0)
    briefs = brief_hunks(session.repo, result, settings, hunks, stop.contents.tree)
    session.emit(
        brief_payload(result, briefs, stop.unresolved),
        lambda: show_briefs(stop, briefs, in_full=bool(names)),
    )
