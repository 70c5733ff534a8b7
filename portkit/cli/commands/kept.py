from __future__ import annotations

import click

from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table
from portkit.port.kept import kept_folders, move_kept
from portkit.text import listed, plural

_MOST_NAMED = 5


@click.command("kept")
@with_session
@click.option("--move-to", metavar="DIR", help="Move them all out of the git directory, into DIR.")
def command(session: Session, move_to: str | None) -> None:
    """List the folders that were saved from conflict worktrees.

    They hold what fitted in no commit: nested repositories, submodules and ignored files in bulk.
    portkit never deletes them.
    """
    folders = kept_folders(session.repo) if move_to is None else move_kept(session.repo, move_to)

    def show() -> None:
        echo_table([[it.saved, it.path, listed(it.holds, _MOST_NAMED)] for it in folders])
        if not folders:
            echo("No folders are kept.")
        elif move_to is None:
            echo("Delete those that you do not need, or take them with --move-to DIR.")
        else:
            echo(f"Moved {plural(len(folders), 'folder')}.")

    session.emit({"status": "ok", "kept": [it._asdict() for it in folders]}, show)
