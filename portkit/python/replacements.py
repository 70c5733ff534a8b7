"""Read the function or class that a vendor puts in a target's place, without running it."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from portkit.python.outline import (
    DEFINITIONS,
    FUNCTIONS,
    bound_names,
    last_name,
    scope_statements,
    source_module,
)
from portkit.python.parse import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_MOST_STEPS = 20


class SourceFile(NamedTuple):
    """One of the vendor's Python files."""

    path: str
    tree: ast.Module


class Replacement(NamedTuple):
    """A function or class of the vendor's, and the file that defines it."""

    node: Function | ast.ClassDef
    file: SourceFile
    parents: tuple[Replacement, ...] = ()
    """Those of a class's bases that were found on disk."""
    assigned: tuple[tuple[str, Replacement], ...] = ()
    """The methods that a class is given by assignment, with their names."""

    def members(self, above: str = "") -> dict[str, Replacement]:
        """A class's methods, with those that it inherits ahead of the base class called `above`."""
        found: dict[str, Replacement] = {}
        for parent in reversed(self._parents_ahead_of(above)):
            found |= parent.members(above)
        for node in scope_statements(self.node.body if isinstance(self.node, ast.ClassDef) else ()):
            if isinstance(node, FUNCTIONS) and not _is_second_accessor(node):
                found[node.name] = Replacement(node, self.file)
        return found | dict(self.assigned)

    def extends(self, name: str) -> bool:
        """Whether it is a subclass of somebody else's class called `name`."""
        bases = getattr(self.node, "bases", ())
        plain = {last_name(b.value if isinstance(b, ast.Subscript) else b) for b in bases}
        return bool(plain & {name, *_saved_as(self.file.tree, name)}) or any(
            parent.extends(name) for parent in self.parents
        )

    def _parents_ahead_of(self, name: str) -> list[Replacement]:
        ahead = []
        for parent in self.parents:
            if getattr(parent.node, "name", "") == name and not parent.extends(name):
                break
            ahead.append(parent)
        return ahead

    def calls_original(self, name: str) -> bool:
        """Whether it calls upstream's `name`: through `super()`, its class, or a saved name."""
        saved = _saved_as(self.file.tree, name)
        bases = {
            last_name(base)
            for node in self.file.tree.body
            if isinstance(node, ast.ClassDef) and self.node in node.body
            for base in node.bases
        }
        for call in ast.walk(self.node):
            if isinstance(call, ast.Call):
                owner = getattr(call.func, "value", None)
                if last_name(call.func) != name or owner is None:
                    if last_name(call.func) in saved:
                        return True
                # Outside a subclass, `super()` reaches the target's parent and not the target.
                elif bases and last_name(owner) in ("super", *bases):
                    return True
        return False


