"""Finding the hooks that one Python file declares, from its syntax tree."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator

from portkit_runtime._imports.early_hooks import bound_by, parse
from portkit_runtime._state.registry import HOOKS

Reading = tuple[list[tuple[str, str]] | None, list[str]]
"""The kind and target of each hook, or None if they cannot be told; and the names imported."""
_KINDS = (*HOOKS, "stand_in", "already_upstream")
_UNKNOWN = "\0"
"""Stands for the part of a string that is worked out as the file runs."""
_TOP = re.compile(r"\w+(?=[.:]|\Z)")


def read_targets(source: bytes) -> Reading:
    """Read a file. Of a target that is partly computed, only its top-level package is given."""
    try:
        tree = parse(source)
    except (SyntaxError, ValueError, RecursionError):
        # It will fail when it runs, which must be before anything that it may mean to patch.
        pattern = rf"""\b({"|".join(_KINDS)})\(\s*["']([\w.:]+)["']"""
        return re.findall(pattern, source.decode(errors="replace")), []
    kinds, constants = _declaring_names(tree), _constants(tree)
    nodes = list(_run_at_once(tree, kinds))
    calls: dict[ast.AST, ast.Call] = {
        node.func: node for node in nodes if isinstance(node, ast.Call)
    }
    targets = [("after_import", top) for top in _patched_by_hand(tree)]
    if _hides_declarations(nodes, kinds):
        return None, []
    for node in nodes:
        if _runs_unknown_code(node, calls.get(node)):
            return None, []
        if kind := _kind(node, kinds):
            text = _text(_first_argument(calls.get(node)), constants)
            known, computed, _ = text.partition(_UNKNOWN)
            top = _TOP.match(text)
            if computed and (not top or kind == "stand_in"):
                return None, []
            targets.append((kind, top[0] if computed and top else known))
    return targets, [name for node in nodes for name in _imports(node, node in tree.body)]


def read_call_imports(source: bytes, function: str) -> list[str]:
    """The libraries imported, on no condition, by a file and by one of its functions."""
    try:
        statements = parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return []  # Its import will say what is wrong.
    bodies = [
        it.body for it in statements if isinstance(it, ast.FunctionDef) and it.name == function
    ]
    names = (name for body in (statements, *bodies) for it in body for name in _imports(it, True))
    return [name for name in names if not name.startswith(".")]


def _patched_by_hand(tree: ast.Module) -> list[str]:
    """The libraries that the file changes as it runs, as with `other.core.f = ours`."""
    nodes = list(_outside_functions(tree))
    homes: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            homes |= {it.asname or it.name.partition(".")[0]: it.name for it in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            homes |= {it.asname or it.name: node.module for it in node.names}
    tops = set()
    for node in nodes:
        match node:
            case (
                ast.Attribute(value=owner, ctx=ast.Store())
                | ast.Subscript(value=owner, ctx=ast.Store())
                | ast.Call(func=ast.Name(id="setattr"), args=[owner, *_])
            ):
                names = (it.id for it in ast.walk(owner) if isinstance(it, ast.Name))
                tops |= {homes[name].partition(".")[0] for name in names if name in homes}
    return sorted(tops - sys.stdlib_module_names - {"portkit_runtime", "portkit_patches"})


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _outside_functions(child)


def _hides_declarations(nodes: list[ast.AST], kinds: dict[str, str]) -> bool:
    """Whether the file activates other modules, or uses the run time's package as a value."""
    packages = {name.partition(".")[0] for name in kinds if "." in name}
    dotted = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Name(id=name) if name in packages and node not in dotted:
                return True
            case ast.Attribute(value=ast.Name(id=name), attr="activate") if name in packages:
                return True
            case ast.Call(func=ast.Name(id="activate")):
                return True
    return False


def _runs_unknown_code(node: ast.AST, call: ast.Call | None) -> bool:
    name = node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
    if name in ("__import__", "import_module"):
        return not _TOP.match(_text(_first_argument(call), {}))
    is_builtin = isinstance(node, ast.Name) and name in ("exec", "eval")
    return is_builtin or name in ("run_path", "exec_module")


def _declaring_names(tree: ast.Module) -> dict[str, str]:
    """The kind of hook that each name declares, as `wrap` or `runtime.wrap`."""
    kinds = {kind: kind for kind in _KINDS}
    for node in ast.walk(tree):
        if isinstance(node, ast.alias) and node.name in _KINDS:
            kinds[node.asname or node.name] = node.name
        elif isinstance(node, ast.alias) and node.name == "portkit_runtime":
            kinds |= {f"{node.asname or node.name}.{kind}": kind for kind in _KINDS}
    return kinds


def _kind(node: ast.AST, kinds: dict[str, str]) -> str | None:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return kinds.get(f"{node.value.id}.{node.attr}")
    return kinds.get(node.id) if isinstance(node, ast.Name) else None


def _run_at_once(node: ast.AST, kinds: dict[str, str]) -> Iterator[ast.AST]:
    """Every node but those in the body of a hook, which runs only after its own target."""
    yield node
    decorators = getattr(node, "decorator_list", [])
    is_hook = any(isinstance(it, ast.Call) and _kind(it.func, kinds) for it in decorators)
    for child in decorators if is_hook else ast.iter_child_nodes(node):
        yield from _run_at_once(child, kinds)


def _constants(tree: ast.Module) -> dict[str, str]:
    """The text of the names that are assigned at the top level, and bound nowhere else."""
    bound = [name for node in ast.walk(tree) for name in bound_by(node)]
    bound += [node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)]
    constants: dict[str, str] = {}
    for node in tree.body:
        if isinstance(node, (ast.Assign, ast.AnnAssign)):
            name = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(name, ast.Name) and bound.count(name.id) == 1:
                constants[name.id] = _text(node.value, constants)
    return constants


def _first_argument(call: ast.Call | None) -> ast.expr | None:
    if call is None:
        return None
    named = (it.value for it in call.keywords if it.arg in ("target", "module", "name"))
    return call.args[0] if call.args else next(named, None)


def _text(node: ast.expr | None, constants: dict[str, str]) -> str:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return constants.get(name, _UNKNOWN)
        case ast.JoinedStr(values=parts):
            return "".join(_text(part, constants) for part in parts)
        case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
            return _text(value, constants)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _text(left, constants) + _text(right, constants)
    return _UNKNOWN


def _imports(node: ast.AST, at_top: bool) -> list[str]:
    """The names that a statement imports: relative ones anywhere, and others at the top level."""
    if isinstance(node, ast.ImportFrom) and node.level:
        base = "." * node.level + (f"{node.module}." if node.module else "")
        return [base + alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and at_top:
        return [node.module or ""]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) and at_top else []
