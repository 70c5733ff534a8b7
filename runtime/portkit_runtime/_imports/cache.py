"""A store of results by content. Any number of processes share it, and none depends on it."""

from __future__ import annotations

import contextlib
import functools
import marshal
import os
import sys
from collections.abc import Callable, Iterable

from portkit_runtime._compat import digest
from portkit_runtime._format.variables import cache_folder
from portkit_runtime._state.report import write_whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

_DIGEST_BYTES = 8
_PYTHON = digest(os.fsencode(sys.version))


def cached(inputs: Iterable[str | bytes], compute: Callable[[], T]) -> T:
    """Return `compute()`, stored under a digest of the inputs.

    A result that does not suit `marshal` is worked out each time.
    """
    key = digest(b"".join([_PYTHON, *map(digest, map(os.fsencode, inputs))]))
    folder = _folder(*map(os.environ.get, ("PORTKIT_CACHE", "XDG_CACHE_HOME", "HOME")))
    if folder is None:
        return compute()
    path = f"{folder}/{key.hex()}"
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        stored, data = file.read(_DIGEST_BYTES), file.read()
        if digest(data) == stored:
            value: T = marshal.loads(data)
            return value
    value = compute()
    with contextlib.suppress(OSError, ValueError):
        data = marshal.dumps(value)  # type: ignore[arg-type]
        write_whole(path, digest(data) + data)
    return value


@functools.cache
def _folder(*settings: str | None) -> str | None:
    """The cache's folder, made and checked once for each value of the variables that name it."""
    return cache_folder("overlay-1")
