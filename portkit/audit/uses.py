"""Whether a plugin uses a name that upstream lacks, which tells an addition from a dead patch."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from portkit.python.cache import LARGEST_SOURCE
from portkit.python.outline import last_name, outline_of
from portkit.python.plugin.folders import python_files_under, top_package
from portkit.python.plugin.sites import PluginScan
from portkit.python.replacements import VendorSource


class PluginUses:
    """Searches the whole of the packages that the scanned files are in."""

    def __init__(self, scan: PluginScan, vendor: VendorSource) -> None:
        self._scan, self._vendor = scan, vendor
        self._read = dict.fromkeys(scan.asked_for, True)

    def reads(self, attribute: str) -> bool:
        """Whether it reads an attribute of that name from any object."""
        if attribute not in self._read:
            trees = self._trees_with(f".{attribute}")
            self._read[attribute] = any(_reads(tree, attribute) for tree in trees)
        return self._read[attribute]

    def imports(self, module: str, name: str | None = None) -> bool:
        """Whether it imports the Python module, or that name from it."""
        outlines = (outline_of(tree, b"") for tree in self._trees_with(module, name or ""))
        imports = (item for outline in outlines for item in outline.imports)
        return any(item.module == module and name in (None, item.name) for item in imports)

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        paths = [file.path for file in self._scan.files]
        tops = filter(None, dict.fromkeys(top_package(Path(path)) for path in paths))
        paths += [path for top in tops for path in python_files_under(str(top))]
        files = (
            it for it in map(Path, dict.fromkeys(paths)) if it.stat().st_size <= LARGEST_SOURCE
        )
        return {str(file): file.read_bytes() for file in files}

    def _trees_with(self, *texts: str) -> Iterator[ast.Module]:
        for path, source in self._sources.items():
            if all(it.encode() in source for it in texts) and (file := self._vendor.read(path)):
                yield file.tree


def _reads(tree: ast.Module, attribute: str) -> bool:
    """Whether the code reads it, other than from `super()` or to assign it under the same name."""
    passed_on = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and attribute in map(last_name, node.targets):
            passed_on.add(node.value)
        elif isinstance(node, ast.Attribute) and node.attr == attribute:
            is_read = isinstance(node.ctx, ast.Load) and node not in passed_on
            if is_read and last_name(node.value) != "super":
                return True
    return False
