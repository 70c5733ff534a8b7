"""Telling a rebinding that goes round a hook, such as a decorator, from one that discards it."""

from __future__ import annotations

import gc
from types import FunctionType, ModuleType
from typing import Any

from portkit_runtime._objects.methods import names_in
from portkit_runtime._objects.rebind import same
from portkit_runtime._state.registry import Hook

_DEPTH = 6
_MOST = 10_000


def leads_to(new: object, hook: Hook, module: object) -> bool:
    """Whether `new`, now at the hook's target, holds or names what the hook left there."""
    if same(new, hook.placed):
        return True
    # A descriptor is reached through its function, and a saved original is often kept beside it.
    wanted = {
        id(hook.placed),
        *(id(it) for it in _inside(hook.placed) if _is_inner_function(hook, it)),
    }
    owners = [module, vars(module).get(hook.path[0])]
    level = [new]
    seen: set[int] = set()
    for _ in range(_DEPTH):
        level = [value for value in level if id(value) not in seen][:_MOST]
        seen.update(map(id, level))
        if wanted & seen or any(_defers(value) for value in level if len(hook.path) > 1):
            return True
        level = [it for value in level for it in (*_inside(value), *_named(value, owners))]
    return False


def _is_inner_function(hook: Hook, value: object) -> bool:
    return isinstance(value, FunctionType) and not isinstance(hook.placed, FunctionType)


def _defers(value: object) -> bool:
    """Whether it is a method that may call `super()`."""
    return isinstance(value, FunctionType) and "super" in value.__code__.co_names


def _inside(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        own = (value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value))
        return [inner for part in own for inner in gc.get_referents(part)]
    if isinstance(value, type):
        return list(value.__bases__)
    return [] if isinstance(value, ModuleType) else gc.get_referents(value)


def _named(value: object, owners: list[object]) -> list[Any]:
    if not isinstance(value, FunctionType):
        return []
    spaces = [value.__globals__, *(getattr(owner, "__dict__", {}) for owner in owners)]
    return [space[name] for name in names_in(value.__code__) for space in spaces if name in space]
