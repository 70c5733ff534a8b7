"""The options that find a patches folder and choose modules in it."""

from __future__ import annotations

import functools
import os
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import click

from portkit.cli.completion import module_names, tag_names, tags_and_names
from portkit.cli.session import Session
from portkit.errors import GitError, PortkitError
from portkit.modules.folder import shown
from portkit.modules.selection import SelectionArgs
from portkit_runtime._format.manifest import check_name

Command = Callable[..., Any]

patches_option = click.option(
    "--patches", metavar="DIR", type=click.Path(), help="The folder of modules.  [default: patches]"
)


def _check_tags(ctx: click.Context, param: click.Parameter, tags: Sequence[str]) -> list[str]:
    for tag in tags:
        check_name(tag, "--tag")
    return list(dict.fromkeys(tags))


give_tags_option = click.option(
    "--tag",
    "tags",
    multiple=True,
    metavar="TAG",
    callback=_check_tags,
    shell_complete=tag_names,
    help="Give new modules this tag. Repeats.",
)


def patches_folder(session: Session, given: str | None, *, must_exist: bool = True) -> str:
    """Return the absolute path of --patches, or of the default folder, which may be absent."""
    if given is None:
        return os.path.abspath(session.settings.path(session.settings.patches))
    if not os.path.isdir(given) and (must_exist or os.path.lexists(given) or not given):
        raise PortkitError(f"--patches {given} is not a folder", "Name a folder of patch modules.")
    return os.path.abspath(given)


def backups_folder(session: Session) -> str:
    """Where the last version of a replaced or dropped module is kept."""
    try:
        return os.path.join(session.repo.common_dir, "portkit", "replaced")
    except GitError:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        return os.path.join(state, "portkit", "replaced")


def refresh_command(session: Session, branch: str, folder: str, onto: str | None = None) -> str:
    """The command line that keeps the branch's edits in this folder."""
    words = ["portkit", "refresh", "--branch", branch]
    words += ["--patches", shown(folder)] if folder != patches_folder(session, None) else []
    return shlex.join(words + (["--onto", onto] if onto else []))


_SELECTION = [
    click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=module_names),
    click.option(
        "--tag",
        "tags",
        multiple=True,
        metavar="TAG",
        shell_complete=tag_names,
        help="Take the modules with this tag. Repeats.",
    ),
    click.option(
        "--without",
        multiple=True,
        metavar="TAG",
        shell_complete=tags_and_names,
        help="Leave out this tag or module. Repeats.",
    ),
    click.option("--all", "everything", is_flag=True, help="Take every module in the folder."),
    patches_option,
]


def selection_options(function: Command) -> Command:
    """Add the options that choose modules, as `choice`. It goes below `with_session`."""

    @functools.wraps(function)
    def command(session: Session, patches: str | None, **options: Any) -> Any:
        typed = (options.pop(name) for name in ("names", "tags", "without", "everything"))
        choice = SelectionArgs(patches_folder(session, patches), *typed)
        return function(session, choice=choice, **options)

    for option in reversed(_SELECTION):
        command = option(command)
    return command
