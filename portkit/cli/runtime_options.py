"""What `verify` and `test` share: the interpreter, the time limit and colours."""

from __future__ import annotations

import os
import shutil
import sys

import click

from portkit.checks.compile import interpreter as configured_interpreter
from portkit.cli.session import Session
from portkit.cli.terminal import Styled, styled
from portkit.errors import PortkitError
from portkit_runtime._format.states import APPLIED, FAILED, UPSTREAM

_COLOURS = {APPLIED: "green", "passed": "green", FAILED: "red", UPSTREAM: "cyan"}


python_option = click.option(
    "--python", metavar="PROGRAM", help="The interpreter to use, if not the default."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600,
    metavar="SECONDS",
    help="Give up on a process after this long (default 600).",
)


def interpreter(session: Session, given: str | None, default: str = sys.executable) -> str:
    """Return the Python to use, as an absolute path, since tests run in another folder."""
    name = given or configured_interpreter(session.settings) or default
    found = shutil.which(name)
    if found is None:
        raise PortkitError(f"there is no interpreter {name}", "Name one with --python.")
    return os.path.abspath(found)


def coloured(state: str) -> Styled:
    return styled(state, _COLOURS.get(state, "yellow"))
