"""Merging all of a folder but the code: its series, manifests, hooks and notes.

Each module starts with the patches of one side. The merged code is written over those later.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from portkit.diff.three_way import ConflictHunk, merge_lines
from portkit.modules.folder import edit_series, files_in
from portkit.modules.manifest_writer import remove_keys, rename_references, set_keys
from portkit.modules.merging.sides import FolderVersions
from portkit.modules.merging.three_way import both_changed, changed_side, merge_names, merge_text
from portkit.port.at_once.draft import take_side
from portkit.text import to_bytes, to_text
from portkit_runtime._format.files import read_toml
from portkit_runtime._format.manifest import MANIFEST, Module
from portkit_runtime._format.series import SERIES

Content = tuple[bytes, int] | None
"""A file's bytes, or a link's target, with its kind and its owner's right to run it."""
_OURS_WILL_DO = ("base", "patches", "refreshed")


class MergedFiles:
    """Builds the merged folder at `path`."""

    def __init__(
        self, versions: FolderVersions, path: Path, settled: Callable[[str], Path | None]
    ) -> None:
        """`settled` gives the checkout's copy of a file, if git or the user has merged that."""
        self._versions, self._path, self._settled = versions, path, settled
        self.names = merge_names(*(list(version.modules) for version in versions))
        self.conflicts: list[str] = []
        """The files that both sides changed in the same place, and that are not code."""

    def write(self) -> None:
        self._path.mkdir()
        texts = (_read(version.path / SERIES) or (b"", 0) for version in self._versions)
        pieces = merge_lines(ConflictHunk(*(to_text(data) for data, _ in texts)))
        both = to_bytes(take_side(pieces, lambda hunk: hunk.ours + hunk.theirs))
        (self._path / SERIES).write_bytes(edit_series(both, self.names, self.names, self._renamed))
        self._write_loose_files()
        for name in self.names:
            self._write_module(name, [version.modules.get(name) for version in self._versions])

    @property
    def _renamed(self) -> dict[str, str]:
        return self._versions.ours.renamed | self._versions.theirs.renamed

    def _write_loose_files(self) -> None:
        modules = {m.name for version in self._versions for m in version.modules.values()}
        for path in {path for version in self._versions for path in files_in(version.path)}:
            if path != SERIES and path.split("/")[0] not in modules:
                self._write_file(path, [version.path / path for version in self._versions])

    def _write_module(self, name: str, modules: list[Module | None]) -> None:
        folders = [Path(module.path) if module else self._path / ".absent" for module in modules]
        sources = [_patch_files(module) for module in modules]
        stored = [
            [(path, _read(folder / path)) for path in paths]
            for folder, paths in zip(folders, sources, strict=True)
        ]
        side = 2 if stored[0] == stored[1] and modules[2] else 1
        for path in sources[side]:
            _copy(folders[side] / path, self._path / name / path)
        others = {path for folder in folders for path in files_in(folder)}.difference(*sources)
        for path in others:
            files = [folder / path for folder in folders]
            self._write_file(f"{name}/{path}", files, is_code=path.startswith("files/"))
        manifest = self._path / name / MANIFEST
        if manifest.exists() and f"{name}/{MANIFEST}" not in self.conflicts:
            table = read_toml(str(manifest))
            listed = read_toml(str(folders[side] / MANIFEST)).get("patches", [])
            if table.get("patches", []) != listed:
                set_keys(manifest.parent, {"patches": listed})
            if any(old in str(table) for old in self._renamed):
                rename_references(manifest.parent, self._renamed)

    def _write_file(self, path: str, files: Sequence[Path], *, is_code: bool = False) -> None:
        contents, target = [_read(file) for file in files], self._path / path
        if not both_changed(*contents) or is_code:
            side = files[contents.index(changed_side(*contents), 1)]
            _copy((None if is_code else self._settled(path)) or side, target)
        elif settled := self._settled(path):
            _copy(settled, target)
        else:
            if target.name == MANIFEST and contents[1] and contents[2]:
                contents = _with_merged_keys(files, self._path / ".manifest")
            texts = [to_text(content[0]) if content else "" for content in contents]
            merged = merge_text(*texts) if contents[1] and contents[2] else None
            _copy(files[1] if contents[1] else files[2], target)
            if merged is None or target.is_symlink():
                self.conflicts.append(path)
            else:
                target.write_bytes(to_bytes(merged))


def _with_merged_keys(manifests: Sequence[Path], scratch: Path) -> list[Content]:
    """The three manifests, each with the merged value of every key that can have one."""
    tables = [read_toml(str(path)) if path.exists() else {} for path in manifests]
    values: dict[str, Any] = {}
    for key in dict.fromkeys([*tables[1], *tables[2]]):
        found = [table.get(key) for table in tables]
        if not both_changed(*found):
            continue
        if key in _OURS_WILL_DO:
            values[key] = found[1] or found[2]
        elif key != "rules" and all(isinstance(value or [], list) for value in found):
            values[key] = merge_names(*(value or [] for value in found))
    scratch.mkdir()
    contents = []
    for path in (manifests[0] if tables[0] else manifests[1], *manifests[1:]):
        shutil.copyfile(path, scratch / MANIFEST)
        set_keys(scratch, values)
        if any("refreshed" not in table for table in tables[1:]):
            remove_keys(scratch, ["refreshed"])
        contents.append(_read(scratch / MANIFEST))
    shutil.rmtree(scratch)
    return contents if tables[0] else [None, *contents[1:]]


def _patch_files(module: Module | None) -> Collection[str]:
    if module is None:
        return ()
    return (*module.patches, *(f"files/{path}" for path in module.files_of_patches))


def _read(path: Path) -> Content:
    if path.is_symlink():
        return os.fsencode(os.readlink(path)), 0
    return (path.read_bytes(), path.stat().st_mode & 0o100100) if path.is_file() else None


def _copy(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=False)


def differing_files(first: Path, second: Path, paths: Collection[str]) -> set[str]:
    """Those of the paths at which two folders differ."""
    return {path for path in paths if _read(first / path) != _read(second / path)}
