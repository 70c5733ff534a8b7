"""Every use of a private or undocumented name of CPython or torch.

Check this file against each new release of either.
"""

from __future__ import annotations

import _imp
import _thread
import functools
import os
import sys
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Any])

FX_TRACER = "torch.fx._symbolic_trace"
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


def digest(data: bytes) -> bytes:
    """The hash by which a `.pyc` knows its source. Both public ways to one are slow to import."""
    return _imp.source_hash(0, data)


def as_part_of_importlib(function: F) -> F:
    """Have `warnings` pass over the function's frame, as it does over importlib's own."""
    name = "<portkit, for importlib._bootstrap>"
    function.__code__ = function.__code__.replace(co_filename=name)
    return function


def before_each_search(callback: Callable[[], None]) -> None:
    """Call back whenever Python is about to ask the finders in `sys.meta_path` for a module."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    search = bootstrap._find_spec

    @as_part_of_importlib
    def find_spec(*args: Any, **kwargs: Any) -> Any:
        callback()
        return search(*args, **kwargs)

    bootstrap._find_spec = find_spec
    if util := sys.modules.get("importlib.util"):
        vars(util)["_find_spec"] = find_spec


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
    """The module's `__spec__`, or None."""
    return namespace_of(module).get("__spec__")


def namespace_of(module: object) -> dict[str, Any]:
    """The module's globals, read without waking a lazily loaded module."""
    try:
        space: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return space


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


def is_loading_elsewhere(name: str) -> bool:
    """Whether another thread is importing this module."""
    reference = sys.modules["_frozen_importlib"]._module_locks.get(name)
    return getattr(reference and reference(), "owner", None) not in (None, _thread.get_ident())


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


def intercept_fx(tracer: Any, change: Callable[[Any, Any], Any]) -> None:
    """Have torch.fx trace `change(function, flatten)`, unless that is None.

    `flatten(function, count)` is its own way to make all of a function's parameters positional.
    """
    flatten = getattr(tracer, "_patch_function", None)
    if flatten is not None:
        tracer._patch_function = lambda it, count: change(it, flatten) or flatten(it, count)


def late_signature(inspect: Any, function: Any) -> Any:
    """The function's signature, with deferred annotations left alone until it is used."""
    if getattr(function, "__annotate__", None) is None:
        return inspect.signature(function)

    def work_out() -> Any:
        try:
            return inspect.signature(function)
        except NameError:
            formats = __import__("annotationlib").Format
            return inspect.signature(function, annotation_format=formats.FORWARDREF)

    # A Signature keeps its parts in slots, and an empty slot leads to `__getattr__`.
    members = {
        "__getattr__": lambda _, name: getattr(work_out(), name),
        "__reduce__": lambda _: work_out().__reduce__(),
    }
    return object.__new__(type("Signature", (inspect.Signature,), members))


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
