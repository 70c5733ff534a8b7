"""Hooking a Python module that is run with `python -m`, and so is never imported.

It gets the calls of `early_hooks.py`, and one more that delivers the rest before its main part.
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import CodeType
from typing import TYPE_CHECKING

from portkit_runtime._format.errors import PatchError
from portkit_runtime._imports import early_hooks
from portkit_runtime._state import failure, registry

if TYPE_CHECKING:
    import ast


def with_hooks(name: str, spec: ModuleSpec, code: CodeType) -> CodeType:
    """The code that `runpy` should run in place of `code`."""
    kinds = (*registry.HOOKS, "already_upstream")
    hooks = [hook for it in registry.in_order() if it.ready for hook in it.hooks_on(name, *kinds)]
    if not hooks:
        return code
    import linecache

    space = {"__name__": name, "__loader__": spec.loader}
    if not (source := "".join(linecache.getlines(code.co_filename, space))):
        problem = PatchError("hooks cannot reach __main__ without its source", "Install its .py.")
        for hook in hooks:
            if hook.active.live:
                failure.fail(hook.active, hook, problem)
        return code
    tree = early_hooks.parse(source)
    hooked = {hook.path[0] for hook in hooks if hook.path}
    binders = [n for n, node in enumerate(tree.body, 1) if not hooked.isdisjoint(_bound(node))]
    main = _start_of_main(tree.body, max(binders, default=0))
    head, rest = tree.body[:main], tree.body[main:]
    early_hooks.insert_calls(head, name, hooked)
    line = head[-1].lineno if head else 1
    tree.body = [*head, early_hooks.call_at(line, name, None), *rest]
    return compile(tree, code.co_filename, "exec", dont_inherit=True)


def _start_of_main(body: list[ast.stmt], earliest: int) -> int:
    """The index of `if __name__ == "__main__"`, or else of what follows the last definition."""
    import ast

    for index in range(earliest, len(body)):
        if _is_guard(body[index]):
            return index
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
    return max([earliest, *(n for n, node in enumerate(body, 1) if isinstance(node, kinds))])


def _is_guard(node: ast.AST) -> bool:
    import ast

    tested = ast.walk(node.test) if isinstance(node, ast.If) else ()
    return any(getattr(part, "value", None) == "__main__" for part in tested)


def _bound(node: ast.AST) -> Iterator[str]:
    """The globals that a statement binds, outside the main part."""
    import ast

    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        yield node.name
    elif not _is_guard(node):
        yield from early_hooks.bound_by(node)
        yield from (name for child in ast.iter_child_nodes(node) for name in _bound(child))
