"""Hooking a Python module that is run with `python -m`, and so is never imported.

Its code is compiled again, with calls that deliver the hooks before its main part begins.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import CodeType
from typing import TYPE_CHECKING, Any

from portkit_runtime._format.errors import PatchError
from portkit_runtime._imports import delivery
from portkit_runtime._state import failure, registry, report

if TYPE_CHECKING:
    import ast


def with_hooks(name: str, spec: ModuleSpec, code: CodeType) -> CodeType:
    """The code that `runpy` should run in place of `code`."""
    kinds = (*registry.HOOKS, "already_upstream")
    hooks = [hook for it in registry.in_order() if it.ready for hook in it.hooks_on(name, *kinds)]
    if not hooks:
        return code
    import ast
    import linecache

    space = {"__name__": name, "__loader__": spec.loader}
    if not (source := "".join(linecache.getlines(code.co_filename, space))):
        problem = PatchError("hooks cannot reach __main__ without its source", "Install its .py.")
        for hook in hooks:
            if hook.active.live:
                failure.fail(hook.active, hook, problem)
        return code
    tree = ast.parse(source)
    hooked = {hook.path[0] for hook in hooks if hook.path}
    binders = [n for n, node in enumerate(tree.body, 1) if not hooked.isdisjoint(_bound(node))]
    main = _start_of_main(tree.body, max(binders, default=0))
    for place, is_whole in reversed([*((n, False) for n in binders), (main, True)]):
        ours = f"__import__({__name__!r}, fromlist=['reach'])"
        call = ast.parse(f"{ours}.reach({name!r}, globals(), {is_whole})").body[0]
        for node in ast.walk(call) if tree.body else ():
            ast.copy_location(node, tree.body[max(place - 1, 0)])
        tree.body.insert(place, call)
    return compile(tree, code.co_filename, "exec", dont_inherit=True)


class _Globals:
    """Stands for the module where `runpy.run_module` runs the code in a plain dict."""


def reach(name: str, space: dict[str, Any], is_whole: bool) -> None:
    """Hook what the running module has defined so far."""
    module: Any = sys.modules.get(space["__name__"])
    if getattr(module, "__dict__", None) is not space:
        module = _Globals()
        module.__dict__ = space
    for active in registry.in_order():
        (delivery.deliver if is_whole else delivery.deliver_early)(active, name, module)
    report.record()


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
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not _is_guard(node):
        yield from (name for child in ast.iter_child_nodes(node) for name in _bound(child))
