"""Applying one `wrap`, `replace` or `assign` to whatever kind of thing its target names."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cached_property
from types import FunctionType, MethodType, ModuleType
from typing import Any

from portkit_runtime._compat import is_lru_cache, kernel_of
from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.signatures import live_signature, misfits
from portkit_runtime._format.variables import VERIFYING
from portkit_runtime._objects import fields, rebind, triton_kernels
from portkit_runtime._objects.forwarding import forwarder
from portkit_runtime._objects.functions import hooks_on, patch_function
from portkit_runtime._objects.methods import as_method
from portkit_runtime._state import report
from portkit_runtime._state.registry import ABSENT, Hook, Undo, in_reverse, lock

_ACCESSORS = ("fget", "fset", "fdel")
_claims: dict[tuple[int, Any, bool], list[Hook]] = {}
"""The hooks on each attribute or entry, by its holder, its name, and whether it is an entry."""


class _Shim:
    """Functions made to stand where there was no function of the target's own to patch."""

    def __init__(self, functions: list[FunctionType], undo: Undo) -> None:
        self.functions, self.undo = functions, undo
        _shims.update(dict.fromkeys(functions, self))

    def remove_if_idle(self) -> None:
        if not any(map(hooks_on, self.functions)):
            for function in self.functions:
                del _shims[function]
            self.undo()


_shims: dict[FunctionType, _Shim] = {}


def resolve(module: Any, path: tuple[str, ...]) -> Any:
    found = module
    for name in path:
        try:
            found = getattr(found, name)
        except AttributeError:
            raise _missing(found, name) from None
    return found


def apply(hook: Hook, module: ModuleType) -> Undo | None:
    """Apply a hook and return its undo, or None if the target already has the value."""
    path, accessor = hook.path, "fget"
    if hook.key is not ABSENT:
        return _assign_entry(hook, resolve(module, path))
    if hook.kind != "assign" and len(path) > 2 and path[-1] in _ACCESSORS:
        path, accessor = path[:-1], path[-1]
    owner, name = resolve(module, path[:-1]), path[-1]
    found, slot = _find(owner, name), (id(owner), name, False)
    if found is ABSENT:
        fields.refuse_default(owner, name)
    if hook.new and found is not ABSENT and name in getattr(owner, "__dict__", ()):
        return _already_there(hook, slot, found)
    if found is ABSENT and not hook.new:
        raise _missing(owner, name)
    with lock:
        return _claimed(hook, slot, lambda: _change(hook, owner, name, found, accessor))


def _change(hook: Hook, owner: Any, name: str, found: Any, accessor: str) -> Undo:
    if isinstance(found, type) and hook.kind == "wrap":
        raise PatchError("a class cannot be wrapped", "Wrap its __init__ or another method.")
    is_kernel = triton_kernels.is_kernel(found)
    if is_kernel and hook.kind != "assign":
        triton_kernels.check_replacement(hook, found)
    is_whole = isinstance(found, type) or isinstance(hook.value, type) or is_kernel
    everywhere = not hook.only_here and (hook.kind != "assign" or _defined_as(found, owner, name))
    if everywhere:
        _note_other_users(hook, owner, found)
    if hook.kind == "assign" or is_whole or triton_kernels.is_kernel(hook.value):
        fields.refuse_default(owner, name)
        _verify_fit(hook, name, found)
        if hook.only_here:
            return rebind.set_attribute(owner, name, hook.value)
        if everywhere and isinstance(found, type):
            _warn_of_subclasses(hook, found)
        return rebind.rebind(owner, name, found, hook.value, everywhere)
    if isinstance(found, property) and getattr(found, accessor) is None:
        raise PatchError(f"the property has no {accessor}", "Assign a whole new property.")
    shared = not isinstance(owner, ModuleType) and name not in getattr(owner, "__dict__", ())
    function = _function_in(found, accessor)
    is_apart = (
        function in _shims and function is not None and function.__module__ == hook.import_name
    )
    if shared or function is None or (hook.only_here and not is_apart):
        found = _make_shim(hook, owner, name, found, shared)
    function = _function_in(found, accessor)
    assert function is not None
    return _patch(hook, owner, function, found)


