"""Holding a hook back while its target is a name that a package serves only on demand.

The hook applies when the package first serves the name, or a file in the package defines it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType, ModuleType

from portkit_runtime._compat import ThreadLocal, namespace_of
from portkit_runtime._format.errors import PatchError
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail_in_verify
from portkit_runtime._state.registry import ABSENT, CHANGES, Hook, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_packages: list[_LazyPackage] = []


class _LazyPackage:
    """A package's `__getattr__`, for as long as hooks wait for its names."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.name, self.module = name, module
        self.own = vars(module).get("__getattr__")
        self.waiting: dict[Hook, Callable[[], None]] = {}

    def __call__(self, attribute: str) -> Any:
        if self.own is not None:
            value = self.own(attribute)
        elif self.hooks_for(attribute):
            value = type(self.module).__getattr__(self.module, attribute)
        else:
            raise AttributeError(attribute)  # Python goes on to the `__getattr__` of its class.
        if attribute in _serving.names or not self.hooks_for(attribute):
            return value
        _serving.names += (attribute,)
        try:
            for hook in self.hooks_for(attribute):
                _check_home(hook, value)
                if apply := self.waiting.get(hook):
                    apply()
                self.release(hook)
        finally:
            _serving.names = _serving.names[:-1]
        report.record()
        return getattr(self.module, attribute)

    def hooks_for(self, attribute: str) -> list[Hook]:
        return [hook for hook in list(self.waiting) if hook.path[0] == attribute]

    def release(self, hook: Hook) -> None:
        if self.waiting.pop(hook, None) and not self.waiting:
            _packages.remove(self)
            del vars(self.module)["__getattr__"]
            if self.own is not None:
                vars(self.module)["__getattr__"] = self.own


class _Serving(ThreadLocal):
    """The names whose hooks this thread is applying."""

    names: tuple[str, ...] = ()


_serving = _Serving()


def hold_back(hook: Hook, module: ModuleType, apply: Callable[[], None]) -> bool:
    """If looking the target up would import it, arrange to call `apply` later, and return true."""
    if hook.kind not in CHANGES or hook.path[0] in _serving.names or not _is_lazy(hook, module):
        return False
    with registry.lock:
        package = vars(module).get("__getattr__")
        if not isinstance(package, _LazyPackage):
            package = vars(module)["__getattr__"] = _LazyPackage(hook.import_name, module)
            _packages.append(package)
        package.waiting[hook] = apply
        hook.active.undos.append((hook, module, lambda: package.release(hook)))
    return True


def may_define(name: str) -> bool:
    """Whether this Python module is in a package for whose names hooks wait."""
    return any(is_within(name, package.name) for package in _packages)


def notice(name: str, module: object) -> None:
    """Apply the hooks that wait for a name which this newly imported module defines."""
    for package in _packages.copy():
        for hook in list(package.waiting) if is_within(name, package.name) else ():
            if hook in package.waiting and _defines(name, module, hook.path[0]):
                try:
                    package(hook.path[0])
                except (ImportError, AttributeError):
                    continue  # Not what the package serves, or not yet.


def _is_lazy(hook: Hook, module: ModuleType) -> bool:
    space, attribute = getattr(module, "__dict__", {}), hook.path[0]
    serves = "__getattr__" in space or hasattr(type(module), "__getattr__")
    if not (serves and "__path__" in space and isinstance(module, ModuleType)):
        return False
    if attribute in space or hasattr(type(module), attribute) or hook.new:
        return False
    # A name that the package does not list is probably misspelt, and should fail now.
    if attribute not in space.get("__all__", [attribute]) and attribute not in dir(module):
        return False
    return not any(
        is_within(name, hook.import_name) and _defines(name, other, attribute)
        for name, other in sys.modules.copy().items()
    )


def _defines(name: str, module: object, attribute: str) -> bool:
    value = namespace_of(module).get(attribute, ABSENT)
    if issubclass(type(value), (type, FunctionType)) and is_within(
        str(value.__module__), name.partition(".")[0]
    ):
        return bool(value.__module__ == name)
    return value is not ABSENT or name.endswith(f".{attribute}")


def _check_home(hook: Hook, value: object) -> None:
    """Object to a target that can be imported in a way that `notice` does not see."""
    if isinstance(value, (type, FunctionType)):
        home, name = value.__module__, value.__name__
        if name != hook.path[0] or not is_within(home, hook.import_name):
            target = ".".join([f"{home}:{name}", *hook.path[1:]])
            problem = f"is served on demand, and runs unpatched when imported from {home}"
            fail_in_verify(hook.active, hook, PatchError(problem, f"Name {target}."))
