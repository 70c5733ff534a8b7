"""Making each global name in a vendor's copy mean the same once it stands in upstream's file.

An import of the standard library, torch or numpy goes at the top of that file. Any other goes first
in the function, where it cannot be circular or hide a builtin. A constant or helper from a file
that monkeypatches is copied, because importing that file would patch again.
"""

from __future__ import annotations

import ast
import builtins
import symtable
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from portkit.python.definitions import Found, find_target, module_statements
from portkit.python.outline import FUNCTIONS, bound_names, scope_statements
from portkit.python.parse import source_lines
from portkit.python.plugin.copies import Def, FunctionText, without_hints
from portkit.python.plugin.folders import top_package
from portkit.python.plugin.values import Imported, Scope, only
from portkit.python.project import ModuleLocation, Project
from portkit_runtime._format.layout import dotted_name

_INIT = ".__init__"
_IMPORTS = (ast.Import, ast.ImportFrom)


class NotAdoptableError(Exception):
    """Why a site is left as it is."""


@dataclass
class Needs:
    """What one of upstream's files must gain, by the name that each thing binds."""

    imports: dict[str, list[str]] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)

    def copy(self) -> Needs:
        return Needs(dict(self.imports), dict(self.definitions))


class NameCarrier:
    """Works out what the functions that move into the file at `location` need there.

    `patch_files` are the plugin's files that patch when imported, so nothing is taken from them
    by import. `rebound` are the dotted names that it patches.
    """

    def __init__(
        self,
        project: Project,
        location: ModuleLocation,
        patch_files: Collection[str],
        rebound: Collection[str],
    ) -> None:
        self._rebound = rebound
        self._project, self._location, self._patch_files = project, location, patch_files
        self._module = dotted_name(location.path)
        self._body = module_statements(project, location) or []
        self._has_star = any(
            isinstance(it, ast.ImportFrom) and it.names[0].name == "*"
            for it in scope_statements(self._body)
        )
        self._carrying: set[ast.AST] = set()

    def opening(self, node: Def, scope: Scope, needs: Needs, line: int = 0) -> list[str]:
        """The imports that the function must begin with. All else is added to `needs`.

        An import of upstream or of the plugin goes there because at the top it could be circular.
        `line` is where the function will stand, or 0 for just below the file's imports.
        """
        early, late = _global_names(node)
        lines = []
        for name in sorted(early | late):
            if statements := self._imports_for(name, scope, needs):
                is_compiled = any("jit" in ast.unparse(it) for it in node.decorator_list)
                if name in early or is_compiled:
                    raise NotAdoptableError(
                        f"it needs {name} so early that the import could be circular"
                    )
                lines += statements
        for name in early:
            for it in _bindings(self._body, name):
                if getattr(it, "lineno", 0) >= line and (line or not isinstance(it, _IMPORTS)):
                    raise NotAdoptableError(f"it needs {name} before upstream's file defines it")
        return lines

    def _imports_for(self, name: str, scope: Scope, needs: Needs) -> list[str]:
        holder = scope.holder(name)
        theirs = _bindings(self._body, name)
        # A new top-level name must not hide one that upstream's other functions read.
        is_taken = bool(theirs) or hasattr(builtins, name) or self._has_star
        if holder is None:
            if hasattr(builtins, name) and not theirs and name not in ("__name__", "__doc__"):
                return []
            raise NotAdoptableError(f"what {name} stands for cannot be told")
        body = getattr(holder.node, "body", [])
        ours = _bindings(body if isinstance(body, list) else [], name)
        if ours and all(isinstance(it, _IMPORTS) for it in ours):
            if any(it.name in self._rebound for it in only(Imported, holder.names[name])):
                raise NotAdoptableError(
                    f"it imports {name} by value, and the plugin patches that too"
                )
            wanted = _import_lines(ours, name, _module_of(holder.file.path))
            if self._has(name, wanted, theirs):
                return []
            if not all(it in body for it in ours):
                raise NotAdoptableError(f"the plugin imports {name} only under a condition")
            return self._place(name, wanted, is_taken, needs)
        if len(ours) != 1 or ours[0] not in body or holder.parent or _is_rebound(holder.node, name):
            raise NotAdoptableError(f"it uses {name}, which is only known at run time")
        if len(theirs) == 1 and _is_logger(ours[0]) and _is_logger(theirs[0]):
            return []
        if holder.file.path not in self._patch_files:
            line = f"from {_module_of(holder.file.path).removesuffix(_INIT)} import {name}"
            return self._place(name, [line], is_taken, needs)
        if len(theirs) == 1 and _is_constant(ours[0]) and ast.dump(ours[0]) == ast.dump(theirs[0]):
            return []
        if is_taken:
            raise NotAdoptableError(
                f"it uses the plugin's own {name}, and upstream's file has another"
            )
        self._carry(name, ours[0], holder, needs)
        return []

    def _has(self, name: str, wanted: list[str], theirs: Sequence[ast.AST]) -> bool:
        """Whether upstream's file already means the same by `name`."""
        if not theirs or not all(it in self._body for it in theirs):
            return False
        if all(isinstance(it, _IMPORTS) for it in theirs):
            inside = (
                f"{self._module}.__init__" if self._location.kind == "package" else self._module
            )
            if set(wanted) <= set(_import_lines(theirs, name, inside)):
                return True
        words = wanted[0].split()
        if len(wanted) > 1 or words[0] != "from":
            return False
        here = find_target(self._project, self._module, [name])
        there = find_target(self._project, words[1], [words[3]])
        return isinstance(here, Found) and isinstance(there, Found) and here.place == there.place

    def _place(self, name: str, lines: list[str], is_taken: bool, needs: Needs) -> list[str]:
        is_safe = all(
            it.split()[1].partition(".")[0] in (*sys.stdlib_module_names, "torch", "numpy")
            for it in lines
        )
        if (
            is_taken
            or not is_safe
            or name in needs.definitions
            or needs.imports.setdefault(name, lines) != lines
        ):
            return lines
        return []

    def _carry(self, name: str, statement: ast.AST, scope: Scope, needs: Needs) -> None:
        """Bring a constant or a helper function along from a file that cannot be imported."""
        lines = source_lines(Path(scope.file.path).read_bytes())
        if statement in self._carrying:
            return
        if isinstance(statement, ast.stmt) and _is_constant(statement):
            text = f"{name} = {ast.unparse(getattr(statement, 'value'))}\n"  # noqa: B009
        elif isinstance(statement, FUNCTIONS) and not statement.decorator_list:
            self._carrying.add(statement)
            try:
                text = self._helper(FunctionText(statement, lines), scope, needs)
            finally:
                self._carrying.remove(statement)
        else:
            raise NotAdoptableError(f"it uses {name}, from a file that patches when it is imported")
        if name in needs.imports or needs.definitions.setdefault(name, text) != text:
            raise NotAdoptableError(f"another copy in that file means something else by {name}")

    def _helper(self, function: FunctionText, scope: Scope, needs: Needs) -> str:
        node = function.node
        opening = self.opening(node, scope, needs)
        first = node.body[min(ast.get_docstring(node) is not None, len(node.body) - 1)]
        start = min(it.lineno for it in (first, *getattr(first, "decorator_list", ())))
        if node.body[0].lineno == node.lineno:
            raise NotAdoptableError(f"its helper {node.name} is written on one line")
        body = function.lines[node.body[0].lineno - node.lineno :]
        indent = body[0].removesuffix(body[0].lstrip())
        at = start - node.body[0].lineno
        body[at:at] = [f"{indent}{line}\n" for line in opening]
        # The type hints would need imports of their own.
        header = ast.unparse(without_hints(node)).partition("\n")[0]
        return f"{header}\n{''.join(body)}"


