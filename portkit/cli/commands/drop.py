from __future__ import annotations

import click

from portkit.cli.completion import own_names
from portkit.cli.edit_folder import base_finder, edit_folder, onto_option
from portkit.cli.selection_options import backups_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.errors import GitError
from portkit.modules.editing.drop import drop_modules
from portkit.modules.folder import shown


@click.command("drop")
@with_session
@click.argument("names", nargs=-1, required=True, metavar="NAME...", shell_complete=own_names)
@patches_option
@click.option("--force", is_flag=True, help="Drop it even if other modules require or build on it.")
@onto_option
def command(
    session: Session, names: tuple[str, ...], patches: str | None, force: bool, onto: str | None
) -> None:
    """Remove modules from the folder and its series. A copy of each is kept.

    The other modules must still apply without them, unless you give --force.
    """
    try:
        finder = base_finder(session, onto)
    except GitError:
        if onto:
            raise
        finder = None
    edit_folder(
        session,
        patches,
        lambda update: drop_modules(finder, update, names, force=force),
        f"Dropped {', '.join(names)}. A copy is in {shown(backups_folder(session))}.",
        {"dropped": list(names)},
    )
