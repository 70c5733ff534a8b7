"""What is installed: folders of modules, and packages' versions.

Metadata is read directly, because `importlib.metadata` is slow to import.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

from portkit_runtime._format.errors import PatchError

GROUP = "portkit.patches"
Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


def search_path(path: Folders = None) -> list[str]:
    """The folders of modules: those given, those in PORTKIT_PATH, then the installed ones."""
    given = [path] if isinstance(path, (str, os.PathLike)) else list(path or ())
    if "" in given:
        raise PatchError("an empty path names no folder", 'Write "." for the working directory.')
    # An empty entry does not stand for the working directory, as it does in PATH.
    given += filter(None, os.environ.get("PORTKIT_PATH", "").split(os.pathsep))
    return list(dict.fromkeys([*map(os.path.abspath, given), *_entry_point_folders()]))


def _entry_point_folders() -> list[str]:
    """The folders of modules that installed packages name, found without importing them."""
    search = _deliberate_path()
    # An editable install's own folder may well be the working directory.
    roots = [*search, *filter(os.path.isabs, sys.path)]
    folders = []
    for info in (info for folder in search for info in metadata_folders(folder)):
        for value in _entry_points(_read(os.path.join(info, "entry_points.txt"))):
            places = (
                os.path.join(root, *value.split(".")) for root in (os.path.dirname(info), *roots)
            )
            folder = next(filter(os.path.isdir, places), None) or _mapped_folder(value)
            if folder is None:
                raise PatchError(
                    f"{info}: the {GROUP} entry point {value!r} is not a folder of that package",
                    "Give the dotted name of the folder that holds the modules, and reinstall.",
                )
            folders.append(folder)
    return folders


def _mapped_folder(dotted: str) -> str | None:
    """The folder of a package that an editable install serves through its own finder."""
    from importlib.machinery import PathFinder

    top, *rest = dotted.split(".")
    for finder in sys.meta_path:
        spec = None if finder is PathFinder else finder.find_spec(top, None)
        for location in (spec and spec.submodule_search_locations) or ():
            if os.path.isdir(folder := os.path.join(location, *rest)):
                return folder
    return None


def _deliberate_path() -> list[str]:
    """`sys.path` without the working directory or the script's, which Python adds unasked."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    try:
        unasked = {os.path.realpath("."), script and os.path.dirname(os.path.realpath(script))}
    except OSError:
        unasked = set()
    return [
        folder
        for folder in dict.fromkeys(sys.path)
        if os.path.isabs(folder)
        and (folder.endswith("-packages") or os.path.realpath(folder) not in unasked)
    ]


def _entry_points(text: str) -> Iterator[str]:
    _, _, section = text.partition(f"[{GROUP}]")
    for line in map(str.strip, section.splitlines()):
        if line.startswith("["):
            return
        if "=" in line and not line.startswith(("#", ";")):
            yield line.partition("=")[2].strip()


def version_of(top: str, root: str) -> str | None:
    """The version of the package `top` in the folder `root`, and not of another copy of it."""
    info = metadata_of(top, root)
    return _version(info) if info else None


def metadata_of(top: str, root: str) -> str | None:
    """The `.dist-info` or `.egg-info` folder of the package `top` in the folder `root`."""
    beside = metadata_folders(root)
    for info in sorted(beside, key=lambda info: not _is_named(info, top)):
        if _is_named(info, top) or _lists(info, top):
            return info
    for info in (info for folder in sys.path for info in metadata_folders(folder)):
        if _is_editable_at(info, root):
            return info
    return None


def metadata_folders(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [
        os.path.join(folder, name) for name in names if name.endswith(("dist-info", "egg-info"))
    ]


def _is_named(info: str, top: str) -> bool:
    name = os.path.splitext(os.path.basename(info))[0].partition("-")[0]
    return name.lower().replace(".", "_") == top.lower()


def _lists(info: str, top: str) -> bool:
    if names := _read(os.path.join(info, "top_level.txt")).split():
        return top in names
    record = "\n" + _read(os.path.join(info, "RECORD"))
    return f"\n{top}/" in record or f"\n{top}.py," in record


def _is_editable_at(info: str, root: str) -> bool:
    text = _read(os.path.join(info, "direct_url.json"))
    if '"editable"' not in text:
        return False
    import json
    from urllib.parse import unquote

    try:
        project = os.path.realpath(unquote(json.loads(text)["url"]).removeprefix("file://"))
    except (ValueError, KeyError, TypeError):
        return False
    root = os.path.realpath(root)
    return project in (root, os.path.dirname(root))


def _version(info: str) -> str | None:
    text = _read(os.path.join(info, "METADATA")) or _read(os.path.join(info, "PKG-INFO"))
    return text.partition("\nVersion:")[2].partition("\n")[0].strip() or None


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""
