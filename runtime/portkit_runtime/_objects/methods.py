"""Making a hook that was written outside a class behave as if it were in the class's body."""

from __future__ import annotations

from itertools import pairwise
from types import CellType, CodeType, FunctionType
from typing import Any

from portkit_runtime._format.errors import PatchError
from portkit_runtime._objects.forwarding import copy_function, inner_code


def as_method(body: Any, owner: type, skip: int) -> Any:
    """Give `body` a bare `super()` and `self.__private` names. `self` follows `skip` arguments."""
    if not isinstance(body, FunctionType):
        return body
    code = body.__code__
    cells = dict(zip(code.co_freevars, body.__closure__ or (), strict=True))
    if "super" in names_in(code):
        code = _with_explicit_super(body, skip)
        cells["_portkit_class"] = cells["__class__"] = CellType(owner)
    private = {
        name: f"_{owner.__name__.lstrip('_')}{name}"
        for name in names_in(code)
        if name.startswith("__") and not name.endswith("__") and name not in body.__globals__
    }
    if private:
        code = _renamed(code, private)
    if code is body.__code__:
        return body
    return copy_function(body, code, tuple(cells[name] for name in code.co_freevars))


def names_in(code: CodeType) -> set[str]:
    """The global and attribute names that the code uses, at any depth."""
    inner = (names_in(value) for value in code.co_consts if isinstance(value, CodeType))
    return set(code.co_names).union(*inner)


def _renamed(code: CodeType, names: dict[str, str]) -> CodeType:
    return code.replace(
        co_names=tuple(names.get(name, name) for name in code.co_names),
        co_consts=tuple(
            _renamed(value, names) if isinstance(value, CodeType) else value
            for value in code.co_consts
        ),
    )


def _with_explicit_super(body: FunctionType, skip: int) -> CodeType:
    """Compile the hook again with `super(Class, self)`, since a wrapper's `self` is not first."""
    import ast
    import linecache

    code = body.__code__
    tree = ast.parse("".join(linecache.getlines(code.co_filename, body.__globals__)))
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        and node.name == code.co_name
        and min(part.lineno for part in (node, *node.decorator_list)) == code.co_firstlineno
    ]
    if not found:
        if _calls_bare_super(code):
            raise PatchError("super() needs the hook's source", "Write super(Class, self).")
        return code
    definition = found[0]
    if code.co_argcount > skip:
        instance = code.co_varnames[skip]
    elif definition.args.vararg:
        instance = f"{definition.args.vararg.arg}[{skip - code.co_argcount}]"
    else:
        return code
    pending: list[ast.AST] = [definition]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super" and not node.args:
            for text in ("_portkit_class", instance):
                node.args.append(ast.parse(text, mode="eval").body)
                for part in ast.walk(node.args[-1]):
                    ast.copy_location(part, node)
        pending += (part for part in ast.iter_child_nodes(node) if type(part) is not ast.ClassDef)
    # The hook's own name stays a global, unless it was free already.
    own = "pass" if code.co_name in code.co_freevars else f"global {code.co_name}"
    outer = ast.parse(f"def outer({', '.join({'_portkit_class', *code.co_freevars})}): {own}")
    assert isinstance(outer.body[0], ast.FunctionDef)
    outer.body[0].body.append(definition)
    return inner_code(inner_code(compile(outer, code.co_filename, "exec")))


def _calls_bare_super(code: CodeType) -> bool:
    import dis

    steps = (step for step in dis.get_instructions(code) if step.opname != "PUSH_NULL")
    return any(load.argval == "super" and "CALL" in after.opname for load, after in pairwise(steps))