def _note_other_users(hook: Hook, owner: Any, found: Any) -> None:
    """Note a target that its Python module only imports, as the change reaches all who use it."""
    definition = triton_kernels.definition_of(found)
    if not isinstance(owner, ModuleType) or not isinstance(definition, (FunctionType, type)):
        return
    home, name = definition.__module__, definition.__name__
    at_home = getattr(sys.modules.get(home), "__dict__", {}).get(name)
    if home not in (owner.__name__, hook.import_name) and at_home is found:
        report.note(
            f"{hook.active.name}: {hook.label} is imported from {home}, and every user of it will "
            f"change; pass only_here=True, or name {home}:{name}"
        )


def _verify_fit(hook: Hook, name: str, found: Any) -> None:
    """Under `verify`, refuse an assigned function that cannot take the original's calls."""
    if not os.environ.get(VERIFYING):
        return
    if type(found) is type(hook.value) is FunctionType and found.__name__ == name:
        ours, theirs = live_signature(hook.value), live_signature(found)
        if problems := misfits(ours, theirs, strict=False):
            raise PatchError(
                f"the function does not fit its target: {'; '.join(problems)}. "
                "Take the original's parameters, and give any new one a default"
            )


def _warn_of_subclasses(hook: Hook, old: type) -> None:
    subclasses: list[type] = type.__subclasses__(old)
    stale = [
        f"{sub.__module__}.{sub.__qualname__}"
        for sub in subclasses
        if sub not in getattr(hook.value, "__mro__", ())
        and not sub.__module__.startswith("portkit_patches.")
    ]
    if stale and hook.reason is None:
        hook.reason = f"the old class is still the base of {', '.join(stale)}"
        report.warn(f"{hook.active.name}: {hook.label}: {hook.reason}", "Hook its methods.")


def _patch(hook: Hook, owner: Any, function: FunctionType, found: Any) -> Undo:
    def forget_results() -> None:
        cache = getattr(found, "__func__", None) or getattr(found, "fget", found)
        if is_lru_cache(cache):
            cache.cache_clear()

    def leave_shim() -> None:
        if function in _shims:
            _shims[function].remove_if_idle()

    body = hook.value
    if isinstance(body, (staticmethod, classmethod, property)):
        body = _function_in(body, "fget")
    try:
        if isinstance(owner, type):
            body = as_method(body, owner, skip=hook.kind == "wrap")
        undo = patch_function(function, hook, body, owner)
    except BaseException:
        leave_shim()
        raise
    forget_results()
    return in_reverse([leave_shim, forget_results, undo])


def _find(owner: Any, name: str) -> Any:
    """The attribute, or ABSENT. A class's is taken as stored, so a static method shows as one."""
    if isinstance(owner, type):
        for base in owner.__mro__:
            if name in vars(base):
                return vars(base)[name]
    return getattr(owner, name, ABSENT)


def _function_in(found: Any, accessor: str) -> FunctionType | None:
    """The plain function inside a descriptor, a cache or a custom operator, if any."""
    while not isinstance(found, FunctionType):
        if isinstance(found, (staticmethod, classmethod)):
            found = found.__func__
        elif isinstance(found, property):
            found = getattr(found, accessor)
        elif isinstance(found, cached_property):
            found = found.func
        elif is_lru_cache(found):
            found = found.__wrapped__
        elif (found := kernel_of(found)) is None:
            return None
    return found


