"""All that relies on the private parts of importlib and of torch.compile."""

from __future__ import annotations

import sys

from portkit_runtime._typing import Any, Callable


def is_loading(module: object) -> bool:
    """Whether its import is still under way. The flag is importlib's own."""
    return getattr(spec_of(module), "_initializing", False) is True


def spec_of(module: object) -> Any:
    """Asked so as not to wake a lazily loaded module."""
    try:
        return object.__getattribute__(module, "__dict__").get("__spec__")
    except AttributeError:
        return None


def forget_compiled() -> None:
    """torch.compile does not notice every change: not one to a method that `forward` calls."""
    dynamo = sys.modules.get("torch._dynamo")
    reset = getattr(dynamo, "reset_code_caches", None) or getattr(dynamo, "reset", None)
    if reset is not None and not is_loading(dynamo):
        reset()


def wait_for_other_threads(names: list[str]) -> None:
    """Let an import finish that another thread began too early for the finder to see it."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    for name in names:
        if name in bootstrap._module_locks:
            bootstrap._lock_unlock_module(name)


def when_loaded(module: object, callback: Callable[[], None]) -> bool:
    """If the module's import is under way, arrange one call at its end, and return true.

    All that importlib still does, once the module's body has run, is clear a flag on its spec; so
    the spec is given a class that notices.
    """
    if not is_loading(module):
        return False
    spec = spec_of(module)
    plain = type(spec)

    def notice(self: Any, attribute: str, value: object) -> None:
        object.__setattr__(self, attribute, value)
        if attribute == "_initializing" and not value:
            object.__setattr__(self, "__class__", plain)
            callback()

    if not hasattr(plain, "_portkit_waits"):
        members = {"__setattr__": notice, "_portkit_waits": True}
        spec.__class__ = type(plain.__name__, (plain,), members)
    return is_loading(module)


def drop_shortcuts(function: object) -> None:
    """These would lead torch.compile from a function that it has decorated, past the hooks."""
    for name in ("inline", "orig_callable", "wrapper_id"):
        vars(function).pop(f"_torchdynamo_{name}", None)
    vars(function).pop("get_compiler_config", None)  # It refuses one that has only this left.


def kernel_of(operator: object) -> object:
    """The function that `torch.library.custom_op` has registered, which `torch.ops` calls."""
    is_custom = type(operator).__module__ == "torch._library.custom_ops"
    return getattr(operator, "_init_fn", None) if is_custom else None


def forget_parameters(function: object) -> None:
    """torch.compile remembers a function's parameters by its identity, even past a reset."""
    tracer = sys.modules.get("torch._dynamo.variables.functions")
    getattr(tracer, "_spec_cache", {}).pop(function, None)
