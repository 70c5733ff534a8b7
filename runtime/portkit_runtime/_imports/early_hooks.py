"""Compiling a target's file so that each name is hooked as soon as it is defined.

A call follows each statement that binds a hooked name. What the rest of the file builds on the name
is then patched too: a call, a subclass, a default argument, a derived constant, a circular import.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType

from portkit_runtime._compat import caller_globals
from portkit_runtime._imports import delivery
from portkit_runtime._imports.cache import cached
from portkit_runtime._state import registry, report

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from typing import Any


@contextlib.contextmanager
def inserted(name: str, loader: Any) -> Iterator[None]:
    """Have a loader of source files, ours or another hook's, run the code with the calls in it."""
    hooked = hooked_names(name)
    if not hooked or not isinstance(loader, SourceFileLoader):
        yield
        return
    get_plain_code = loader.get_code

    def get_code(fullname: str) -> CodeType | None:
        del vars(loader)["get_code"]
        plain, path = get_plain_code(fullname), loader.path
        source = getattr(loader, "source", None) or loader.get_data(path)

        def build() -> CodeType:
            tree = parse(source)
            insert_calls(tree.body, name, hooked)
            with _no_warnings():
                return loader.source_to_code(tree, path)

        if has_own_compiler(loader):
            return plain and _build_or(plain, build)
        made_by = f"{os.stat(__file__).st_mtime_ns} {sys.flags.optimize}"
        return cached((made_by, name, path, source, *sorted(hooked)), build)

    vars(loader)["get_code"] = get_code
    try:
        yield
    finally:
        vars(loader).pop("get_code", None)


def has_own_compiler(loader: SourceFileLoader) -> bool:
    """Whether it changes the code, as a type checker's does, so that we must not cache that."""
    return getattr(loader.source_to_code, "__func__", None) is not SourceFileLoader.source_to_code


def _build_or(plain: CodeType, build: Any) -> CodeType:
    """The code from another hook's compiler, or `plain` if that takes no syntax tree."""
    try:
        code: CodeType = build()
    except (TypeError, AttributeError):
        return plain
    return code


def hooked_names(name: str) -> set[str]:
    """The globals of a Python module that some hook changes."""
    actives = registry.concerned_with(name)
    return {hook.path[0] for it in actives for hook in it.hooks_on(name, *registry.CHANGES)}


def parse(source: str | bytes) -> ast.Module:
    import ast

    with _no_warnings():
        return ast.parse(source)


@contextlib.contextmanager
def _no_warnings() -> Iterator[None]:
    """Silence the compiler, which has its say when the file is compiled as it stands."""
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def insert_calls(body: list[Any], name: str, hooked: set[str]) -> None:
    """Put a call after each statement that binds one of these globals, in any block."""
    import ast

    for index, node in reversed(list(enumerate(body))):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            bound = {node.name}
        elif hasattr(node, "body") or isinstance(node, ast.Match):
            bound = set()
            for block in ("body", "handlers", "cases", "orelse", "finalbody"):
                insert_calls(getattr(node, block, []), name, hooked)
        else:
            bound = {it for part in ast.walk(node) for it in bound_by(part)}
        keys = hooked if "*" in bound else hooked & bound
        if getattr(node, "module", None) != "__future__":
            body[index + 1 : index + 1] = [call_at(node.lineno, name, key) for key in sorted(keys)]


def bound_by(node: ast.AST) -> list[str]:
    """The name that this one node binds, if it does."""
    import ast

    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    return [node.id] if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else []


def call_at(line: int, name: str, key: str | None) -> ast.stmt:
    """A statement that calls `reach`. It binds no name, and counts as part of that line."""
    import ast

    call = ast.parse(f"__import__({__name__!r}, fromlist=['reach']).reach({name!r}, {key!r})")
    for node in ast.walk(call):
        vars(node).update(lineno=line, end_lineno=line)
    return call.body[0]


class _Globals:
    """Stands for the module where `runpy.run_module` runs the code in a plain dict."""


def reach(name: str, key: str | None) -> None:
    """Hook the global that the calling module has just bound, or with no key, all of the module."""
    space = caller_globals(1)
    module: Any = sys.modules.get(space["__name__"])
    if getattr(module, "__dict__", None) is not space:
        module = _Globals()
        module.__dict__ = space
    actives = registry.in_order()
    if key is None:
        for active in actives:
            delivery.deliver(active, name, module)
        report.record()
        return
    early = [it for active in actives for it in active.early if it.import_name == name]
    newest = {hook.label: hook for hook in early if hook.path[0] == key}
    if any(hook.look_up(module) is not hook.placed for hook in newest.values()):
        for active in reversed(actives):
            active.undo_early(name, key)
    for active in actives:
        delivery.deliver_early(active, name, module, key)
