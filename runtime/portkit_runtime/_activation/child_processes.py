"""Passing the active modules on to the processes that this one starts."""

from __future__ import annotations

import os
import sys

from portkit_runtime._activation.report import say
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import bundled_folder
from portkit_runtime._typing import Mapping, Sequence

BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot")
"""On PYTHONPATH, this folder's `sitecustomize` does the job of portkit.pth."""
_replaced: dict[str, tuple[str | None, str]] = {}
"""For each variable that was set here: what it was, and what it was set to."""


def variables(modules: Sequence[Module], base: Mapping[str, str], boot: bool) -> dict[str, str]:
    """What to add to the environment `base` for a Python process to activate these modules."""
    folders = [os.path.dirname(module.path) for module in modules]
    folders = [folder for folder in folders if folder != bundled_folder()]
    for folder in folders:
        if os.pathsep in folder:
            raise PatchError(f"{folder}: PORTKIT_PATH cannot hold {os.pathsep!r}", "Rename it.")
    folders += [os.path.abspath(it) for it in base.get("PORTKIT_PATH", "").split(os.pathsep) if it]
    added = {
        "PORTKIT_PATCHES": ",".join(module.name for module in modules),
        "PORTKIT_PATH": os.pathsep.join(_unshadowed(list(dict.fromkeys(folders)), modules)),
    }
    search = base.get("PYTHONPATH", "")
    if boot and BOOT not in search.split(os.pathsep):
        added["PYTHONPATH"] = os.pathsep.join(filter(None, [BOOT, search]))
    return added


def _unshadowed(folders: list[str], modules: Sequence[Module]) -> list[str]:
    """Order the folders so that a child finds, under each name, the module that is meant."""

    def hides_one(folder: str) -> bool:
        return any(
            os.path.dirname(module.path) != folder and os.path.isdir(f"{folder}/{module.name}")
            for module in modules
        )

    return sorted(folders, key=hides_one)


def export(modules: Sequence[Module]) -> None:
    """With no modules, the environment goes back to what it was, less any selection."""
    before = dict(os.environ)
    for name, (old, ours) in _replaced.items():
        if os.environ.get(name) == ours:
            os.environ.pop(name) if old is None else os.environ.update({name: old})
    _replaced.clear()
    os.environ.pop("PORTKIT_PATCHES", None)
    if modules:
        for name, value in variables(modules, os.environ, boot=not _starts_itself()).items():
            _replaced[name] = (os.environ.get(name), value)
            os.environ[name] = value
    if before != dict(os.environ):
        _retire_fork_server()


def warn_of_running_workers() -> None:
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.active_children():
        say("warning: workers that are already running stay unpatched", "Activate before them.")


def _starts_itself() -> bool:
    """Python reads no .pth file after `pip install --target`, nor from a source tree."""
    return any(
        folder.endswith("-packages") and os.path.exists(os.path.join(folder, "portkit.pth"))
        for folder in sys.path
        if folder not in os.environ.get("PYTHONPATH", "").split(os.pathsep)
    )


def _retire_fork_server() -> None:
    """Its workers would get the old modules. Once let go, it ends when the last of them does."""
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    if server is not None and server._forkserver_pid is not None:
        os.close(server._forkserver_alive_fd)
        server._forkserver_pid = server._forkserver_alive_fd = server._forkserver_address = None
