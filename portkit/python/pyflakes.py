"""The undefined and doubled names in one Python file, as pyflakes finds them."""

from __future__ import annotations

import ast
import builtins
import functools
import re
import warnings
from typing import Any, Literal, NamedTuple

_BUILTINS = frozenset(dir(builtins)) - {"_"} | {
    *("__file__", "__builtins__", "__annotations__", "WindowsError"),
    # The checked code may be meant for a newer Python than this one.
    *("BaseExceptionGroup", "ExceptionGroup", "PythonFinalizationError"),
}
_WORD = re.compile(r"\w+", re.ASCII)
_NOQA = re.compile(rb"#\s*noqa(?::\s*([A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*))?", re.I)
_FILE_NOQA = re.compile(rb"^#\s*(?:ruff|flake8):\s*noqa:(.*)", re.M)
_CODES = {"undefined": b"F821", "starred": b"F821", "export": b"F822", "duplicate": b"F811"}

ProblemKind = Literal["undefined", "starred", "export", "duplicate", "deep"]


class Problem(NamedTuple):
    """A name that is undefined, or defined twice."""

    kind: ProblemKind
    """`starred` is undefined unless a star import brings it; `export` is listed in `__all__`."""
    name: str
    line: int
    first_line: int = 0
    """Of a duplicate's earlier definition."""


TOO_DEEP = Problem("deep", "", 1)
"""An expression hundreds of operators long is valid, but pyflakes cannot finish the file."""


def find_problems(tree: ast.Module, source: bytes, path: str) -> list[Problem]:
    """Run pyflakes, minus what `noqa` comments excuse. `path` matters for `__init__.py` alone."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Quoted annotations are parsed here.
            found: list[Problem] = _checker()(tree, source, path).problems
    except RecursionError:
        return [TOO_DEEP]
    if found and b"noqa" in source:
        lines = source.splitlines()
        whole_file = b" ".join(_FILE_NOQA.findall(source))
        found = [p for p in found if not _excused(p, lines, whole_file)]
    return sorted(set(found), key=lambda problem: (problem.line, problem.name))


def _excused(problem: Problem, lines: list[bytes], whole_file: bytes) -> bool:
    code = _CODES[problem.kind]
    comment = _NOQA.search(b"".join(lines[problem.line - 1 : problem.line]))
    return code in whole_file or (comment is not None and code in (comment[1] or code))


@functools.cache
def _checker() -> Any:
    from pyflakes import checker, messages  # type: ignore[import-untyped]

    kinds: dict[type, ProblemKind] = {
        messages.UndefinedName: "undefined",
        messages.UndefinedLocal: "undefined",
        messages.ImportStarUsage: "starred",
        messages.UndefinedExport: "export",
    }

    class Collector(checker.Checker):  # type: ignore[misc]
        """Takes reports as they are made, while they still hold their nodes."""

        # Binding every builtin, as pyflakes would set out to, costs more than checking an edit.
        builtIns = property(lambda self: self.mentioned, lambda self, value: None)

        def __init__(self, tree: ast.Module, source: bytes, path: str) -> None:
            self.mentioned = _BUILTINS.intersection(_WORD.findall(source.decode("latin-1")))
            self.problems: list[Problem] = []
            super().__init__(tree, filename=path, withDoctest=False)

        def report(self, message: type, node: Any, *details: Any, **more: Any) -> None:
            if message in kinds:
                self.problems.append(Problem(kinds[message], details[0], node.lineno))
            elif message is messages.RedefinedWhileUnused:
                name, first = details
                if self.getParent(node) is self.getParent(first) and _hides(node, first, name):
                    self.problems.append(Problem("duplicate", name, node.lineno, first.lineno))

    return Collector


def _hides(second: ast.AST, first: ast.AST, name: str) -> bool:
    """Whether a second definition loses the first. Importing one thing twice loses nothing."""
    imports = (ast.Import, ast.ImportFrom)
    if isinstance(first, imports) and isinstance(second, imports):
        origins = zip(*(reversed(_origin(s, name)) for s in (first, second)), strict=False)
        return any(one != other for one, other in origins)
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, *imports)
    return isinstance(first, definitions) and isinstance(second, definitions) and name != "_"


def _origin(statement: ast.Import | ast.ImportFrom, name: str) -> list[str]:
    """The dotted path of what is imported. A relative import gives only its end."""
    module = getattr(statement, "module", None) or ""
    wanted = (alias.name for alias in statement.names if alias.asname == name)
    return f"{module}.{next(wanted, name)}".strip(".").split(".")
