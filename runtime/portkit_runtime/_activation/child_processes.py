"""Passing the active modules on to the processes that this one starts."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from portkit_runtime._compat import retire_fork_server
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.variables import variables_for
from portkit_runtime._state.report import warn

_replaced: dict[str, tuple[str | None, str]] = {}
"""For each variable that was set here: what it was, and what it was set to."""
defaults: list[str] = []
"""The selectors that installed packages make active in every process."""
_also_exported: dict[str, str] = {}


def turn_defaults_off() -> None:
    """Keep children from the default selection. They are told by name what remains of it."""
    _also_exported["PORTKIT_DEFAULTS"] = "off"


def export(modules: Sequence[Module]) -> None:
    """Set `os.environ` so that children activate these modules. With none, restore it."""
    before = dict(os.environ)
    for name, (old, ours) in _replaced.items():
        if os.environ.get(name) == ours:
            del os.environ[name]
            if old is not None:
                os.environ[name] = old
    _replaced.clear()
    os.environ.pop("PORTKIT_PATCHES", None)
    wanted = variables_for(modules, os.environ, boot=not _starts_itself()) if modules else {}
    for name, value in (wanted | _also_exported).items():
        _replaced[name] = (os.environ.get(name), value)
        os.environ[name] = value
    if before != dict(os.environ):
        retire_fork_server()


def warn_of_running_workers() -> None:
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.active_children():
        warn("workers that are already running stay unpatched", "Activate before them.")


def _starts_itself() -> bool:
    """Whether children will read portkit.pth, unlike after `pip install --target`."""
    return any(
        folder.endswith("-packages") and os.path.exists(os.path.join(folder, name))
        for name in ("portkit.pth", "portkit_runtime.pth")
        for folder in sys.path
        if folder not in os.environ.get("PYTHONPATH", "").split(os.pathsep)
    )
