"""What an expression in a plugin may stand for, as far as reading can tell."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from portkit.python.replacements import Function, SourceFile

_MOST_ALTERNATIVES = 8
_Kind = TypeVar("_Kind")


@dataclass(frozen=True)
class Imported:
    """Something reached through an import, by its dotted name."""

    name: str
    module: str
    """The start of `name` that is known to be a Python module."""
    importer: str = ""
    """The file that a relative name starts from."""

    def child(self, attribute: str) -> Imported:
        dot = "" if self.name.endswith(".") else "."
        return Imported(f"{self.name}{dot}{attribute}", self.module, self.importer)

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]


@dataclass(frozen=True)
class Defined:
    """A function or class of the plugin's."""

    node: Function | ast.ClassDef
    scope: Scope
    """The scope around a function, or a class's own."""
    binder: str = ""
    """`staticmethod`, `classmethod` or `property`, if it was passed through one."""
    is_decorated: bool = False
    """It was passed through a call that keeps its signature, such as `functools.cache`."""


@dataclass(frozen=True, eq=False)
class Entries:
    """A list, tuple, set or dict that is written out. Only a dict has `values`."""

    keys: list[Values]
    values: list[Values] | None = None


@dataclass(frozen=True)
class Namespace:
    """The `__dict__` of these objects."""

    owners: Values


@dataclass(frozen=True)
class Computed:
    """The result of a call that cannot be followed."""

    arguments: tuple[Imported, ...] = ()
    is_code: bool = False
    """A function or class of the plugin's went into it."""
    looked_up: bool = False
    """It is a Python module, class or attribute that was asked for by a name not known here."""


Value = Imported | Defined | Entries | Namespace | Computed | str
Values = tuple[Value, ...]
"""The alternatives, as after an `if`. Empty if nothing is known."""
LOOKED_UP: Values = (Computed(looked_up=True),)


class Position(NamedTuple):
    path: str
    line: int


@dataclass(eq=False)
class Scope:
    """The names of a file, a class body, or one call of a function."""

    file: SourceFile
    node: ast.AST
    parent: Scope | None = None
    names: dict[str, Values] = field(default_factory=dict)
    outer: set[str] = field(default_factory=set)
    """The names declared `global` or `nonlocal`."""
    given: set[str] = field(default_factory=set)
    """The names whose values come from the call at `caller`."""
    caller: Position | None = None
    probed: set[str] = field(default_factory=set)
    """The dotted names whose absence the code has allowed for so far."""
    read: set[str] = field(default_factory=set)
    """The dotted names that it has read so far."""
    called: set[str] = field(default_factory=set)
    """The dotted names that it calls, or hands to a call."""
    returned: Values = ()

    def chain(self) -> Iterator[Scope]:
        """This scope and those whose names it sees, which a class's are not."""
        yield self
        scope = self.parent
        while scope:
            if not isinstance(scope.node, ast.ClassDef):
                yield scope
            scope = scope.parent

    def holder(self, name: str) -> Scope | None:
        return next((scope for scope in self.chain() if name in scope.names), None)

    def bind(self, name: str, values: Values) -> None:
        scope = self
        if name in self.outer and self.parent:
            scope = self.parent.holder(name) or [*self.chain()][-1]
            values = either(scope.names.get(name, ()), values)
        scope.names[name] = values

    def source_of(self, nodes: Iterable[ast.AST]) -> Position | None:
        """The call whose arguments these expressions depend on, if any."""
        if any(scope.given for scope in self.chain()):
            for name in (n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)):
                if (holder := self.holder(name)) and name in holder.given:
                    return holder.caller
        return None


def either(*alternatives: Iterable[Value]) -> Values:
    merged = dict.fromkeys(value for values in alternatives for value in values)
    return tuple(merged)[:_MOST_ALTERNATIVES]


def only(kind: type[_Kind], values: Iterable[Value]) -> list[_Kind]:
    return [value for value in values if isinstance(value, kind)]


def is_code(values: Values) -> bool:
    return any(isinstance(it, Defined) or getattr(it, "is_code", False) for it in values)


def is_named(values: Values, name: str) -> bool:
    return any(value.name == name for value in only(Imported, values))
