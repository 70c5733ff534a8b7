"""The Python that the user is working in, which need not be portkit's own."""

from __future__ import annotations

import os
import shutil
import sys

from portkit.errors import PortkitError
from portkit.process import run_command

_TOOL_MARKS = ("uv-receipt.toml", "pipx_metadata.json")
"""Files that uv and pipx leave in the environment of a tool."""
_PATIENCE = 60


def active_python() -> str:
    """The active virtual environment's Python; for portkit as a tool, the one on PATH; or ours."""
    active = os.environ.get("VIRTUAL_ENV")
    found = None
    if active and os.path.realpath(active) != os.path.realpath(sys.prefix):
        found = shutil.which(os.path.join(active, "bin", "python"))
    elif any(os.path.exists(os.path.join(sys.prefix, mark)) for mark in _TOOL_MARKS):
        found = shutil.which("python") or shutil.which("python3")
    return found or sys.executable


def unpatched_environment() -> dict[str, str]:
    """The variables for a Python process in which no module is active."""
    return {**os.environ, "PORTKIT_PATCHES": "", "PORTKIT_DEFAULTS": "off"}


def ask_python(python: str, code: str, *arguments: str) -> str:
    """Run `code`, and return the JSON list that it prints last."""
    command = [python, "-c", code, *arguments]
    outcome = run_command(command, ".", _PATIENCE, env=unpatched_environment())
    last = outcome.output.strip().rpartition("\n")[2]
    if outcome.result != "passed" or not last.startswith("["):
        raise PortkitError(
            f"cannot check with {python}: {last or outcome.reason or 'it gave no answer'}",
            "Activate the environment that runs the program, or name its Python with --python.",
        )
    return last
