"""Keeping `_original = module.f` the original, for a replacement of `f` that calls it.

A function is patched in place, so the saved name would lead back to the replacement for ever.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from portkit_runtime._compat import is_lru_cache
from portkit_runtime._objects import rebind
from portkit_runtime._objects.methods import names_in
from portkit_runtime._state import report
from portkit_runtime._state.registry import Hook, Undo, in_reverse, is_within

_MOST_DECORATORS = 10


def redirect(hook: Hook, owner: Any, body: object, target: object, original: object) -> Undo:
    """Point at `original` each reference to `target` that the replacement `body` uses."""

    def instead(value: Any) -> Any:
        kind = type(value)
        if value is target or (is_lru_cache(value) and value.__wrapped__ is target):
            return original
        if kind is MethodType and value.__func__ is target:
            return MethodType(original, value.__self__)  # type: ignore[arg-type]
        if kind in (staticmethod, classmethod) and value.__func__ is target:
            return kind(original)
        if kind is property and value.fget is target:
            return value.getter(original)
        if kind is functools.partial and value.func is target:
            return kind(original, *value.args, **value.keywords)
        if kind is tuple and any(item is target for item in value):
            return tuple(original if item is target else item for item in value)
        return value

    undos = []
    written = _undecorated(body, target) if hook.kind == "replace" else None
    for holder, name, value in list(_references(hook, owner, written)) if written else ():
        if type(value) is dict:
            keys = [key for key, item in value.items() if item is target]
            if keys and not _is_upstreams(value, hook):
                undos += [rebind.set_entry(value, key, original) for key in keys]
        elif (new := instead(value)) is value:
            continue
        elif type(holder) is dict and name == hook.path[-1] and not hook.source:
            _note_loop(hook, name)  # Under the target's own name, it may be meant as recursion.
        elif type(holder) is dict:
            undos.append(rebind.set_entry(holder, name, new))
        else:
            undos.append(rebind.set_attribute(holder, name, new))
    return in_reverse(undos)


def _note_loop(hook: Hook, what: str) -> None:
    report.note(
        f"{hook.active.name}: {hook.label}: the replacement uses {what}, which now leads back to "
        "the replacement; to call the original, use wrap()"
    )


def _is_upstreams(table: object, hook: Hook) -> bool:
    """Whether a dict is a registry of upstream's, whose entries must follow the patch."""
    package = hook.import_name.partition(".")[0]
    modules = (it for name, it in sys.modules.copy().items() if is_within(name, package))
    values = [value for it in modules for value in list(getattr(it, "__dict__", {}).values())]
    members = (member for it in values if type(it) is type for member in vars(it).values())
    return any(value is table for value in (*values, *members))


def _undecorated(body: object, target: object) -> FunctionType | None:
    """The function that the vendor wrote, under any decorators."""
    chain: list[object] = []
    while body is not None and body is not target and len(chain) < _MOST_DECORATORS:
        chain.append(body)
        body = getattr(body, "__wrapped__", None)
    return next((it for it in reversed(chain) if isinstance(it, FunctionType)), None)


def _references(hook: Hook, owner: Any, body: FunctionType) -> Iterator[tuple[Any, str, Any]]:
    """The holder, name and value of all that `body` and the vendor's helpers refer to."""
    vendor = str(body.__globals__.get("__name__")).partition(".")[0]
    functions = [] if vendor == hook.import_name.partition(".")[0] else [body]
    for function in functions:
        names = names_in(function.__code__)
        found = list(_own_references(function, names))
        # As in `Class._original = Class.forward`, or a file of the vendor's that keeps originals.
        holders = [it for _, _, it in found if type(it) is ModuleType and _is_in(it, vendor)]
        for holder in (owner, *holders):
            space = getattr(holder, "__dict__", {})
            wanted = names - {hook.path[-1]} if holder is owner else names
            found += [(holder, name, space[name]) for name in wanted if name in space]
        yield from found
        for _, _, value in found:
            inner = value.__wrapped__ if is_lru_cache(value) else value
            is_helper = type(inner) is FunctionType and inner not in functions
            if is_helper and _is_in(inner.__globals__, vendor):
                functions.append(inner)


def _own_references(function: FunctionType, names: set[str]) -> Iterator[tuple[Any, str, Any]]:
    space, keywords = function.__globals__, function.__kwdefaults__ or {}
    yield from ((space, name, space[name]) for name in names if name in space)
    yield from ((keywords, name, value) for name, value in keywords.items())
    for name in ("__defaults__", "__wrapped__"):
        yield function, name, getattr(function, name, None)
    for cell in function.__closure__ or ():
        if _is_filled(cell):
            yield cell, "cell_contents", cell.cell_contents


def _is_filled(cell: CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True


def _is_in(module: ModuleType | dict[str, Any], package: str) -> bool:
    space = module if isinstance(module, dict) else vars(module)
    return str(space.get("__name__")).partition(".")[0] == package
