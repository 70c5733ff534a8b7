"""What `run`, `verify` and `test` share: choosing modules as the run time finds them."""

from __future__ import annotations

import os
import shutil
import sys

import click

from portkit.checks.compile import interpreter as configured_interpreter
from portkit.cli.selection_options import SelectionArgs
from portkit.cli.session import Session
from portkit.cli.terminal import Styled, styled
from portkit.errors import PortkitError
from portkit_runtime._format.installed import search_path
from portkit_runtime._format.selection import Selection, select, split_selectors

_COLOURS = {"applied": "green", "passed": "green", "failed": "red", "already upstream": "cyan"}


def select_as_at_run_time(choice: SelectionArgs) -> Selection:
    """PORTKIT_PATH and installed packages are searched too, and `tag:NAME` is understood."""
    names, tags = split_selectors(
        [name for text in choice.names for name in text.split(",") if name]
    )
    folders = search_path(choice.folders)
    selection = select(folders, names, [*tags, *choice.tags], choice.without, choice.everything)
    if not selection.modules:
        raise PortkitError(
            "no module is selected", "Give NAME or --tag TAG, or --all and --patches DIR."
        )
    return selection


python_option = click.option(
    "--python", metavar="PROGRAM", help="The interpreter to use, if not portkit's own."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600,
    metavar="SECONDS",
    help="Give up on a process after this long (default 600).",
)


def interpreter(session: Session, given: str | None) -> str:
    """As an absolute path, since tests run in another folder."""
    name = given or configured_interpreter(session.settings) or sys.executable
    found = shutil.which(name)
    if found is None:
        raise PortkitError(f"there is no interpreter {name}", "Name one with --python.")
    return os.path.abspath(found)


def coloured(state: str) -> Styled:
    return styled(state, _COLOURS.get(state, "yellow"))
