"""A class's ancestors and members, as far as the repository shows them."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from portkit.python.definitions import (
    EMPTY_BASES,
    SCOPES_KEPT,
    ByIdentity,
    Found,
    binders,
    find_expression,
    module_statements,
)
from portkit.python.outline import (
    FUNCTIONS,
    last_name,
    nested_statements,
    scope_statements,
)
from portkit.python.project import ModuleLocation, Project
from portkit_runtime._format.layout import module_stem

_DEEPEST = 50


class SourceClass(NamedTuple):
    """A `class` statement, and the module that holds it."""

    location: ModuleLocation
    node: ast.ClassDef


class Member(NamedTuple):
    """The statement that gives a class or a module one of its names."""

    location: ModuleLocation
    name: str
    """With its class, as in `Worker.run`."""
    node: ast.AST


class Classes:
    """The classes of one tree."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._ancestors: dict[tuple[str, int], list[SourceClass | None]] = {}

    def in_file(self, path: str) -> Iterator[SourceClass]:
        """Each class of a file, at any depth."""
        location = self.project.at(module_stem(path))
        body = module_statements(self.project, location) or ()
        return (SourceClass(location, node) for node in _classes(ByIdentity(body)))

    def named(self, path: str, name: str) -> SourceClass | None:
        """The outermost and first class of that name in a file."""
        location = self.project.at(module_stem(path))
        body = module_statements(self.project, location) or ()
        node = _classes_by_name(ByIdentity(body)).get(name)
        return SourceClass(location, node) if node else None

    def ancestors(self, owner: SourceClass, depth: int = 0) -> list[SourceClass | None]:
        """The class and its bases in the order of lookup. None is a base that cannot be read."""
        key = owner.location.path, owner.node.lineno
        if key not in self._ancestors:
            self._ancestors[key] = [owner, None]  # The answer for a class that is its own base.
            line: list[SourceClass | None] = [owner]
            for base in owner.node.bases:
                base = base.value if isinstance(base, ast.Subscript) else base
                if last_name(base) not in EMPTY_BASES:
                    found = find_expression(self.project, owner.location, base, owner.node.lineno)
                    parent = as_class(found) if depth < _DEEPEST else None
                    line += self.ancestors(parent, depth + 1) if parent else [None]
            # A shared base comes after all the classes that derive from it.
            places = [one and (one.location.path, one.node.lineno) for one in line]
            self._ancestors[key] = [
                one for at, one in enumerate(line) if places[at] not in places[at + 1 :]
            ]
        return self._ancestors[key]

    def member(self, owner: SourceClass, name: str) -> Member | None:
        """Where the class or its instances get `name`. A constructor may be made of fields."""
        line = list(filter(None, self.ancestors(owner)))
        for at, one in enumerate(line):
            node = declared(one.node).get(name)
            if node is None and name == "__init__" and _has_fields(one.node):
                node = _constructor([each.node for each in line[at:]])
            if node := node or assigned(one.node).get(name):
                return Member(one.location, f"{one.node.name}.{name}", node)
        return None

    def unimplemented(self, owner: SourceClass) -> list[str]:
        """The abstract methods that the class inherits and certainly does not define."""
        first: dict[str, ast.AST] = {}
        for one in self.ancestors(owner):
            if one is None:
                break
            first = declared(one.node) | first
        return [name for name, node in first.items() if is_abstract(node)]


@functools.lru_cache(maxsize=SCOPES_KEPT)
def _classes(body: ByIdentity) -> list[ast.ClassDef]:
    waiting: list[ast.AST] = list(body.statements)
    for statement in waiting:
        waiting += nested_statements(statement)
    return [statement for statement in waiting if isinstance(statement, ast.ClassDef)]


@functools.lru_cache(maxsize=SCOPES_KEPT)
def _classes_by_name(body: ByIdentity) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in reversed(_classes(body))}


def as_class(found: object) -> SourceClass | None:
    if isinstance(found, Found) and isinstance(found.node, ast.ClassDef):
        return SourceClass(found.location, found.node)
    return None


def declared(scope: ast.ClassDef | Sequence[ast.stmt]) -> dict[str, ast.AST]:
    """The last statement that binds each name in the body of a class or a module."""
    body = scope.body if isinstance(scope, ast.ClassDef) else scope
    return _declared(ByIdentity(body))


@functools.lru_cache(maxsize=SCOPES_KEPT)
def _declared(body: ByIdentity) -> dict[str, ast.AST]:
    return {name: statements[-1] for name, statements in binders(body.statements).items()}


@functools.lru_cache(maxsize=SCOPES_KEPT)
def assigned(node: ast.ClassDef) -> dict[str, ast.AST]:
    """A statement for each attribute that the class's methods set on `self`."""
    found: dict[str, ast.AST] = {}
    for method in node.body:
        for statement in scope_statements(method.body) if isinstance(method, FUNCTIONS) else ():
            for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
                for part in getattr(target, "elts", [target]):
                    if isinstance(part, ast.Attribute) and getattr(part.value, "id", "") == "self":
                        found.setdefault(part.attr, statement)
    return found


def decorators(node: ast.AST) -> list[str]:
    return [last_name(decorator) for decorator in getattr(node, "decorator_list", ())]


def is_abstract(node: ast.AST) -> bool:
    return any(name.startswith("abstract") for name in decorators(node))


def heading(node: ast.AST) -> str:
    """A definition on one line, without its body, annotations or default values."""
    if isinstance(node, ast.ClassDef):
        return f"class {node.name}({', '.join(map(ast.unparse, node.bases))})".removesuffix("()")
    if not isinstance(node, FUNCTIONS):
        return ast.unparse(node).partition("\n")[0][:200]
    given = node.args
    words = [argument.arg for argument in (*given.posonlyargs, *given.args)]
    for at in range(len(given.defaults)):
        words[-1 - at] += "=..."
    if given.posonlyargs:
        words.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        words.append(f"*{given.vararg.arg if given.vararg else ''}")
    for argument, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        words.append(argument.arg + ("=..." if default else ""))
    words += [f"**{given.kwarg.arg}"] if given.kwarg else []
    marks = "".join(f"@{name} " for name in decorators(node))
    kind = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    return f"{marks}{kind} {node.name}({', '.join(words)})"


def _has_fields(node: ast.ClassDef) -> bool:
    return "dataclass" in decorators(node) or "NamedTuple" in map(last_name, node.bases)


def _constructor(line: list[ast.ClassDef]) -> ast.AST:
    """The `__init__` that a dataclass or a named tuple is given."""
    fields = {
        name: statement.value
        for node in reversed(line)
        for name, statement in declared(node).items()
        if isinstance(statement, ast.AnnAssign) and _has_fields(node)
    }
    words = sorted((f"{n}=..." if v else n for n, v in fields.items()), key=lambda w: "=" in w)
    return ast.parse(f"def __init__({', '.join(['self', *words])}): ...").body[0]
