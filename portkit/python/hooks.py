"""Read the hooks that a `hooks.py` declares, without running it."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from portkit.python.compile_worker import first_error
from portkit.python.outline import (
    DEFINITIONS,
    FUNCTIONS,
    bound_names,
    last_name,
    scope_statements,
)
from portkit.python.parse import parse
from portkit.python.replacements import Replacement, SourceFile, VendorSource
from portkit_runtime._format.layout import SOURCE_ROOTS

_Names = dict[str, ast.AST]
"""Local names: a loop variable's value, or the statement that binds one in a function."""

_VERBS = ("wrap", "replace", "assign", "after_import", "stand_in")
_TARGET_KEYWORDS = ("target", "module_name", "module", "name")
_MAX_TARGET = 1000


class DeclaredHook(NamedTuple):
    """A call of `wrap`, `replace` or another hook verb, as far as its source tells."""

    verb: str
    """`setattr` for an `after_import` function's own assignment to the module that it is given."""
    target: str | None
    """None if it is only known at run time."""
    file: str
    line: int
    replacement: Replacement | None = None
    source: str | None = None
    """The `package.module:name` of a replacement that is given by name."""
    creates: bool = False
    """An `assign` of a new attribute, so only the attribute's owner need exist."""
    key: str | None = None
    """The existing dict entry that an `assign` sets, where that is plain text."""
    conditional: bool = False
    """Whether it applies is decided at run time."""


class ModuleHooks(NamedTuple):
    """What `hooks.py` declares, with the files beside it that it imports."""

    hooks: list[DeclaredHook]
    errors: dict[str, tuple[int, str]]
    """The line and text of each file's syntax error."""
    files: dict[str, tuple[bytes, ast.Module]]
    vendor: VendorSource


def module_hooks(folder: str) -> ModuleHooks:
    """Read the hooks of the patch module in `folder`."""
    found = ModuleHooks([], {}, {}, VendorSource(_vendor_roots(folder)))
    files = ["hooks.py"]
    for file in files:
        path = os.path.join(folder, file)
        with open(path, "rb") as stream:
            source = stream.read()
        error, tree = first_error(source), parse(source)
        if error or tree is None:
            found.errors[file] = error or (1, "cannot be parsed")
            continue
        found.files[file] = source, tree
        reader = _Reader(SourceFile(path, tree), file, found.vendor)
        found.hooks.extend(reader.visit(tree, {}, conditional=False))
        for sibling in _siblings(tree):
            if sibling not in files and os.path.isfile(os.path.join(folder, sibling)):
                files.append(sibling)
    return found


def _vendor_roots(folder: str) -> list[str]:
    """Where a replacement's file may be: in the module, round its folder, or installed."""
    above = [os.path.normpath(os.path.join(folder, *[os.pardir] * up)) for up in (2, 3, 4)]
    places = [os.path.join(folder, "files"), *above, os.curdir]
    return [*(os.path.join(it, root) for it in places for root in ("", *SOURCE_ROOTS)), *sys.path]


def _siblings(tree: ast.Module) -> Iterator[str]:
    for statement in ast.walk(tree):
        if isinstance(statement, ast.ImportFrom) and statement.level == 1:
            names = [statement.module] if statement.module else [a.name for a in statement.names]
            yield from (f"{name.replace('.', '/')}.py" for name in names)


class _Reader:
    def __init__(self, source: SourceFile, file: str, vendor: VendorSource) -> None:
        self.source, self.file, self.vendor = source, file, vendor
        tree = source.tree
        self.verbs: dict[str, str] = {}
        self.values: dict[str, ast.expr] = {}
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

    def visit(self, node: ast.AST, local: _Names, conditional: bool) -> Iterator[DeclaredHook]:
        """The hooks under `node`. Loops are unrolled, with their variables' values in `local`."""
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.For) and (rounds := self._rounds(node, local)):
            for values in rounds:
                for statement in node.body:
                    yield from self.visit(statement, values, conditional)
            return
        if isinstance(node, DEFINITIONS):
            hooks = [
                h for it in node.decorator_list for h in self._hook(it, node, local, conditional)
            ]
            yield from hooks
            children = list(node.body)
            statements = scope_statements(node.body)
            local = local | {n: s for s in statements for n in bound_names(s)}
            for hook in hooks:
                if hook.verb == "after_import" and isinstance(node, FUNCTIONS):
                    yield from self._assignments(hook, node, local)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Call) and node.args:
            yield from self._hook(node.func, node.args[0], local, conditional)
            return
        else:
            yield from self._hook(node, None, local, conditional)
        conditional = conditional or isinstance(node, (ast.If, ast.Try))
        for child in children:
            yield from self.visit(child, local, conditional)

    def _hook(
        self, call: ast.AST, body: ast.AST | None, local: _Names, conditional: bool
    ) -> Iterator[DeclaredHook]:
        if not isinstance(call, ast.Call) or last_name(call) == "":
            return
        verb = self.verbs.get(ast.unparse(call.func))
        if verb is None:
            return
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        named = (options[word] for word in _TARGET_KEYWORDS if word in options)
        new = "new" in options and getattr(options["new"], "value", True) is not False
        second = call.args[1] if len(call.args) > 1 else options.get("value", options.get("source"))
        source = None
        if verb == "assign":
            body = None if "key" in options else second
        elif second and verb != "stand_in":
            source = self._text(second, local) or ""
        yield DeclaredHook(
            verb,
            self._text(call.args[0] if call.args else next(named, None), local),
            self.file,
            call.lineno,
            self._named(source) if source else self._replacement(body, local),
            source,
            creates=new and "key" not in options,
            key=None if new else self._text(options.get("key"), local),
            conditional=conditional or "unless" in options,
        )

    def _assignments(
        self, hook: DeclaredHook, function: ast.FunctionDef | ast.AsyncFunctionDef, local: _Names
    ) -> Iterator[DeclaredHook]:
        """Each `module.name = ...` in an `after_import` function."""
        given = [argument.arg for argument in function.args.args[:1]]
        for statement in scope_statements(function.body):
            for target in statement.targets if isinstance(statement, ast.Assign) else ():
                first, *names = ast.unparse(target).split(".")
                if hook.target and [first] == given and names and all(map(str.isidentifier, names)):
                    yield DeclaredHook(
                        "setattr",
                        f"{hook.target}:{'.'.join(names)}",
                        self.file,
                        target.lineno,
                        self._replacement(getattr(statement, "value", None), local),
                        conditional=hook.conditional or statement not in function.body,
                    )

    def _replacement(self, node: ast.AST | None, local: _Names) -> Replacement | None:
        first, *names = ast.unparse(node).split(".") if isinstance(node, ast.expr) else [""]
        if isinstance(statement := local.get(first), ast.stmt):
            return self.vendor.named(self.vendor.bound_by(self.source, statement, first), names)
        return self.vendor.follow(self.source, local.get(first, node)) if node else None

    def _named(self, source: str) -> Replacement | None:
        module, _, names = source.partition(":")
        return self.vendor.named(self.vendor.file(module, self.source.path), names.split("."))

    def _rounds(self, loop: ast.For, local: _Names) -> list[_Names]:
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

    def _text(self, node: ast.AST | None, local: _Names, depth: int = 0) -> str | None:
        """The value of a string built from literals, constants, `+` and f-strings."""
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str) else None
        parts: list[ast.AST | None]
        if isinstance(node, ast.Assign):
            parts = [node.value]
        elif isinstance(node, ast.Name):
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
