"""Applying one `wrap`, `replace` or `assign` to whatever kind of thing its target names."""

from __future__ import annotations

import sys
from types import FunctionType, MethodType, ModuleType

from portkit_runtime._activation import report as _report
from portkit_runtime._activation.state import ABSENT, Hook, Undo, in_reverse, lock
from portkit_runtime._compat import kernel_of
from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._objects import rebind as _slots
from portkit_runtime._objects.forwarding import forwarder
from portkit_runtime._objects.functions import patch_function, steps_on
from portkit_runtime._objects.methods import as_method
from portkit_runtime._typing import Any, Callable

_ACCESSORS = ("fget", "fset", "fdel")
_claims: dict[tuple[int, Any, bool], list[Hook]] = {}
"""The steps on each attribute or entry, by its holder, its name, and whether it is an entry."""


class _Shim:
    """Functions made to stand where there was no function of the target's own to patch."""

    def __init__(self, functions: list[FunctionType], undo: Undo) -> None:
        self.functions, self.undo = functions, undo
        _shims.update(dict.fromkeys(functions, self))

    def remove_if_idle(self) -> None:
        if not any(map(steps_on, self.functions)):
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


def apply(step: Hook, module: ModuleType) -> Undo | None:
    """None means that the target already has the value."""
    path, accessor = step.path, "fget"
    if step.key is not ABSENT:
        return _assign_entry(step, resolve(module, path))
    if step.kind != "assign" and len(path) > 2 and path[-1] in _ACCESSORS:
        path, accessor = path[:-1], path[-1]
    owner, name = resolve(module, path[:-1]), path[-1]
    found = _find(owner, name)
    if step.new and found is not ABSENT and name in getattr(owner, "__dict__", ()):
        return _already_there(step, (id(owner), name, False), found)
    if found is ABSENT and not step.new:
        raise _missing(owner, name)
    with lock:
        return _claimed(
            step, (id(owner), name, False), lambda: _change(step, owner, name, found, accessor)
        )


def _change(step: Hook, owner: Any, name: str, found: Any, accessor: str) -> Undo:
    if isinstance(found, type) and step.kind == "wrap":
        raise PatchError("a class cannot be wrapped", "Wrap its __init__ or another method.")
    if step.kind == "assign" or isinstance(found, type) or isinstance(step.value, type):
        _refuse_field_default(owner, name)
        everywhere = step.kind != "assign" or _defined_as(found, owner, name)
        if everywhere and isinstance(found, type):
            _warn_of_subclasses(step, found)
        return _slots.rebind(owner, name, found, step.value, everywhere)
    if isinstance(found, property) and getattr(found, accessor) is None:
        raise PatchError(f"the property has no {accessor}", "Assign a whole new property.")
    shared = not isinstance(owner, ModuleType) and name not in getattr(owner, "__dict__", ())
    if shared or _function_in(found, accessor) is None:
        found = _make_shim(step, owner, name, found, shared)
    function = _function_in(found, accessor)
    assert function is not None
    return _patch(step, owner, function, found)


def _refuse_field_default(owner: Any, name: str) -> None:
    if isinstance(owner, type) and hasattr(owner, "__dataclass_fields__"):
        import dataclasses

        if any(field.name == name and field.init for field in dataclasses.fields(owner)):
            raise PatchError(
                "is a dataclass field, and __init__ has its own copy of the default",
                "Wrap __init__, or deliver the change as an overlay.",
            )


def _warn_of_subclasses(step: Hook, old: type) -> None:
    subclasses: list[type] = type.__subclasses__(old)
    stale = [
        f"{sub.__module__}.{sub.__qualname__}"
        for sub in subclasses
        if sub not in getattr(step.value, "__mro__", ())
        and not sub.__module__.startswith("portkit_patches.")
    ]
    if stale and step.reason is None:
        step.reason = f"the old class is still the base of {', '.join(stale)}"
        _report.say(f"warning: {step.patch.name}: {step.label}: {step.reason}", "Hook its methods.")


def _patch(step: Hook, owner: Any, function: FunctionType, found: Any) -> Undo:
    def forget_results() -> None:
        cache = getattr(found, "__func__", None) or getattr(found, "fget", found)
        if _is_from_functools(cache, "_lru_cache_wrapper"):
            cache.cache_clear()

    def leave_shim() -> None:
        if function in _shims:
            _shims[function].remove_if_idle()

    hook = step.value
    if isinstance(hook, (staticmethod, classmethod, property)):
        hook = _function_in(hook, "fget")
    try:
        if isinstance(owner, type):
            hook = as_method(hook, owner, skip=step.kind == "wrap")
        undo = patch_function(function, step, hook)
    except BaseException:
        leave_shim()
        raise
    forget_results()
    return in_reverse([leave_shim, forget_results, undo])


def _find(owner: Any, name: str) -> Any:
    """A class's attribute is taken as stored, so that a static method is seen to be one."""
    if isinstance(owner, type):
        for base in owner.__mro__:
            if name in vars(base):
                return vars(base)[name]
    return getattr(owner, name, ABSENT)


