"""Every use of a private or undocumented name of CPython or torch.

Check this file against each new release of either.
"""

from __future__ import annotations

import _thread
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

BEFORE_SCRIPTING = "__prepare_scriptable__"
"""The attribute of a function that TorchScript calls before compiling it."""
ThreadLocal = _thread._local
"""`threading.local`, without importing `threading` before gevent or eventlet can patch it."""
_shown: dict[str, bytes] = {}
"""The source that `linecache` gives in place of the file's own, by file name."""


def new_lock() -> Any:
    """A re-entrant lock that is free in a forked child, unless the forking thread held it."""
    lock: Any = _thread.RLock()
    os.register_at_fork(after_in_child=lambda: is_held(lock) or lock._at_fork_reinit())
    return lock


def is_held(lock: Any) -> bool:
    """Whether this thread holds the lock."""
    return bool(lock._is_owned())


def caller_globals(depth: int) -> dict[str, Any]:
    """The globals of the code `depth` calls above the function that asks."""
    return sys._getframe(depth + 1).f_globals


def is_lru_cache(value: object) -> bool:
    return isinstance(value, functools._lru_cache_wrapper)


def is_lazy(module: object) -> bool:
    """Whether `importlib.util.LazyLoader` has yet to run the module."""
    return type(module).__name__ == "_LazyModule"


def retire_fork_server() -> None:
    """Make multiprocessing start a new fork server. The old one ends with its last worker."""
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    if server is not None and server._forkserver_pid is not None:
        os.close(server._forkserver_alive_fd)
        server._forkserver_pid = server._forkserver_alive_fd = server._forkserver_address = None


def show_in_linecache(path: str, source: bytes) -> None:
    """Make `linecache` give `source` for this file, even after its cache has been cleared."""
    import linecache
    from importlib.util import decode_source

    read_from_disk = linecache.updatecache

    def update_cache(filename: str, module_globals: Any = None) -> list[str]:
        if filename not in _shown:
            return read_from_disk(filename, module_globals)
        text = decode_source(_shown[filename])
        lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
        linecache.cache[filename] = (len(_shown[filename]), None, lines, filename)
        return lines

    if not _shown:
        linecache.updatecache = update_cache
    _shown[path] = source
    linecache.cache.pop(path, None)


def is_loading(module: object) -> bool:
    """Whether its import is still under way. The flag is importlib's own."""
    return getattr(spec_of(module), "_initializing", False) is True


def spec_of(module: object) -> Any:
    """The module's `__spec__` or None, read without waking a lazily loaded module."""
    try:
        return object.__getattribute__(module, "__dict__").get("__spec__")
    except AttributeError:
        return None


def forget_compiled() -> None:
    """Clear torch.compile's caches, since it misses a change to a method that `forward` calls."""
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
            for waiting in callbacks:
                waiting()

    callbacks: list[Callable[[], None]] = getattr(plain, "_portkit_waits", [])
    callbacks.append(callback)
    if not hasattr(plain, "_portkit_waits"):
        members = {"__setattr__": notice, "_portkit_waits": callbacks}
        spec.__class__ = type(plain.__name__, (plain,), members)
    return is_loading(module)


def intercept_runpy(runpy: Any, change: Callable[[str, Any, Any], Any]) -> None:
    """Have `python -m` and `runpy.run_module` run `change(name, spec, code)` as the module."""
    find = runpy._get_module_details

    def details(*args: Any, **kwargs: Any) -> Any:
        name, spec, code = find(*args, **kwargs)
        return name, spec, change(name, spec, code)

    if find.__module__ != __name__:
        runpy._get_module_details = details


def drop_shortcuts(function: object) -> None:
    """Remove the attributes by which torch.compile would skip a decorated function's hooks."""
    for name in ("inline", "orig_callable", "wrapper_id"):
        vars(function).pop(f"_torchdynamo_{name}", None)
    vars(function).pop("get_compiler_config", None)  # It refuses one that has only this left.


def kernel_of(operator: object) -> object:
    """The function that `torch.library.custom_op` has registered, which `torch.ops` calls."""
    is_custom = type(operator).__module__ == "torch._library.custom_ops"
    return getattr(operator, "_init_fn", None) if is_custom else None


def forget_parameters(function: object) -> None:
    """Make torch.compile forget a function's parameters, which it keeps even past a reset."""
    tracer = sys.modules.get("torch._dynamo.variables.functions")
    getattr(tracer, "_spec_cache", {}).pop(function, None)
