"""Find what a hook's target names in a tree, through imports, aliases and base classes."""

from __future__ import annotations

import ast
import functools
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from portkit.git.repo import Repo
from portkit.python.outline import (
    FUNCTIONS,
    bound_names,
    last_name,
    scope_statements,
    source_module,
)
from portkit.python.parse import parse
from portkit.python.project import ModuleLocation, Project
from portkit.python.texts import Texts

_ACCESSORS = {"fget": "getter", "fset": "setter", "fdel": "deleter"}
EMPTY_BASES = {"object", "ABC", "Generic", "Protocol"}
_MOST_STEPS = 100
SCOPES_KEPT = 64
_MOST_BYTES_KEPT = 5 << 20
"""Of source. Its syntax trees take some forty times that."""
_FEWEST_KEPT = 8


class Found(NamedTuple):
    """A definition that exists, and the module that holds it."""

    location: ModuleLocation
    node: ast.AST | None
    """The defining statement; None for the module itself."""

    @property
    def place(self) -> tuple[str, int]:
        """The file and line, which tell one definition from another."""
        return self.location.path, getattr(self.node, "lineno", 1)


class Missing(NamedTuple):
    """A module or name that certainly does not exist, and where it was looked for."""

    location: ModuleLocation
    name: str
    """Empty if the module itself is missing."""
    owner: ast.ClassDef | None = None


class Unknown(NamedTuple):
    """A target that only running the code could find."""

    why: str


Lookup = Found | Missing | Unknown


def find_target(project: Project, module: str, names: Sequence[str]) -> Lookup:
    """Look up the attributes `names`, one inside the other, in the Python module `module`."""
    finder = _Finder(project)
    accessor = "getter"
    if len(names) > 2 and names[-1] in _ACCESSORS:
        names, accessor = names[:-1], _ACCESSORS[names[-1]]
    found = finder.module(module, "")
    for depth, name in enumerate(names, 1):
        found = finder.attribute(found, name, accessor if depth == len(names) else "getter")
    return found


def find_expression(
    project: Project, location: ModuleLocation, node: ast.expr, line: int
) -> Lookup:
    """Look up a dotted name as the module at `location` would see it on that line."""
    return _Finder(project).expression(location, node, line)


def module_statements(project: Project, location: ModuleLocation) -> list[ast.stmt] | None:
    """The body of a module, or None if it does not parse."""
    return project.repo.shared(_Bodies).of(location.oid) if location.oid else []


def binders(body: Sequence[ast.stmt]) -> dict[str, list[ast.AST]]:
    """The statements of a scope that bind each name, in order. Do not change the answer."""
    return _binders(ByIdentity(body))


class ByIdentity:
    """A cache key for a list of statements. It keeps them alive, so no others get their `id`."""

    def __init__(self, statements: Sequence[ast.stmt]) -> None:
        self.statements = statements

    def __hash__(self) -> int:
        return id(self.statements)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and other.statements is self.statements


@functools.lru_cache(maxsize=SCOPES_KEPT)
def _binders(scope: ByIdentity) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}
    for statement in scope_statements(scope.statements):
        for name in dict.fromkeys(bound_names(statement)):
            found.setdefault(name, []).append(statement)
    return found


class _Bodies:
    """The syntax trees that were last used, by blob."""

    def __init__(self, repo: Repo) -> None:
        self._texts = repo.shared(Texts)
        self._kept: OrderedDict[str, tuple[list[ast.stmt] | None, int]] = OrderedDict()
        self._size = 0

    def of(self, oid: str) -> list[ast.stmt] | None:
        if oid not in self._kept:
            while self._size > _MOST_BYTES_KEPT and len(self._kept) > _FEWEST_KEPT:
                self._size -= self._kept.popitem(last=False)[1][1]
            source = self._texts.read(oid)
            tree = parse(source)
            self._kept[oid] = tree.body if tree else None, len(source)
            self._size += len(source)
        self._kept.move_to_end(oid)
        return self._kept[oid][0]