def _make_shim(hook: Hook, owner: Any, name: str, found: Any, shared: bool) -> Any:
    """Put a patchable forwarder in the target's place, and return it.

    An inherited method must change for this class alone, and a builtin has no code to swap.
    """
    functions = []

    def shim(callee: Any, like: Any) -> Any:
        if not callable(callee):
            raise PatchError(f"is a {type(found).__name__}, not a function", "Use assign().")
        function = forwarder(callee, _function_in(like, "fget") or like, hook.target)
        function.__module__, function.__qualname__ = hook.import_name, ".".join(hook.path)
        functions.append(function)
        return function

    made: Any
    if not isinstance(owner, type):
        made = shim(found, found.__func__ if isinstance(found, MethodType) else found)
    elif isinstance(found, property):
        parts = (getattr(found, accessor) for accessor in _ACCESSORS)
        made = property(*(part and shim(part, part) for part in parts))
    elif isinstance(found, cached_property):
        made = cached_property(shim(found.func, found))
        made.__set_name__(owner, name)
    elif isinstance(found, staticmethod) or not hasattr(type(found), "__get__"):
        made = staticmethod(shim(getattr(owner, name), found))
    elif not callable(getattr(owner, name)):
        made = shim(None, found)
    elif isinstance(found, (classmethod, type(vars(dict)["fromkeys"]))):
        made = classmethod(shim(_caller(owner, name, found, shared, on_class=True), found))
    else:
        made = shim(_caller(owner, name, found, shared, on_class=False), found)
    if hook.only_here:
        _Shim(functions, rebind.set_attribute(owner, name, made))
    else:
        _Shim(functions, rebind.rebind(owner, name, found, made, everywhere=True))
    return made


def _caller(owner: type, name: str, found: Any, inherited: bool, on_class: bool) -> Any:
    """A function that calls what the shim hides. In a diamond that depends on the instance."""

    def next_method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(owner, self), name)(*args, **kwargs)

    def own_method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        bound = found.__get__(None, self) if on_class else found.__get__(self, type(self))
        return bound(*args, **kwargs)

    return next_method if inherited else own_method


def _defined_as(found: Any, owner: Any, name: str) -> bool:
    """Whether `found` is defined under this name, unlike a setting such as `ACT = torch.relu`."""
    package = str(getattr(owner, "__name__", "")).partition(".")[0]
    return (
        callable(found)
        and getattr(found, "__name__", None) == name
        and str(getattr(found, "__module__", "")).partition(".")[0] == package
    )


def _assign_entry(hook: Hook, table: Any) -> Undo | None:
    if not hasattr(table, "keys") or not hasattr(table, "__setitem__"):
        raise PatchError(
            f"is a {type(table).__name__}, not a dict", "Assign it whole, with no key."
        )
    slot = (id(table), hook.key, True)
    if hook.key in table and hook.new:
        return _already_there(hook, slot, table[hook.key])
    if hook.key not in table and not hook.new:
        hint = nearest(str(hook.key), [key for key in table if isinstance(key, str)])
        raise PatchError(f"has no key {hook.key!r}", hint or "Pass new=True to add it.")
    with lock:
        return _claimed(hook, slot, lambda: rebind.set_entry(table, hook.key, hook.value))


def _already_there(hook: Hook, slot: tuple[int, Any, bool], found: object) -> Undo | None:
    if hook in _claims.get(slot, ()):
        return lambda: None  # `python -m` runs a second copy of a module that was imported.
    if slot in _claims:
        raise _claims[slot][0].clash()
    if rebind.same(found, hook.value):
        return None
    raise PatchError(
        "was to be new, but exists", "If upstream now has it, give the hook an `unless=`."
    )


def _claimed(hook: Hook, slot: tuple[int, Any, bool], change: Callable[[], Undo]) -> Undo:
    """Make the change, unless it would silently discard another hook's on the same target."""
    for other in _claims.get(slot, ()):
        if other is not hook and (hook.kind == "assign" or "wrap" not in (hook.kind, other.kind)):
            raise other.clash()
    undo = change()
    _claims.setdefault(slot, []).append(hook)

    def release() -> None:
        _claims[slot].remove(hook)
        if not _claims[slot]:
            del _claims[slot]

    return in_reverse([release, undo])


def _missing(owner: object, name: str) -> PatchError:
    label = getattr(owner, "__name__", type(owner).__name__)
    names = [it for it in dir(owner) if name.startswith("__") or not it.startswith("__")]
    return PatchError(
        f"{label} has no attribute {name!r}",
        nearest(name, names) or "Upstream may have renamed it. Bring the hook up to date.",
    )
