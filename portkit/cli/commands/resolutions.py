from __future__ import annotations

import os
from collections.abc import Sequence

import click

from portkit.cli.session import Session, json_option, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.conflicts.memory.listing import Row, memo_diff, memo_row, select_memos
from portkit.conflicts.memory.storage import forget_memo, load_memo, share_memo
from portkit.text import plural

_names_argument = click.argument("names", nargs=-1, metavar="[ID|PATH]...")


@click.group("resolutions", invoke_without_command=True)
@json_option
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """List, share or forget remembered resolutions.

    Name one by its id, or all of a file's by the file's path in the repository.
    """
    if as_json:
        ctx.meta["as_json"] = True
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_resolutions)


@command.command("list")
@with_session
def list_resolutions(session: Session) -> None:
    """List this clone's resolutions and the team's, oldest first."""
    rows = [memo_row(stored) for stored in select_memos(session.repo, session.settings)]
    _answer(session, rows, "" if rows else "No resolutions are remembered.")


@command.command("show")
@with_session
@_names_argument
def show_resolutions(session: Session, names: Sequence[str]) -> None:
    """Show what resolutions do; by default all of them."""
    rows = []
    for stored in select_memos(session.repo, session.settings, names):
        row = memo_row(stored)
        rows.append(row | {"diff": "" if row["error"] and not names else memo_diff(stored)})

    def show() -> None:
        for row in rows:
            if row["error"]:
                warn(row["error"])
                continue
            made_for = f", for {row['subject']}" if row["subject"] else ""
            echo(styled(f"resolution {row['id']}", "yellow"), f", saved {row['saved']}{made_for}")
            for line in row["diff"].split("\n"):
                echo(styled(line, {"+": "green", "-": "red"}.get(line[:1])))

    session.emit({"status": "ok", "resolutions": rows}, show)


@command.command("share")
@with_session
@_names_argument
def share_resolutions(session: Session, names: Sequence[str]) -> None:
    """Move resolutions, by default all, to the folder that the team commits."""
    chosen = [
        stored
        for stored in select_memos(session.repo, session.settings, names)
        if not stored.shared
    ]
    for stored in chosen:
        load_memo(stored)
    rows = [memo_row(share_memo(stored, session.settings)) for stored in chosen]
    folder = os.path.relpath(session.settings.path(session.settings.resolutions))
    done = f"Moved {plural(len(rows), 'resolution')} to {folder}. Commit that folder."
    _answer(session, rows, done if rows else "There is nothing new to share.")


@command.command("forget")
@with_session
@_names_argument
@click.option("--all", "everything", is_flag=True, help="Forget every resolution.")
def forget_resolutions(session: Session, names: Sequence[str], everything: bool) -> None:
    """Delete resolutions, shared ones too, so that their conflicts stop a port again."""
    if bool(names) == everything:
        raise click.UsageError("Give ids or paths, or else --all.")
    chosen = select_memos(session.repo, session.settings, names)
    rows = [memo_row(stored) for stored in chosen]
    for stored in chosen:
        forget_memo(stored)
    commit = " Commit the removal of the shared ones." if any(s.shared for s in chosen) else ""
    _answer(session, rows, f"Forgot {plural(len(rows), 'resolution')}.{commit}")


def _answer(session: Session, rows: list[Row], summary: str) -> None:
    def show() -> None:
        echo_table([_cells(row) for row in rows if not row["error"]])
        for row in rows:
            if row["error"] and os.path.lexists(row["file"]):
                warn(row["error"])
        if summary:
            echo(summary)

    session.emit({"status": "ok", "resolutions": rows}, show)


def _cells(row: Row) -> list[str]:
    others = f" (and {plural(len(row['also_edits']), 'other file')})" if row["also_edits"] else ""
    where = "shared" if row["shared"] else "local"
    return [styled(row["id"], "yellow"), where, row["saved"], row["path"] + others, row["subject"]]
