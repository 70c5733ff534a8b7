"""Putting one module in the place of another."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from portkit_runtime._format.errors import PatchError
from portkit_runtime._objects import rebind
from portkit_runtime._state.registry import Hook, Undo, in_reverse, is_within


def install(hook: Hook, placeholder: ModuleType | None = None) -> Undo:
    """Put the stand-in in `sys.modules`, and move references from the real module to it.

    `placeholder` is the empty module of an import in progress, if there is one.
    """
    name = hook.import_name
    real = None if placeholder else sys.modules.get(name)
    module = _build(hook)
    sys.modules[name] = module
    undos: list[Undo] = [lambda: _restore(name, module, real)]
    if placeholder:
        # A circular import may have got hold of it.
        vars(placeholder)["__getattr__"] = lambda attribute: getattr(module, attribute)
    elif real is not None and real is not module:
        undos.append(rebind.move_references(real, module))
        for attribute, old in list(vars(real).items()):
            if getattr(old, "__module__", None) == name and hasattr(module, attribute):
                new = getattr(module, attribute)
                undos.append(rebind.move_imports(name, attribute, old, new))
    return in_reverse(undos)


def _build(hook: Hook) -> Any:
    module = importlib.import_module(hook.value) if isinstance(hook.value, str) else hook.value()
    if module is None:
        raise PatchError("its factory returned None", "Return the module.")
    if getattr(module, "__spec__", None) is None:
        module.__spec__ = ModuleSpec(hook.import_name, None)
    below = (other.import_name for other in hook.active.hooks if other.kind == "stand_in")
    if any(name != hook.import_name and is_within(name, hook.import_name) for name in below):
        vars(module).setdefault("__path__", [])
    return module


def _restore(name: str, module: object, real: ModuleType | None) -> None:
    if sys.modules.get(name) is not module:
        return
    parent, _, child = name.rpartition(".")
    holder = getattr(sys.modules.get(parent), "__dict__", {})
    if real is not None:
        sys.modules[name] = real
    else:
        del sys.modules[name]
        if holder.get(child) is module:
            del holder[child]
