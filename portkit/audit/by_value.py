"""Finding upstream's Python modules that hold their own reference to a patched name."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from portkit.audit.targets import has_package
from portkit.git.trees import list_files, read_file
from portkit.python.outline import DEFINITIONS, last_name, nested_statements, source_module
from portkit.python.parse import parse
from portkit.python.project import Project
from portkit.text import to_text
from portkit_runtime._format.layout import dotted_name, is_test

_FROM = re.compile(r"\n([ \t]*)from +([\w.]+) +import\b( *\([^)]*\)|(?:\\\r?\n|.)*)")
_WORD = re.compile(r"\w+")


class _Holder(NamedTuple):
    path: str
    name: str
    """What it calls the imported object."""
    uses: bool
    """It does more than pass the name on."""


class ValueImports:
    """Upstream's top-level `from module import name` statements, for some names."""

    def __init__(self, project: Project, names: set[str]) -> None:
        self._project = project
        self._text = cache(self._read)
        self._statements: dict[str, list[tuple[str, str, bool]]] = defaultdict(list)
        is_package, find = cache(partial(has_package, project)), cache(project.find)
        files = {
            path: entry.oid
            for path, entry in (list_files(project.repo, project.tree) if names else ())
            if path.endswith(".py") and entry.is_file and not is_test(path)
            if is_package(dotted_name(path).partition(".")[0])
        }
        # `git grep` is slower than this once there are a few dozen names.
        for path, source in zip(files, project.repo.objects.read_many(files.values()), strict=True):
            for indent, module, rest in _FROM.findall(f"\n{to_text(source)}"):
                for name in names.intersection(_WORD.findall(rest)):
                    origin = find(module, path if module[0] == "." else "").path
                    is_plain = not indent and not re.search(rf"#|\b{name}\s+as\b", rest)
                    self._statements[f"{origin}:{name}"].append((path, module, is_plain))

    def users(self, module: str, name: str) -> list[str]:
        """The targets that hold the same object and use it, as `package.module:name`."""
        waiting = [_Holder(self._project.find(module).path, name, False)]
        seen = {waiting[0][:2]: waiting[0]}
        while waiting:
            for holder in self._holders(*waiting.pop()[:2]):
                if seen.setdefault(holder[:2], holder) is holder:
                    waiting.append(holder)
        return sorted(f"{dotted_name(it.path)}:{it.name}" for it in seen.values() if it.uses)

    def _holders(self, source: str, name: str) -> Iterator[_Holder]:
        for path, module, is_plain in self._statements.get(f"{source}:{name}", ()):
            text = self._text(path)
            for alias in [name] if is_plain else _aliases(text, module, name):
                # A call, a base class, a subscript or an attribute. A type hint does no harm.
                use = rf"(?<![\w.]){alias}[(\[.]|^class .*[( ]{alias}[,)]|(?:=|return) ?{alias}\b"
                lines = (line for line in text.splitlines() if alias in line)
                yield _Holder(path, alias, any(re.search(use, line) for line in lines))

    def _read(self, path: str) -> str:
        return to_text(read_file(self._project.repo, self._project.tree, path) or b"")


def _aliases(text: str, module: str, name: str) -> Iterator[str]:
    """The names under which a file imports `name` as it is itself imported."""
    tree = parse(text.removeprefix("\ufeff"))
    waiting: list[ast.AST] = list(tree.body) if tree else []
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.ImportFrom) and source_module(node) == module:
            yield from (it.asname or name for it in node.names if it.name == name)
        elif isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
            waiting += node.orelse
        elif not isinstance(node, DEFINITIONS):
            waiting += nested_statements(node)
