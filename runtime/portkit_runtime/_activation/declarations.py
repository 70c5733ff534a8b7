"""The ways in which a module's `hooks.py` declares what it changes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType

from portkit_runtime import _compat
from portkit_runtime._activation import lifecycle
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.when import is_named_object
from portkit_runtime._imports import already_imported, delivery
from portkit_runtime._state import registry
from portkit_runtime._state.registry import ABSENT, Hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar, overload

    F = TypeVar("F")
    Unless = Callable[[Any], object]


if TYPE_CHECKING:

    @overload
    def wrap(
        target: str, *, unless: Unless | None = ..., only_here: bool = ...
    ) -> Callable[[F], F]: ...
    @overload
    def wrap(
        target: str, source: str, *, unless: Unless | None = ..., only_here: bool = ...
    ) -> None: ...


def wrap(
    target: str, source: str | None = None, *, unless: Unless | None = None, only_here: bool = False
) -> Callable[[F], F] | None:
    """Run the decorated function in place of `module:name`, with the original as first argument.

    `source` names the function instead, as `package.module:name`, to be imported with the target.
    `unless` is given the imported module; if it returns true, this hook stands down. `only_here`
    changes the name in that one module, and leaves the function itself alone.
    """
    return _by_name_or_decorator("wrap", target, source, unless=unless, only_here=only_here)


if TYPE_CHECKING:

    @overload
    def replace(
        target: str, *, unless: Unless | None = ..., only_here: bool = ...
    ) -> Callable[[F], F]: ...
    @overload
    def replace(
        target: str, source: str, *, unless: Unless | None = ..., only_here: bool = ...
    ) -> None: ...


def replace(
    target: str, source: str | None = None, *, unless: Unless | None = None, only_here: bool = False
) -> Callable[[F], F] | None:
    """Put the decorated function, class or kernel in place of `module:name`, inside any wrappers.

    The other arguments are as for `wrap`.
    """
    return _by_name_or_decorator("replace", target, source, unless=unless, only_here=only_here)


def after_import(module: str, *, unless: Unless | None = None) -> Callable[[F], F]:
    """Call the decorated function with the module. It may return a function that undoes it."""
    return _decorator("after_import", _checked(module, attribute=False), unless=unless)


def already_upstream(target: str) -> Callable[[F], F]:
    """Stand the whole module down if the decorated function, given the target, returns true."""
    return _decorator("already_upstream", _checked(target, attribute=None))


def assign(
    target: str,
    value: object,
    *,
    key: object = ABSENT,
    new: bool = False,
    unless: Unless | None = None,
    only_here: bool = False,
) -> None:
    """Set `module:name`, or with `key` an entry in that dict. It must exist unless `new` is set."""
    options: dict[str, Any] = {"key": key, "new": new, "unless": unless, "only_here": only_here}
    _declare("assign", _checked(target, attribute=True), value, **options)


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


def _by_name_or_decorator(
    kind: str, target: str, source: str | None, **options: Any
) -> Callable[[F], F] | None:
    _checked(target, attribute=True)
    if source is None:
        return _decorator(kind, target, **options)
    if not (isinstance(source, str) and is_named_object(source)):
        raise PatchError(
            f"{target}: {source!r} does not name a replacement",
            f"Write a string like 'vendor.table:NpuTable', or use {kind}() as a decorator.",
        )
    if source.startswith("."):
        source = f"{_compat.caller_globals(2).get('__package__')}{source}"
    _declare(kind, target, None, depth=3, source=source, **options)
    return None


def _decorator(kind: str, target: str, **options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        delivery.check_callable(target, function)
        _declare(kind, target, function, **options)
        return function

    return decorate


def _declare(kind: str, target: str, value: object, depth: int = 2, **options: Any) -> None:
    """Add a hook. In `hooks.py` it waits for the rest of the file; elsewhere it applies now."""
    active, imported = delivery.declaring.active, delivery.declaring.imported
    immediate = active is None or imported is not None
    active = active or lifecycle.owner_for_code_in(
        _compat.caller_globals(depth).get("__name__", "?")
    )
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
