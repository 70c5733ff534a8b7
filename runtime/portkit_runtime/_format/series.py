"""Which modules a patches folder holds, and the order that its `series` gives them."""

from __future__ import annotations

import os

from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.files import folder_entries, read_text
from portkit_runtime._format.manifest import MANIFEST, PATCH_SUFFIXES, Module, load_module

SERIES = "series"
UPDATE = ".portkit-update"
"""Where a folder's new modules are prepared. The file `plan` is in it while they move in."""
_MERGED = "After a `git merge`, `portkit refresh --from-merge` mends the series."


def load_folder(folder: str) -> list[Module]:
    """Every module of a patches folder, in series order."""
    return [load_module(os.path.join(folder, name)) for name in module_names(folder)]


def module_names(folder: str) -> list[str]:
    """The names in `series`, then by name any module that it leaves out. Reads no manifest."""
    if os.path.exists(os.path.join(folder, UPDATE, "plan")):
        raise PatchError(
            f"{folder}: an update of this folder is under way, or was interrupted",
            "`portkit list --patches` on it waits for the update, or puts the folder back.",
        )
    present = [name for name in folder_entries(folder) if _holds_module(folder, name)]
    series = os.path.join(folder, SERIES)
    known = set(present)
    names: dict[str, None] = {}
    for line in read_text(series).split("\n") if os.path.lexists(series) else ():
        name = series_name(line)
        if name in names:
            raise PatchError(f"{series}: {name!r} is listed twice", f"Remove one. {_MERGED}")
        if name and name not in known:
            hint = nearest(name, present) or "Remove the line, or restore the module."
            hint += f" {_MERGED}"
            if name.startswith("<<<<<<<"):
                hint = f"Resolve the conflict markers in it. {_MERGED}"
            elif name.split()[0].endswith(PATCH_SUFFIXES):
                hint = (
                    "This is a quilt series. Adopt it into another folder with "
                    "`portkit new --from-series FILE --patches DIR`."
                )
            raise PatchError(f"{series}: {name!r} is not a folder with a {MANIFEST}", hint)
        if name:
            names[name] = None
    return [*names, *(name for name in present if name not in names)]


def series_name(line: str) -> str:
    """The module that a line of `series` names; empty for a comment or a blank line."""
    return line.partition("#")[0].strip().removesuffix("/").rstrip()


def _holds_module(folder: str, entry: str) -> bool:
    """Whether a folder is a module. One that lost its manifest counts, so loading reports it."""
    path = f"{folder}/{entry}"
    if entry.startswith((".", "_")):
        return False
    if os.path.lexists(f"{path}/{MANIFEST}"):
        return True
    return os.path.isdir(path) and any(
        name in ("hooks.py", "files") or name.endswith(PATCH_SUFFIXES)
        for name in folder_entries(path)
    )