class _Finder:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._steps = 0

    def module(self, name: str, importer: str) -> Lookup:
        return self._as_module(self._project.find(name, importer), name)

    def attribute(self, owner: Lookup, name: str, accessor: str = "getter") -> Lookup:
        self._steps += 1
        if not isinstance(owner, Found):
            return owner
        if self._steps > _MOST_STEPS:
            return Unknown("its imports go round in a circle")
        if owner.node is None:
            return self._in_module(owner.location, name)
        if isinstance(owner.node, ast.ClassDef):
            return self._in_class(owner.location, owner.node, name, accessor)
        return Unknown(f"the owner of {name} is made at run time")

    def _as_module(self, location: ModuleLocation, name: str) -> Lookup:
        if location.kind == "absent":
            return Missing(location, "")
        if location.kind == "outside":
            return Unknown(f"{name.partition('.')[0]} is not in this repository")
        if location.kind == "opaque":
            return Unknown(f"{name} has no source")
        return Found(location, None)

    def _in_module(self, location: ModuleLocation, name: str, before: int | None = None) -> Lookup:
        body = module_statements(self._project, location)
        if body is None:
            return Unknown(f"{location.path} does not parse")
        bindings = [s for s in _bindings(body, name) if before is None or s.lineno < before]
        submodule = self._project.child(location, name) if location.kind != "module" else None
        is_file = bool(submodule and submodule.oid)
        if bindings and not (is_file and self._imports_from_itself(location, bindings[-1])):
            return self._follow(location, bindings[-1], name)
        if submodule and submodule.kind != "absent":
            return self._as_module(submodule, name)
        outline = self._project.outline(location)
        for star in reversed(outline.stars if outline else []):
            if isinstance(found := self.attribute(self.module(star, location.path), name), Found):
                return found
        if self._project.offers(location, name):
            return Unknown(f"{location.path} may make {name} at run time")
        return Missing(location, name)

    def _imports_from_itself(self, package: ModuleLocation, statement: ast.stmt) -> bool:
        return (
            isinstance(statement, ast.ImportFrom)
            and self._project.find(source_module(statement), package.path) == package
        )

    def _in_class(
        self, location: ModuleLocation, owner: ast.ClassDef, name: str, accessor: str
    ) -> Lookup:
        private = name.removeprefix(f"_{owner.name.lstrip('_')}")
        bindings = _bindings(owner.body, private if private.startswith("__") else name)
        if bindings := [s for s in bindings if _accessor(s) == accessor]:
            alias = getattr(bindings[-1], "value", None)
            aliased = _bindings(owner.body, alias.id) if isinstance(alias, ast.Name) else []
            return Found(location, (aliased or bindings)[-1])
        unknown = None
        for base in owner.bases:
            base = base.value if isinstance(base, ast.Subscript) else base
            if last_name(base) not in EMPTY_BASES:
                base_class = self.expression(location, base, owner.lineno)
                found = self.attribute(base_class, name, accessor)
                if isinstance(found, Found):
                    return found
                if isinstance(found, Unknown) or found.owner is None:
                    unknown = Unknown(f"it may be inherited from {ast.unparse(base)}")
        if name.startswith("__") and name.endswith("__") and hasattr(object, name):
            return Unknown(f"{owner.name} does not spell out {name}")
        return unknown or Missing(location, name, owner)

    def _follow(self, location: ModuleLocation, statement: ast.stmt, name: str) -> Lookup:
        """Trace an import or alias to its definition, or else settle for the statement itself."""
        found: Lookup | None = None
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            alias = next(a for a in statement.names if name in (a.asname, a.name.partition(".")[0]))
            if isinstance(statement, ast.Import):
                found = self.module(alias.name if alias.asname else name, location.path)
            else:
                source = self.module(source_module(statement), location.path)
                found = self.attribute(source, alias.name)
        elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            found = self.expression(location, statement.value, statement.lineno)
        return found if isinstance(found, Found) else Found(location, statement)

    def expression(self, location: ModuleLocation, node: ast.expr, line: int) -> Lookup:
        if isinstance(node, ast.Attribute):
            return self.attribute(self.expression(location, node.value, line), node.attr)
        if isinstance(node, ast.Name):
            return self._in_module(location, node.id, before=line)
        return Unknown("it is made at run time")


def _bindings(body: Sequence[ast.stmt], name: str) -> list[ast.stmt]:
    """The statements that bind `name`. The last counts, so a `None` fallback is put first."""
    found = [
        statement
        for statement in binders(body).get(name, ())
        if isinstance(statement, ast.stmt)
        if "overload" not in map(last_name, getattr(statement, "decorator_list", ()))
    ]
    return sorted(found, key=lambda s: not isinstance(getattr(s, "value", None), ast.Constant))


def _accessor(statement: ast.stmt) -> str:
    decorators = statement.decorator_list if isinstance(statement, FUNCTIONS) else []
    return next((n for n in map(last_name, decorators) if n in _ACCESSORS.values()), "getter")
