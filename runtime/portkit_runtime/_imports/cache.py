"""A store of results by content. Any number of processes share it, and none depends on it."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
from collections.abc import Callable, Iterable
from importlib.util import MAGIC_NUMBER
from typing import TypeVar

from portkit_runtime._format.variables import cache_folder
from portkit_runtime._state.report import write_whole

T = TypeVar("T")
_DIGEST_BYTES = 32


def cached(inputs: Iterable[str | bytes], compute: Callable[[], T]) -> T:
    """Return `compute()`, stored under a digest of the inputs. It must suit `marshal`."""
    key = hashlib.sha256(MAGIC_NUMBER)
    for part in inputs:
        data = os.fsencode(part)
        key.update(b"%d:" % len(data))
        key.update(data)
    folder = cache_folder("overlay-1")
    if folder is None:
        return compute()
    path = os.path.join(folder, key.hexdigest())
    with contextlib.suppress(OSError), open(path, "rb") as file:
        digest, data = file.read(_DIGEST_BYTES), file.read()
        if hashlib.sha256(data).digest() == digest:
            value: T = marshal.loads(data)
            return value
    value = compute()
    data = marshal.dumps(value)  # type: ignore[arg-type]
    with contextlib.suppress(OSError):
        write_whole(path, hashlib.sha256(data).digest() + data)
    return value
