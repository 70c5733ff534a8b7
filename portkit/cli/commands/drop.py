from __future__ import annotations

import click

from portkit.cli.completion import own_names
from portkit.cli.selection_options import backups_folder, patches_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo
from portkit.modules.edit import drop_modules
from portkit.modules.folder import shown, updating


@click.command("drop")
@with_session
@click.argument("names", nargs=-1, required=True, metavar="NAME...", shell_complete=own_names)
@patches_option
@click.option("--force", is_flag=True, help="Also remove it from other modules' requires.")
def command(session: Session, names: tuple[str, ...], patches: str | None, force: bool) -> None:
    """Remove modules from the folder and its series. A copy of each is kept."""
    backups = backups_folder(session)
    with updating(patches_folder(session, patches)) as update:
        updated = drop_modules(update, names, force=force)
        update.commit(backups)

    def show() -> None:
        echo(f"Dropped {', '.join(names)}. A copy is in {shown(backups)}.")
        if updated:
            echo(f"Updated `requires` in {', '.join(updated)}.")

    payload = {"status": "ok", "dropped": list(names), "updated": updated, "backups": backups}
    session.emit(payload, show)
