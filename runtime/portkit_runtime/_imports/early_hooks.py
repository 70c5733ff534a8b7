"""Running a target's body so that each name is hooked as soon as it is defined.

What the rest of the body builds on a name is then patched too: a call, a subclass, a default
argument, a derived constant, and whatever a circular import does with it.
"""

from __future__ import annotations

from collections import UserDict
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from portkit_runtime._imports import delivery
from portkit_runtime._state import registry
from portkit_runtime._state.registry import ActiveModule


def execute(name: str, loader: Any, module: ModuleType) -> None:
    """Run a module's body, with early hooks if its loader and its code allow them."""
    hooked: dict[str, list[ActiveModule]] = {}
    for active in registry.in_order():
        for key in {hook.path[0] for hook in active.hooks_on(name, *registry.CHANGES)}:
            hooked.setdefault(key, []).append(active)
    if not hooked or getattr(type(loader), "exec_module", None) is not SourceFileLoader.exec_module:
        loader.exec_module(module)
        return
    code, space = loader.get_code(name), vars(module)
    needs_a_dict = "locals" in code.co_names or "vars" in code.co_names
    exec(code, space, space if needs_a_dict else _WatchedNames(name, module, hooked))


class _WatchedNames(UserDict[str, Any]):
    """The body's locals: a view of the module's globals that notices assignments."""

    def __init__(
        self, name: str, module: ModuleType, hooked: dict[str, list[ActiveModule]]
    ) -> None:
        self._name, self._module, self._hooked, self.data = name, module, hooked, vars(module)

    def __setitem__(self, key: str, value: Any) -> None:
        in_effect = self._hooked.get(key, ())
        for active in reversed(in_effect):
            if self.data.get(key, registry.ABSENT) is not value:
                active.undo_early(self._name, key)
        self.data[key] = value
        for active in in_effect:
            delivery.deliver_early(active, self._name, self._module, key)

    def copy(self) -> Any:
        return self.data.copy()
