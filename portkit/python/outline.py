"""What a Python module offers to others, and what it imports from them."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_WALRUS = re.compile(rb"\b(\w+)\s*:=")
_MAKES_NAMES = re.compile(
    rb"""
      (?:globals|^locals|^vars)\(\)\s*(?:\[[^\n]*\]\s*=[^=]|\.update|\.setdefault)
    | ^\s+(?:locals|vars)\(\)\s*(?:\[[^\n]*\]\s*=[^=]|\.update)
    | [=(,]\s*globals\(\)\s*(?:[,)\#]|$)
    | sys\.modules\[__name__\] | ^\s*exec\( | \bglobal_enum\b
    """,
    re.M | re.X,
)
_NAME_MAKERS = (b"globals()", b"locals()", b"vars()", b"sys.modules", b"exec(", b"global_enum")
_MODULE_MAKERS = (b"__path__", b"sys.modules", b"meta_path")
_NEAR = 100
_MAKES_MODULES = re.compile(
    rb"__path__\s*(?:\+?=[^=]|\.)|sys\.modules(?:\[.*\]\s*=|\.[su])|meta_path"
)


class Import(NamedTuple):
    """One imported module, or one name imported from a module."""

    module: str
    """As written, with the dots of a relative import."""
    name: str | None
    line: int
    statement_line: int


@dataclass
class Outline:
    """A Python module's top-level names, and its imports at any depth."""

    names: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    """The modules imported with `*`."""
    listed: list[str] | None = None
    """`__all__`, if it is one plain list."""
    imports: list[Import] = field(default_factory=list)
    """Those that must succeed: an import whose failure is caught is left out."""
    makes_names: bool = False
    """It writes to its own namespace, so any name may exist."""
    makes_modules: bool = False
    """It extends its `__path__` or registers modules, so any submodule may exist."""


def outline_of(tree: ast.Module, source: bytes) -> Outline:
    outline = Outline()
    for statement in scope_statements(tree.body):
        if isinstance(statement, ast.AnnAssign) and statement.value is None:
            continue
        names = bound_names(statement)
        outline.names.update(names)
        if isinstance(statement, ast.Delete) and statement.col_offset == 0:
            outline.names -= {t.id for t in statement.targets if isinstance(t, ast.Name)}
        elif "__all__" in names and source.count(b"__all__") == 1:
            outline.listed = _strings(getattr(statement, "value", None))
    _read_imports(tree, outline)
    outline.names.update(name.decode() for name in _WALRUS.findall(_near(source, [b":="])))
    outline.makes_names = bool(_MAKES_NAMES.search(_near(source, _NAME_MAKERS)))
    outline.makes_modules = bool(_MAKES_MODULES.search(_near(source, _MODULE_MAKERS)))
    return outline


def _near(source: bytes, hints: Sequence[bytes]) -> bytes:
    """The lines around each of `hints`, as the patterns are too slow for a whole source."""
    pieces = []
    for hint in hints:
        end = 0
        while (at := source.find(hint, end)) >= 0:
            start = source.rfind(b"\n", 0, max(at - _NEAR, 0)) + 1
            end = source.find(b"\n", at) + 1 or len(source)
            pieces.append(source[start : source.find(b"\n", end + _NEAR) + 1 or None])
    return b"\n#\n".join(pieces)


def scope_statements(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The statements of one scope in order, those under `if`, `try` and the like included."""
    waiting = list(reversed(body))
    while waiting:
        statement = waiting.pop()
        yield statement
        if not isinstance(statement, DEFINITIONS):
            waiting += reversed(nested_statements(statement))


def bound_names(statement: ast.AST) -> list[str]:
    """The names that a statement binds by itself, not counting the statements nested in it."""
    if isinstance(statement, DEFINITIONS):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [a.asname or a.name.partition(".")[0] for a in statement.names if a.name != "*"]
    if isinstance(statement, ast.match_case):
        captures = (getattr(node, "name", None) for node in ast.walk(statement.pattern))
        return [name for name in captures if name]
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.With):
        targets = [item.optional_vars for item in statement.items if item.optional_vars]
    else:  # `for`, annotated and augmented assignments have a target, and `type X = ...` a name.
        found = getattr(statement, "target", None) or getattr(statement, "name", None)
        targets = [found] if isinstance(found, ast.expr) else []
    if len(targets) == 1 and isinstance(targets[0], ast.Name):
        return [targets[0].id]
    return [
        node.id
        for target in targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def source_module(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def last_name(node: ast.AST | None) -> str:
    """The last name in an expression, such as `c` in `a.b.c(...)`; empty if it has none."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def nested_statements(statement: ast.AST) -> list[ast.AST]:
    blocks = _blocks_among(statement._fields)
    return [child for block in blocks for child in getattr(statement, block)] if blocks else []


@functools.cache
def _blocks_among(fields: tuple[str, ...]) -> list[str]:
    return [block for block in _BLOCKS if block in fields]


def _strings(value: ast.AST | None) -> list[str] | None:
    if not isinstance(value, (ast.List, ast.Tuple)):
        return None
    texts = [
        e.value for e in value.elts if isinstance(e, ast.Constant) and isinstance(e.value, str)
    ]
    return texts if len(texts) == len(value.elts) else None


def _read_imports(tree: ast.Module, outline: Outline) -> None:
    waiting: list[tuple[ast.AST, bool]] = [(statement, False) for statement in tree.body]
    while waiting:
        statement, guarded = waiting.pop()
        if isinstance(statement, ast.ImportFrom):
            module = source_module(statement)
            if statement.names[0].name == "*":
                outline.stars.append(module)
            if not guarded:
                outline.imports += [
                    Import(module, a.name, a.lineno, statement.lineno) for a in statement.names
                ]
        elif isinstance(statement, ast.Import) and not guarded:
            outline.imports += [Import(a.name, None, a.lineno, a.lineno) for a in statement.names]
        elif isinstance(statement, ast.Global):
            outline.names.update(statement.names)
        elif children := nested_statements(statement):
            inside = len(getattr(statement, "body", ())) if _guards_imports(statement) else 0
            waiting += [(child, guarded or at < inside) for at, child in enumerate(children)]


def _guards_imports(statement: ast.AST) -> bool:
    if isinstance(statement, ast.If):
        return isinstance(statement.test, ast.Constant) and not statement.test.value
    if isinstance(statement, ast.With):
        caught: list[ast.expr | None] = [
            argument
            for item in statement.items
            if isinstance(call := item.context_expr, ast.Call)
            for argument in call.args
        ]
    else:
        caught = [handler.type for handler in getattr(statement, "handlers", ())]
    return any(
        kinds is None or any(last_name(kind) in _IMPORT_ERRORS for kind in ast.walk(kinds))
        for kinds in caught
    )
