"""The ways in which a module's `hooks.py` declares what it changes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from portkit_runtime import _compat
from portkit_runtime._activation import lifecycle
from portkit_runtime._format.errors import PatchError
from portkit_runtime._imports import already_imported, delivery
from portkit_runtime._state import registry
from portkit_runtime._state.registry import ABSENT, Hook

F = TypeVar("F")
Unless = Callable[[Any], object]


def wrap(target: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Run the decorated function in place of `module:name`, with the original as first argument.

    `unless` is given the imported module; if it returns true, this hook stands down.
    """
    return _decorator("wrap", _checked(target, attribute=True), unless)


def replace(target: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Run the decorated function in place of `module:name`, inside any wrappers."""
    return _decorator("replace", _checked(target, attribute=True), unless)


def after_import(module: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Call the decorated function with the module. It may return a function that undoes it."""
    return _decorator("after_import", _checked(module, attribute=False), unless)


def already_upstream(target: str) -> Callable[[F], F]:
    """Stand the whole module down if the decorated function, given the target, returns true."""
    return _decorator("already_upstream", _checked(target, attribute=None), None)


def assign(
    target: str,
    value: object,
    *,
    key: object = ABSENT,
    new: bool = False,
    unless: Unless | None = None,
) -> None:
    """Set `module:name`, or with `key` an entry in that dict. It must exist unless `new` is set."""
    _declare("assign", _checked(target, attribute=True), value, key=key, new=new, unless=unless)


def stand_in(name: str, source: str | Callable[[], ModuleType]) -> None:
    """Make `import name` give the module named `source`, or the one that `source()` returns."""
    if isinstance(source, str) and source.startswith("."):
        source = f"{_compat.caller_globals(1).get('__package__')}{source}"
    if source == name or not (isinstance(source, str) or callable(source)):
        raise PatchError(
            f"{name}: a stand-in is another module's name, or a function that makes one"
        )
    _declare("stand_in", _checked(name, attribute=False), source)


def _checked(target: str, attribute: bool | None) -> str:
    """Return the target if it is well formed.

    `attribute` says whether it must have a part after the colon, or must not; None allows both.
    """
    if isinstance(target, str):
        module, colon, rest = target.partition(":")
        parts = [*module.split("."), *(rest.split(".") if colon else ())]
        named = all(part and f"_{part}".replace("-", "_").isidentifier() for part in parts)
        if named and attribute in (None, bool(colon)):
            return target
    form = "package.module:Class.method" if attribute is not False else "package.module"
    raise PatchError(f"{target!r} is not a target", f"Write it as a string like {form!r}.")


def _decorator(kind: str, target: str, unless: Unless | None) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        if not callable(function) and not isinstance(function, (classmethod, property)):
            raise PatchError(f"{target}: the hook is not a function", "Use assign() for a value.")
        _declare(kind, target, function, unless=unless)
        return function

    return decorate


def _declare(kind: str, target: str, value: object, **options: Any) -> None:
    """Add a hook. In `hooks.py` it waits for the rest of the file; elsewhere it applies now."""
    active, imported = delivery.declaring.active, delivery.declaring.imported
    immediate = active is None or imported is not None
    active = active or lifecycle.owner_for_code_in(_compat.caller_globals(2).get("__name__", "?"))
    hook = Hook(active, kind, target, value)
    vars(hook).update(options, declared_for=imported)
    with registry.lock:
        active.add(hook)
    if not immediate:
        return
    module = sys.modules.get(hook.import_name)
    delivered = active.seen.get(hook.import_name) is module
    if module is not None and delivered and kind in registry.HOOKS:
        delivery.apply(hook, module)
    elif imported is not None and kind != "stand_in":
        already_imported.deliver_if_imported(active, hook.import_name)
    else:
        already_imported.catch_up(active)
    if imported is None and module is not None:
        _compat.forget_compiled()
