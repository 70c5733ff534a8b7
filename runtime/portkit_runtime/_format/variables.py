"""The environment variables that make a Python process activate modules."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import bundled_folder

ON_ERROR = "PORTKIT_ON_ERROR"
DISABLE = "PORTKIT_DISABLE"
VERIFYING = "PORTKIT_VERIFYING"
REPORT_DIR = "PORTKIT_REPORT_DIR"
BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot")
"""On PYTHONPATH, this folder's `sitecustomize` does the job of portkit.pth."""


def disabled() -> list[str]:
    """The names and `tag:` selectors that PORTKIT_DISABLE turns off."""
    return os.environ.get(DISABLE, "").replace(",", " ").split()


def variables_for(modules: Sequence[Module], base: Mapping[str, str], boot: bool) -> dict[str, str]:
    """What to add to the environment `base` for a Python process to activate these modules."""
    homes = dict.fromkeys(os.path.dirname(module.path) for module in modules)
    folders = [folder for folder in homes if folder != bundled_folder()]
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


def cache_folder(name: str) -> str | None:
    """A folder of the cache, or None if it is unusable or another user could put code in it."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("PORTKIT_CACHE") or os.path.join(home, "portkit")
    if not os.path.isabs(folder):
        return None
    folder = os.path.join(folder, name)
    try:
        os.makedirs(folder, 0o755, exist_ok=True)
        found = os.stat(folder)
    except OSError:
        return None
    return folder if found.st_uid in (0, os.getuid()) and not found.st_mode & 0o022 else None
