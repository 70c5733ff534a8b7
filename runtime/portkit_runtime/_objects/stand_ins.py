"""Putting one module in the place of another."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from portkit_runtime._activation.state import Hook, Undo, in_reverse, is_within
from portkit_runtime._format.errors import PatchError
from portkit_runtime._objects import rebind as _slots
from portkit_runtime._typing import Any


def install(step: Hook, placeholder: ModuleType | None = None) -> Undo:
    """`placeholder` is the empty module of an import in progress. Else the real one makes way."""
    name = step.module
    real = None if placeholder else sys.modules.get(name)
    module = _build(step)
    sys.modules[name] = module
    undos: list[Undo] = [lambda: _restore(name, module, real)]
    if placeholder:
        # A circular import may have got hold of it.
        vars(placeholder)["__getattr__"] = lambda attribute: getattr(module, attribute)
    elif real is not None and real is not module:
        undos.append(_slots.move_references(real, module))
        for attribute, old in list(vars(real).items()):
            if getattr(old, "__module__", None) == name and hasattr(module, attribute):
                new = getattr(module, attribute)
                undos.append(_slots.move_imports(name, attribute, old, new))
    return in_reverse(undos)


def _build(step: Hook) -> Any:
    module = importlib.import_module(step.value) if isinstance(step.value, str) else step.value()
    if module is None:
        raise PatchError("its factory returned None", "Return the module.")
    if getattr(module, "__spec__", None) is None:
        module.__spec__ = ModuleSpec(step.module, None)
    below = (other.module for other in step.patch.steps if other.kind == "stand_in")
    if any(name != step.module and is_within(name, step.module) for name in below):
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
