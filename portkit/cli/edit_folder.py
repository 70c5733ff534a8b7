"""What `edit` and `drop` share: change the folder, then say what else had to change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from portkit.cli.selection_options import backups_folder, patches_folder
from portkit.cli.session import Session
from portkit.cli.terminal import echo, warn
from portkit.modules.editing.stack import BaseFinder, Edited
from portkit.modules.folder import Update, updating
from portkit.text import short

onto_option = click.option(
    "--onto", metavar="REF", help="Prove it on this upstream.  [default: the modules' base]"
)


def base_finder(session: Session, onto: str | None) -> BaseFinder:
    return BaseFinder(session.repo, onto, session.settings.upstream)


def edit_folder(
    session: Session,
    patches: str | None,
    edit: Callable[[Update], Edited],
    done: str,
    fields: dict[str, Any],
) -> None:
    """Make an edit and answer, with the sentence `done` or with JSON that has these `fields`."""
    backups = backups_folder(session)
    with updating(patches_folder(session, patches)) as update:
        edited = edit(update)
        update.commit(backups)

    def show() -> None:
        warn(*edited.warnings)
        echo(done)
        if edited.updated:
            echo(f"Updated `requires` in {', '.join(edited.updated)}.")
        if edited.rewritten:
            echo(f"Gave the patches of {', '.join(edited.rewritten)} their new context.")
        if edited.base:
            echo(f"Proved by applying the folder to {short(edited.base)}.")

    session.emit({"status": "ok", **fields, **asdict(edited), "backups": backups}, show)