class VendorSource:
    """The vendor's Python on disk. `roots` are searched as `sys.path` would be."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        self._paths: dict[tuple[str, str], str | None] = {}
        self._files: dict[str, SourceFile | None] = {}

    def file(self, module: str, importer: str = "") -> SourceFile | None:
        """The file of a Python module. A relative name starts from the file `importer`."""
        path = self.path(module, importer)
        return self.read(path) if path else None

    def path(self, module: str, importer: str = "") -> str | None:
        """Where that file is, without reading it."""
        key = module, importer if module.startswith(".") else ""
        if key not in self._paths:
            self._paths[key] = self._search(*key)
        return self._paths[key]

    def _search(self, module: str, importer: str) -> str | None:
        name = module.lstrip(".")
        up = [os.pardir] * (len(module) - len(name))
        for root in [os.path.join(importer, *up)] if up else self._roots:
            stem = os.path.normpath(os.path.join(root, *name.split(".")))
            for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if os.path.isfile(path):
                    return path
        return None

    def follow(self, file: SourceFile, node: ast.AST, steps: int = 0) -> Replacement | None:
        """What a definition or an expression in `file` stands for; None if there is no telling."""
        found = self._follow(file, node, steps)
        return found if isinstance(found, Replacement) else None

    def named(
        self, found: Replacement | SourceFile | None, names: Sequence[str]
    ) -> Replacement | None:
        """What the attributes `names` of a file or class, one inside the other, stand for."""
        for name in names:
            found = self._attribute(found, name, 0)
        return found if isinstance(found, Replacement) else None

    def read(self, path: str) -> SourceFile | None:
        """The file at `path`, or None if it does not parse."""
        if path not in self._files:
            with open(path, "rb") as stream:
                tree = parse(stream.read())
            self._files[path] = SourceFile(path, tree) if tree else None
        return self._files[path]

    def _follow(
        self, file: SourceFile, node: ast.AST, steps: int
    ) -> Replacement | SourceFile | None:
        if steps > _MOST_STEPS:
            return None
        if isinstance(node, ast.ClassDef):
            # In `class Table(Table)`, the base is what the name meant before.
            bases = (base for base in node.bases if getattr(base, "id", "") != node.name)
            parents = (self.follow(file, base, steps + 1) for base in bases)
            assigned = tuple(self._assigned_methods(file, node, steps))
            return Replacement(node, file, tuple(filter(None, parents)), assigned)
        if isinstance(node, (*FUNCTIONS, ast.Lambda)):
            return Replacement(node, file)
        if isinstance(node, ast.Name):
            return self._attribute(file, node.id, steps + 1)
        if isinstance(node, ast.Attribute):
            return self._attribute(self._follow(file, node.value, steps + 1), node.attr, steps + 1)
        if isinstance(node, ast.Call) and last_name(node) in ("staticmethod", "classmethod"):
            return self._follow(file, node.args[0], steps + 1) if node.args else None
        return None

    def _assigned_methods(
        self, file: SourceFile, owner: ast.ClassDef, steps: int
    ) -> Iterator[tuple[str, Replacement]]:
        """Each `name = function` in a class, and each `Class.name = function` in its file."""
        for body, prefix in ((owner.body, ""), (file.tree.body, owner.name)):
            for it in body:
                if not isinstance(it, ast.Assign):
                    continue
                for target in it.targets:
                    name = last_name(target)
                    if name and ast.unparse(target) == f"{prefix}.{name}".lstrip("."):
                        # Long strides, as a value may lead back to a class with many such lines.
                        found = self.follow(file, it.value, steps + _MOST_STEPS // 2)
                        if found and not isinstance(found.node, ast.ClassDef):
                            yield name, found

    def _attribute(
        self, owner: Replacement | SourceFile | None, name: str, steps: int
    ) -> Replacement | SourceFile | None:
        if isinstance(owner, Replacement):
            return owner.members().get(name)
        if owner is None or steps > _MOST_STEPS:
            return None
        bindings = [s for s in scope_statements(owner.tree.body) if name in bound_names(s)]
        if not bindings:
            return self._submodule(owner, name)
        return self.bound_by(owner, bindings[-1], name, steps)

    def bound_by(
        self, file: SourceFile, statement: ast.AST, name: str, steps: int = 0
    ) -> Replacement | SourceFile | None:
        """What a statement of `file`, at any depth, binds `name` to."""
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            alias = next(a for a in statement.names if name in (a.asname, a.name.partition(".")[0]))
            if isinstance(statement, ast.Import):
                return self.file(alias.name if alias.asname else name)
            module = source_module(statement)
            inside = self.file(f"{module}{'.' if statement.module else ''}{alias.name}", file.path)
            return self._attribute(self.file(module, file.path), alias.name, steps + 1) or inside
        value = (
            statement if isinstance(statement, DEFINITIONS) else getattr(statement, "value", None)
        )
        return self._follow(file, value, steps + 1) if value else None

    def _submodule(self, package: SourceFile, name: str) -> SourceFile | None:
        is_package = os.path.basename(package.path) == "__init__.py"
        return self.file(f".{name}", package.path) if is_package else None


def _saved_as(tree: ast.Module, name: str) -> set[str]:
    """The names under which a file keeps somebody else's `name`, by import or assignment."""
    saved = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            saved |= {alias.asname or name for alias in node.names if alias.name == name}
        elif (isinstance(node, ast.Assign) and getattr(node.value, "attr", None) == name) or (
            isinstance(node, ast.Assign) and getattr(node.value, "id", None) == name in saved
        ):
            saved |= set(map(last_name, node.targets))
    return saved - {""}


def _is_second_accessor(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return any(last_name(it) in ("setter", "deleter", "overload") for it in node.decorator_list)