def _function_in(found: Any, accessor: str) -> FunctionType | None:
    """The plain function at the heart of a descriptor or a cache."""
    while not isinstance(found, FunctionType):
        if isinstance(found, (staticmethod, classmethod)):
            found = found.__func__
        elif isinstance(found, property):
            found = getattr(found, accessor)
        elif _is_from_functools(found, "cached_property"):
            found = found.func
        elif _is_from_functools(found, "_lru_cache_wrapper"):
            found = found.__wrapped__
        elif (found := kernel_of(found)) is None:
            return None
    return found


def _is_from_functools(value: object, kind: str) -> bool:
    """If nobody has imported it, it need not be imported to find out."""
    return isinstance(value, getattr(sys.modules.get("functools"), kind, ()))


def _make_shim(step: Hook, owner: Any, name: str, found: Any, shared: bool) -> Any:
    """An inherited method must change for this class alone, and a builtin has no code to swap."""
    functions = []

    def shim(callee: Any, like: Any) -> Any:
        if not callable(callee):
            raise PatchError(f"is a {type(found).__name__}, not a function", "Use assign().")
        function = forwarder(callee, _function_in(like, "fget") or like, step.target)
        function.__module__, function.__qualname__ = step.module, ".".join(step.path)
        functions.append(function)
        return function

    made: Any
    if not isinstance(owner, type):
        made = shim(found, found.__func__ if isinstance(found, MethodType) else found)
    elif isinstance(found, property):
        parts = (getattr(found, accessor) for accessor in _ACCESSORS)
        made = property(*(part and shim(part, part) for part in parts))
    elif _is_from_functools(found, "cached_property"):
        made = sys.modules["functools"].cached_property(shim(found.func, found))
        made.__set_name__(owner, name)
    elif isinstance(found, staticmethod) or not hasattr(type(found), "__get__"):
        made = staticmethod(shim(getattr(owner, name), found))
    elif not callable(getattr(owner, name)):
        made = shim(None, found)
    elif isinstance(found, (classmethod, type(vars(dict)["fromkeys"]))):
        made = classmethod(shim(_caller(owner, name, found, shared, on_class=True), found))
    else:
        made = shim(_caller(owner, name, found, shared, on_class=False), found)
    _Shim(functions, _slots.rebind(owner, name, found, made, everywhere=True))
    return made


def _caller(owner: type, name: str, found: Any, inherited: bool, on_class: bool) -> Any:
    """Calls what the shim hides. In a diamond the next method depends on the instance."""

    def next_method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(owner, self), name)(*args, **kwargs)

    def own_method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        bound = found.__get__(None, self) if on_class else found.__get__(self, type(self))
        return bound(*args, **kwargs)

    return next_method if inherited else own_method


def _defined_as(found: Any, owner: Any, name: str) -> bool:
    """`ACTIVATION = torch.relu` is a setting; only a definition takes all its references along."""
    package = str(getattr(owner, "__name__", "")).partition(".")[0]
    return (
        callable(found)
        and getattr(found, "__name__", None) == name
        and str(getattr(found, "__module__", "")).partition(".")[0] == package
    )


def _assign_entry(step: Hook, table: Any) -> Undo | None:
    if not hasattr(table, "keys") or not hasattr(table, "__setitem__"):
        raise PatchError(
            f"is a {type(table).__name__}, not a dict", "Assign it whole, with no key."
        )
    slot = (id(table), step.key, True)
    if step.key in table and step.new:
        return _already_there(step, slot, table[step.key])
    if step.key not in table and not step.new:
        hint = nearest(str(step.key), [key for key in table if isinstance(key, str)])
        raise PatchError(f"has no key {step.key!r}", hint or "Pass new=True to add it.")
    with lock:
        return _claimed(step, slot, lambda: _slots.set_entry(table, step.key, step.value))


def _already_there(step: Hook, slot: tuple[int, Any, bool], found: object) -> Undo | None:
    for other in _claims.get(slot, ()):
        raise other.clash()
    if _slots.same(found, step.value):
        return None
    raise PatchError(
        "was to be new, but exists", "If upstream now has it, give the hook an `unless=`."
    )


def _claimed(step: Hook, slot: tuple[int, Any, bool], change: Callable[[], Undo]) -> Undo:
    """An assignment would silently discard whatever another hook did to the old value."""
    for other in _claims.get(slot, ()):
        if other is not step and (step.kind == "assign" or "wrap" not in (step.kind, other.kind)):
            raise other.clash()
    undo = change()
    _claims.setdefault(slot, []).append(step)

    def release() -> None:
        _claims[slot].remove(step)
        if not _claims[slot]:
            del _claims[slot]

    return in_reverse([release, undo])


def _missing(owner: object, name: str) -> PatchError:
    label = getattr(owner, "__name__", type(owner).__name__)
    return PatchError(
        f"{label} has no attribute {name!r}",
        nearest(name, dir(owner)) or "Upstream may have renamed it. Bring the hook up to date.",
    )
