"""Running a vendor's imports in the middle of upstream's, whichever of the two came first."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from portkit_runtime._compat import is_loading, when_loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def named_object(source: str) -> Any:
    """Import the object named by `package.module:name`."""
    module, _, names = source.partition(":")
    return functools.reduce(getattr, names.split("."), importlib.import_module(module))


def with_parents_bound(name: str, run: Callable[[], Any]) -> Any:
    """Call `run` with `a.b.c` reachable from `a`, which Python arranges only as its import ends."""
    lent = []
    while "." in name:
        module = sys.modules.get(name)
        name, _, child = name.rpartition(".")
        space = getattr(sys.modules.get(name), "__dict__", None)
        if module is not None and space is not None and child not in space:
            space[child] = module
            lent.append((space, child, module))
    try:
        return run()
    finally:
        for space, child, module in lent:
            if space.get(child) is module:
                del space[child]


def retry_later(error: Exception, retry: Callable[[], None]) -> bool:
    """If a half-imported module lacked a name, call `retry` as its import ends, and return true."""
    return any(when_loaded(sys.modules.get(name), retry) for name in half_imported(error))


def half_imported(error: Exception) -> list[str]:
    """The modules that may have caused the error by being in the middle of their import."""
    names = []
    if isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError):
        names = [error.name or ""]
    elif isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        names = [f"{error.obj.__name__}.{error.name}", error.obj.__name__]
    return [name for name in names if is_loading(sys.modules.get(name))]
