"""Making `pkgutil`, by which packages find their own plugins, list what modules add and remove."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

from portkit_runtime._imports.finder import Finder
from portkit_runtime._state import registry


def extend(pkgutil: Any) -> None:
    """Wrap `pkgutil.iter_modules`, once. With no module active, it lists what is on disk."""
    on_disk = pkgutil.iter_modules
    if on_disk.__code__.co_filename == __file__:
        return

    @functools.wraps(on_disk)
    def iter_modules(path: Any = None, prefix: str = "") -> Iterator[Any]:
        folders = path if path is None or isinstance(path, str) else list(path)
        found = {info.name: info for info in on_disk(folders, prefix)}
        changed = _changed_in(folders) if isinstance(folders, list) else set()
        for name in changed:
            listed = prefix + name.rpartition(".")[2]
            try:
                spec = Finder.find_spec(name, folders)
            except ModuleNotFoundError:
                found.pop(listed, None)
                continue
            if spec is not None:
                is_package = spec.submodule_search_locations is not None
                found[listed] = pkgutil.ModuleInfo(Finder, listed, is_package)
        yield from (found[name] for name in (sorted(found) if changed else found))

    pkgutil.iter_modules = iter_modules


def _changed_in(folders: list[Any]) -> set[str]:
    wanted = set(map(os.path.abspath, folders))
    return {
        name
        for active in registry.in_order()
        for name in (*active.added, *(h.import_name for h in active.hooks if h.kind == "overlay"))
        for folder in getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", ())
        if os.path.abspath(folder) in wanted
    }
