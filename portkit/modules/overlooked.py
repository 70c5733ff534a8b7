"""Files of a patches folder that would be lost: nothing applies them, or git ignores them."""

from __future__ import annotations

import os
from collections.abc import Iterator

from portkit.git.ignored import ignored_files
from portkit.modules.folder import shown
from portkit.text import listed
from portkit_runtime._format.mailbox import DIFF_START
from portkit_runtime._format.manifest import PATCH_SUFFIXES, Module
from portkit_runtime._format.series import SERIES, load_folder

_MOST_NAMED = 10
_HEAD = 1 << 16
"""How much of a file with another suffix is searched for a diff."""
_NO_PATCHES = (".py", ".pyc", ".md", ".rst", ".toml", ".orig", ".rej", ".bak", "~")


def overlooked_files(folder: str) -> list[str]:
    """Warn of each patch that no module applies, and of the module files that git ignores."""
    if not os.path.isdir(folder):
        return []
    folder = os.path.abspath(folder)
    used = [path for module in load_folder(folder) for path in _files_of(module)]
    known = set(used)
    warnings = [
        f"nothing applies {shown(path)}: put it beside a module's patch.toml, named *.patch or "
        "listed in `patches`"
        for path in _files_under(folder)
        if path not in known and _is_patch(path)
    ]
    kept = [path for path in (os.path.join(folder, SERIES), *used) if os.path.lexists(path)]
    if ignored := ignored_files(folder, [os.path.relpath(path, folder) for path in kept]):
        names = [shown(os.path.join(folder, path)) for path in ignored]
        warnings.append(
            f"git ignores {listed(names, _MOST_NAMED)}, so a clone would lack part of a module; "
            "use `git add --force`"
        )
    return warnings


def _files_of(module: Module) -> Iterator[str]:
    yield module.manifest
    yield from (os.path.join(module.path, name) for name in module.patches)
    yield from map(module.file_path, (*module.files, *module.files_of_patches))
    if module.hooks:
        yield module.hooks


def _files_under(folder: str) -> Iterator[str]:
    for top, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (os.path.join(top, name) for name in sorted(names) if not name.startswith("."))


def _is_patch(path: str) -> bool:
    name = path.lower()
    if os.path.splitext(name)[1] in (".gz", ".bz2", ".xz"):
        name = os.path.splitext(name)[0]
    if name.endswith((*PATCH_SUFFIXES, ".mbox", ".eml")):
        return True
    if name.endswith(_NO_PATCHES) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return bool(DIFF_START.search(file.read(_HEAD)))
