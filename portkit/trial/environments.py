"""The Python environment that the user is working in, which need not be portkit's own."""

from __future__ import annotations

import json
import os
import shutil
import sys

import portkit_runtime
from portkit.errors import PortkitError
from portkit.process import run_command
from portkit_runtime._format.installed import search_path

_TOOL_MARKS = ("uv-receipt.toml", "pipx_metadata.json")
"""Files that uv and pipx leave in the environment of a tool."""
_ASK_FOR_FOLDERS = """\
import json, sys
sys.path = [*filter(None, sys.path), sys.argv[1]]
from portkit_runtime._format.installed import search_path
sys.path.pop()
print(json.dumps(search_path()))
"""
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


def installed_folders(python: str) -> list[str]:
    """The folders of modules that `python` finds, in PORTKIT_PATH and in installed packages."""
    if python == sys.executable:
        return search_path()
    ours = os.path.dirname(os.path.dirname(os.path.abspath(portkit_runtime.__file__)))
    env = {**os.environ, "PORTKIT_PATCHES": "", "PORTKIT_DEFAULTS": "off"}
    outcome = run_command([python, "-c", _ASK_FOR_FOLDERS, ours], ".", _PATIENCE, env=env)
    last = outcome.output.strip().rpartition("\n")[2]
    if outcome.result != "passed" or not last.startswith("["):
        raise PortkitError(
            f"cannot check with {python}: {last or outcome.reason or 'it gave no answer'}",
            "Activate the environment that runs the program, or name its Python with --python.",
        )
    return list(json.loads(last))
