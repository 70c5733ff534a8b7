from __future__ import annotations

import click

from portkit.cli.completion import own_names
from portkit.cli.edit_folder import base_finder, edit_folder, onto_option
from portkit.cli.selection_options import patches_option
from portkit.cli.session import Session, with_session
from portkit.modules.editing.join import join_modules
from portkit.modules.editing.move import move_module
from portkit.modules.editing.rename import rename_module
from portkit.modules.editing.split import split_module

_name_option = click.option(
    "--name", "new", required=True, metavar="NEW", help="The name of the new module."
)


@click.group("edit")
def command() -> None:
    """Rename, move, join or split modules, with no branch.

    The new folder is applied first, and must give the same tree as the old one.
    """


@command.command("rename")
@with_session
@click.argument("old", shell_complete=own_names)
@click.argument("new")
@patches_option
@onto_option
def rename(session: Session, old: str, new: str, patches: str | None, onto: str | None) -> None:
    """Give a module another name. Branches built before still refresh."""
    finder = base_finder(session, onto)
    edit_folder(
        session,
        patches,
        lambda update: rename_module(finder, update, old, new),
        f"Renamed {old} to {new}.",
        {"module": new},
    )


@command.command("move")
@with_session
@click.argument("name", shell_complete=own_names)
@click.option("--before", metavar="OTHER", shell_complete=own_names, help="Put it before this one.")
@click.option("--after", metavar="OTHER", shell_complete=own_names, help="Put it after this one.")
@patches_option
@onto_option
def move(
    session: Session,
    name: str,
    before: str | None,
    after: str | None,
    patches: str | None,
    onto: str | None,
) -> None:
    """Move a module to another place in the series."""
    if (before is None) == (after is None):
        raise click.UsageError("Give one of --before and --after.")
    finder, other = base_finder(session, onto), before or after or ""
    edit_folder(
        session,
        patches,
        lambda update: move_module(finder, update, name, other, after=before is None),
        f"Moved {name} {'before' if before else 'after'} {other}.",
        {"module": name},
    )


@command.command("join")
@with_session
@click.argument("names", nargs=-1, required=True, metavar="NAME...", shell_complete=own_names)
@_name_option
@patches_option
@onto_option
def join(
    session: Session, names: tuple[str, ...], new: str, patches: str | None, onto: str | None
) -> None:
    """Make one module of several. NEW may be one of their names."""
    finder = base_finder(session, onto)
    edit_folder(
        session,
        patches,
        lambda update: join_modules(finder, update, names, new),
        f"Joined {', '.join(names)} into {new}.",
        {"module": new},
    )


@command.command("split")
@with_session
@click.argument("name", shell_complete=own_names)
@click.option(
    "--paths", required=True, multiple=True, metavar="GLOB", help="The paths to move. Repeats."
)
@_name_option
@patches_option
@onto_option
def split(
    session: Session,
    name: str,
    paths: tuple[str, ...],
    new: str,
    patches: str | None,
    onto: str | None,
) -> None:
    """Move what a module does to some paths into a new module, which follows it."""
    finder = base_finder(session, onto)
    edit_folder(
        session,
        patches,
        lambda update: split_module(finder, update, name, paths, new),
        f"Split {new} from {name}.",
        {"module": new},
    )
