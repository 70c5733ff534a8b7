"""Read the hooks that a `hooks.py` declares, without running it."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from typing import NamedTuple

from portkit.python.compile_worker import first_error
from portkit.python.outline import FUNCTIONS, last_name, scope_statements
from portkit.python.parse import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_VERBS = ("wrap", "replace", "assign", "after_import", "stand_in")
_TARGET_KEYWORDS = ("target", "module_name", "module", "name")
_MAX_TARGET = 1000


class DeclaredHook(NamedTuple):
    """A call of `wrap`, `replace` or another hook verb, as far as its source tells."""

    verb: str
    target: str | None
    """None if it is only known at run time."""
    file: str
    line: int
    function: Function | None = None
    creates: bool = False
    """An `assign` of a new attribute, so only the attribute's owner need exist."""
    key: str | None = None
    """The existing dict entry that an `assign` sets, where that is plain text."""
    conditional: bool = False
    """Whether it applies is decided at run time."""


def module_hooks(folder: str) -> tuple[list[DeclaredHook], dict[str, tuple[int, str]]]:
    """The hooks in `hooks.py` and the files beside it that it imports, and their syntax errors."""
    hooks: list[DeclaredHook] = []
    errors = {}
    files = ["hooks.py"]
    for file in files:
        with open(os.path.join(folder, file), "rb") as stream:
            source = stream.read()
        error, tree = first_error(source), parse(source)
        if error or tree is None:
            errors[file] = error or (1, "cannot be parsed")
            continue
        hooks += _Reader(tree, file).visit(tree, {}, conditional=False)
        for sibling in _siblings(tree):
            if sibling not in files and os.path.isfile(os.path.join(folder, sibling)):
                files.append(sibling)
    return hooks, errors


def _siblings(tree: ast.Module) -> Iterator[str]:
    for statement in scope_statements(tree.body):
        if isinstance(statement, ast.ImportFrom) and statement.level == 1:
            names = [statement.module] if statement.module else [a.name for a in statement.names]
            yield from (f"{name.replace('.', '/')}.py" for name in names)


class _Reader:
    def __init__(self, tree: ast.Module, file: str) -> None:
        self.file = file
        self.verbs: dict[str, str] = {}
        self.values: dict[str, ast.expr] = {}
        self.functions = {s.name: s for s in tree.body if isinstance(s, FUNCTIONS)}
        for node in ast.walk(tree):
            self._note_import(node)
        for statement in tree.body:
            if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
                target = getattr(statement, "target", None) or getattr(statement, "targets", [])[0]
                if isinstance(target, ast.Name):
                    self.values[target.id] = statement.value

    def _note_import(self, node: ast.AST) -> None:
        if isinstance(node, ast.ImportFrom) and node.module == "portkit_runtime":
            for alias in node.names:
                for verb in _VERBS:
                    if alias.name in (verb, "*"):
                        self.verbs[alias.asname or verb] = verb
        elif isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name == "portkit_runtime":
                    self.verbs.update({f"{alias.asname or alias.name}.{v}": v for v in _VERBS})

    def visit(
        self, node: ast.AST, local: dict[str, ast.expr], conditional: bool
    ) -> Iterator[DeclaredHook]:
        """The hooks under `node`. Loops are unrolled, with their variables' values in `local`."""
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.For) and (rounds := self._rounds(node, local)):
            for values in rounds:
                for statement in node.body:
                    yield from self.visit(statement, values, conditional)
            return
        if isinstance(node, FUNCTIONS):
            for decorator in node.decorator_list:
                yield from self._hook(decorator, node, local, conditional)
            children = list(node.body)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Call) and node.args:
            yield from self._hook(node.func, self._function(node.args[0]), local, conditional)
            return
        else:
            yield from self._hook(node, None, local, conditional)
        conditional = conditional or isinstance(node, (ast.If, ast.Try))
        for child in children:
            yield from self.visit(child, local, conditional)

    def _hook(
        self, call: ast.AST, body: Function | None, local: dict[str, ast.expr], conditional: bool
    ) -> Iterator[DeclaredHook]:
        if not isinstance(call, ast.Call) or last_name(call) == "":
            return
        verb = self.verbs.get(ast.unparse(call.func))
        if verb is None:
            return
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        named = (options[word] for word in _TARGET_KEYWORDS if word in options)
        new = "new" in options and getattr(options["new"], "value", True) is not False
        yield DeclaredHook(
            verb,
            self._text(call.args[0] if call.args else next(named, None), local),
            self.file,
            call.lineno,
            body,
            creates=new and "key" not in options,
            key=None if new else self._text(options.get("key"), local),
            conditional=conditional or "unless" in options,
        )

    def _function(self, node: ast.expr) -> Function | None:
        if isinstance(node, ast.Name):
            return self.functions.get(node.id)
        return node if isinstance(node, ast.Lambda) else None

    def _rounds(self, loop: ast.For, local: dict[str, ast.expr]) -> list[dict[str, ast.expr]]:
        items = self.values.get(loop.iter.id) if isinstance(loop.iter, ast.Name) else loop.iter
        if not isinstance(items, (ast.List, ast.Tuple, ast.Set)):
            return []
        rounds = []
        for item in items.elts:
            pairs = [(loop.target, item)]
            if isinstance(loop.target, ast.Tuple):
                pairs = list(zip(loop.target.elts, getattr(item, "elts", []), strict=False))
            rounds.append(local | {n.id: value for n, value in pairs if isinstance(n, ast.Name)})
        return rounds

    def _text(self, node: ast.AST | None, local: dict[str, ast.expr], depth: int = 0) -> str | None:
        """The value of a string built from literals, constants, `+` and f-strings."""
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str) else None
        parts: list[ast.expr | None]
        if isinstance(node, ast.Name):
            parts = [local.get(node.id) or self.values.get(node.id)]
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            parts = [node.left, node.right]
        elif isinstance(node, ast.JoinedStr):
            parts = list(node.values)
        elif isinstance(node, ast.FormattedValue) and node.conversion < 0 and not node.format_spec:
            parts = [node.value]
        else:
            return None
        whole = ""
        for part in parts:
            text = self._text(part, local, depth + 1) if depth < 20 else None
            if text is None or len(whole := whole + text) > _MAX_TARGET:
                return None
        return whole