def _global_names(node: Def) -> tuple[set[str], set[str]]:
    """The outer names that a function reads as it is defined, and those read when it runs."""
    for part in ast.walk(node):
        if isinstance(part, (ast.Global, ast.Nonlocal)):
            raise NotAdoptableError(f"it sets {part.names[0]} outside itself")
        if isinstance(part, ast.Call) and getattr(part.func, "id", "") in (
            "globals",
            "eval",
            "exec",
        ):
            raise NotAdoptableError("it looks names up at run time")
    table = symtable.symtable(ast.unparse(without_hints(node)), "copy", "exec")
    early = {it.get_name() for it in table.get_symbols() if it.is_referenced()}
    return early, {name for name in _inner_globals(table) if name != "__class__"}


def _inner_globals(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (
            it.get_name() for it in child.get_symbols() if it.is_global() and it.is_referenced()
        )
        yield from _inner_globals(child)


def _bindings(body: Sequence[ast.AST], name: str) -> list[ast.AST]:
    return [it for it in scope_statements(body) if name in bound_names(it)]


def _import_lines(statements: Sequence[ast.AST], name: str, importer: str) -> list[str]:
    """Absolute imports that bind `name` alone, as the statements do in the module `importer`."""
    lines = []
    for statement in statements:
        for alias in getattr(statement, "names", ()):
            if name == (alias.asname or alias.name.partition(".")[0]):
                start = ""
                if isinstance(statement, ast.ImportFrom):
                    above = importer.split(".")[: -statement.level or 0]
                    start = f"from {'.'.join(filter(None, [*above, statement.module]))} "
                lines.append(f"{start}import {ast.unparse(alias)}")
    return list(dict.fromkeys(lines))


def _module_of(path: str) -> str:
    """The dotted name of one of the plugin's files."""
    file = Path(path)
    return ".".join(file.with_suffix("").relative_to((top_package(file) or file).parent).parts)


def _is_rebound(tree: ast.AST, name: str) -> bool:
    return any(isinstance(it, ast.Global) and name in it.names for it in ast.walk(tree))


def _is_constant(statement: ast.AST) -> bool:
    """Whether it assigns a literal that cannot change."""
    value = getattr(statement, "value", None)
    plain = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)
    is_single = len(bound_names(statement)) == 1
    return value is not None and is_single and all(isinstance(it, plain) for it in ast.walk(value))


def _is_logger(statement: ast.AST) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(value, ast.Call) and ast.unparse(value).lower().endswith("logger(__name__)")
