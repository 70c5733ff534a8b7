"""Where a plugin's files are on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path


def python_files_under(top: str) -> Iterator[str]:
    """The Python files under a folder, outside hidden folders and virtual environments."""
    for folder, folders, names in os.walk(top):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        paths = (os.path.join(folder, name) for name in names if name.endswith(".py"))
        yield from filter(os.path.isfile, paths)


def top_package(file: Path) -> Path | None:
    """The outermost package that holds the file. One folder in a row may lack `__init__.py`."""
    top, gap = None, 0
    for folder in file.parents:
        if (folder / "__init__.py").is_file():
            top, gap = folder, 0
        elif (gap := gap + 1) > 1 or (folder / "pyproject.toml").exists():
            break
    return top
