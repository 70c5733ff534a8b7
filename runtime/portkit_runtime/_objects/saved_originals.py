"""Keeping `_original = module.f` the original, for a replacement of `f` that calls it.

A function is patched in place, so the saved name would lead back to the replacement for ever.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from portkit_runtime._compat import is_lru_cache, namespace_of
from portkit_runtime._format.errors import PatchError
from portkit_runtime._objects import rebind
from portkit_runtime._objects.methods import names_in
from portkit_runtime._state.failure import fail_in_verify
from portkit_runtime._state.registry import (
    ActiveModule,
    Hook,
    Undo,
    in_reverse,
    is_within,
    when_imported,
)

_MOST_DECORATORS = 10
_replacements: list[_Replacement] = []


def redirect(hook: Hook, owner: Any, body: object, target: object, original: object) -> Undo:
    """Point at `original` each reference to `target` that the replacement `body` uses."""
    written = _undecorated(body, target) if hook.kind == "replace" else None
    if written is None:
        return lambda: None
    replacement = _Replacement(hook, owner, written, target, original)
    _replacements.append(replacement)
    replacement.redirect()
    return in_reverse([lambda: _replacements.remove(replacement), in_reverse(replacement.undos)])


def look_again(active: ActiveModule) -> None:
    """Redirect what the module's code has saved since its replacements applied."""
    for replacement in _replacements.copy():
        if replacement.hook.active is active:
            replacement.redirect()


class _Replacement:
    """A replacement that has been applied, and the references that were redirected for it."""

    def __init__(
        self, hook: Hook, owner: Any, body: FunctionType, target: object, original: object
    ) -> None:
        self.hook, self.owner, self.body = hook, owner, body
        self.target, self.original = target, original
        self.undos: list[Undo] = []

    def redirect(self, imported: object = None) -> None:
        hook = self.hook
        for holder, name, value in list(self._references()) if self in _replacements else ():
            if type(value) is dict:
                keys = [key for key, item in value.items() if item is self.target]
                if keys and not _is_upstreams(value, hook):
                    self.undos += [rebind.set_entry(value, key, self.original) for key in keys]
            elif (new := self._instead(value)) is value:
                continue
            elif type(holder) is dict and name == hook.path[-1] and not hook.source:
                problem = f"the replacement uses {name}, which now leads back to the replacement"
                hint = "To call the original, use wrap(); to recurse, call the replacement."
                fail_in_verify(hook.active, hook, PatchError(problem, hint))
            elif type(holder) is dict:
                self.undos.append(rebind.set_entry(holder, name, new))
            else:
                self.undos.append(rebind.set_attribute(holder, name, new))

    def _references(self) -> Iterator[tuple[Any, str, Any]]:
        """The holder, name and value of all that the body and the vendor's helpers refer to."""
        hook, owner = self.hook, self.owner
        upstream, vendors = hook.import_name.partition(".")[0], {_package(self.body.__globals__)}
        functions = [] if upstream in vendors else [self.body]
        for function in functions:
            names = names_in(function.__code__)
            found = list(_own_references(function, names))
            # As in `Class._original = Class.forward`, or a file of the vendor's that keeps them.
            holders = [it for _, _, it in found if type(it) is ModuleType]
            for name in _imported_inside(function):
                if name not in sys.modules:
                    when_imported(name, self.redirect)
                elif type(module := sys.modules[name]) is ModuleType:
                    holders.append(module)
            holders = [it for it in holders if _may_be_vendors(_package(vars(it)), upstream)]
            vendors.update(_package(vars(it)) for it in holders)
            for holder in (owner, *holders):
                space = getattr(holder, "__dict__", {})
                wanted = names - {hook.path[-1]} if holder is owner else names
                found += [(holder, name, space[name]) for name in wanted if name in space]
            yield from found
            for _, _, value in found:
                inner = value.__wrapped__ if is_lru_cache(value) else value
                is_helper = type(inner) is FunctionType and inner not in functions
                if is_helper and _package(inner.__globals__) in vendors:
                    functions.append(inner)

    def _instead(self, value: Any) -> Any:
        target, original = self.target, self.original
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


def _is_upstreams(table: object, hook: Hook) -> bool:
    """Whether a dict is a registry of upstream's, whose entries must follow the patch."""
    package = hook.import_name.partition(".")[0]
    modules = (it for name, it in sys.modules.copy().items() if is_within(name, package))
    values = [value for it in modules for value in list(namespace_of(it).values())]
    members = (member for it in values if type(it) is type for member in vars(it).values())
    return any(value is table for value in (*values, *members))


def _undecorated(body: object, target: object) -> FunctionType | None:
    """The function that the vendor wrote, under any decorators."""
    chain: list[object] = []
    while body is not None and body is not target and len(chain) < _MOST_DECORATORS:
        chain.append(body)
        body = getattr(body, "__wrapped__", None)
    return next((it for it in reversed(chain) if isinstance(it, FunctionType)), None)


def _imported_inside(function: FunctionType) -> Iterator[str]:
    """The Python modules that the function's own `import` statements may load."""
    code = function.__code__
    if _import_step() not in code.co_code[::2]:
        return
    import dis

    package = (function.__globals__.get("__package__") or "").split(".")
    steps = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            base = package[: len(package) - level.argval + 1] if level.argval else []
            name = ".".join(filter(None, [*base, step.argval]))
            if _may_be_vendors(name.partition(".")[0], ""):
                yield from (name, *(f"{name}.{child}" for child in names.argval or ()))


def _import_step() -> int:
    from opcode import opmap

    return opmap["IMPORT_NAME"]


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


def _package(space: dict[str, Any]) -> str:
    return str(space.get("__name__")).partition(".")[0]


def _may_be_vendors(package: str, upstream: str) -> bool:
    return package not in (upstream, "torch", "numpy") and package not in sys.stdlib_module_names
