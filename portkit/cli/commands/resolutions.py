"""`portkit resolutions`: the remembered resolutions of conflicts."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

import click

from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.conflicts.memory.storage import (
    Replacement,
    Stored,
    TextEdit,
    forget_memo,
    load_memo,
    share_memo,
    stored_memos,
)
from portkit.diff.three_way import ConflictHunk, Piece
from portkit.errors import PortkitError
from portkit.text import plural

_names_argument = click.argument("names", nargs=-1, metavar="[ID|PATH]...")
_SHORTEST_ID = 4

Row = dict[str, Any]


@click.group("resolutions", invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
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
    rows = [_row(stored) for stored in _select(session, ())]
    _answer(session, rows, "" if rows else "No resolutions are remembered.")


@command.command("show")
@with_session
@_names_argument
def show_resolutions(session: Session, names: Sequence[str]) -> None:
    """Show what resolutions do; by default all of them."""
    rows = []
    for stored in _select(session, names):
        row = _row(stored)
        if row["error"] and not names:
            rows.append(row | {"diff": ""})
            continue
        memo = load_memo(stored)
        lines = (line for edit in (memo.resolution, *memo.elsewhere) for line in _describe(edit))
        rows.append(row | {"diff": "\n".join(lines)})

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
    chosen = [stored for stored in _select(session, names) if not stored.shared]
    for stored in chosen:
        load_memo(stored)
    rows = [_row(share_memo(stored, session.settings)) for stored in chosen]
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
    chosen = _select(session, names)
    rows = [_row(stored) for stored in chosen]
    for stored in chosen:
        forget_memo(stored)
    commit = " Commit the removal of the shared ones." if any(s.shared for s in chosen) else ""
    _answer(session, rows, f"Forgot {plural(len(rows), 'resolution')}.{commit}")


def _select(session: Session, names: Sequence[str]) -> list[Stored]:
    """The memos that `names` mean, or all of them if there are no names."""
    rows = {stored: _row(stored) for stored in stored_memos(session.repo, session.settings)}
    everything = sorted(rows, key=lambda stored: rows[stored]["saved"] or "")
    if not names:
        return everything
    paths = {stored: row["path"] for stored, row in rows.items()}
    chosen = []
    for name in names:
        from_here = os.path.relpath(name or ".", session.repo.cwd)
        path = from_here if from_here in paths.values() else name
        found = [stored for stored in everything if paths[stored] == path]
        if not found and len(name) >= _SHORTEST_ID:
            found = [stored for stored in everything if stored.id.startswith(name)]
            if len({stored.id for stored in found}) > 1:
                raise PortkitError(f"several resolutions start with {name}", "Give the whole id.")
        if not found:
            raise PortkitError(
                f"no resolution is remembered for {name!r}",
                "`portkit resolutions list` shows their ids and paths.",
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def _row(stored: Stored) -> Row:
    row: Row = stored._asdict() | dict.fromkeys(("path", "subject", "saved", "error"))
    try:
        memo = load_memo(stored)
    except PortkitError as error:
        return row | {"also_edits": [], "error": f"{error.message}. {error.hint}"}
    row.update(path=memo.resolution.path, subject=memo.subject, saved=memo.saved)
    return row | {"also_edits": [edit.path for edit in memo.elsewhere]}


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


def _describe(edit: TextEdit | Replacement) -> Iterator[str]:
    if isinstance(edit, Replacement):
        yield f"{edit.path}: {_outcome(edit)}"
        return
    yield f"{edit.path}:" + (f" mode {edit.mode}" if edit.mode else "")
    for splice in edit.splices:
        yield "@@"
        parts: list[Sequence[Piece]] = [
            splice.before[-2:],
            splice.old,
            splice.new,
            splice.after[:2],
        ]
        for sign, pieces in zip(" -+ ", parts, strict=True):
            text = "".join(map(_marked, pieces)).replace("\0", "")
            yield from (sign + line for line in text.splitlines())


def _marked(piece: Piece) -> str:
    if not isinstance(piece, ConflictHunk):
        return piece
    _, ours, theirs = ("".join(f"{line.rstrip()}\n" for line in side) for side in piece.lines())
    return f"<<<<<<< target\n{ours}=======\n{theirs}>>>>>>> change\n"


def _outcome(edit: Replacement) -> str:
    if edit.entry is None:
        return "deleted"
    sides = dict(zip(edit.when[1:], ("target's", "change's"), strict=False))
    if edit.entry in sides:
        return f"the {sides[edit.entry]} version"
    return f"set to {edit.entry.mode} {edit.entry.oid}"
