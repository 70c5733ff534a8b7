"""A store of results by content. Any number of processes share it, and none depends on it."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
from collections.abc import Callable, Iterable
from importlib.util import MAGIC_NUMBER
from typing import TypeVar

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
    folder = _folder()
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


def _folder() -> str | None:
    """The cache folder, or None if it is unusable or another user could put code in it."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("PORTKIT_CACHE") or os.path.join(home, "portkit")
    if not os.path.isabs(folder):
        return None
    folder = os.path.join(folder, "overlay-1")
    try:
        os.makedirs(folder, 0o755, exist_ok=True)
        found = os.stat(folder)
    except OSError:
        return None
    return folder if found.st_uid in (0, os.getuid()) and not found.st_mode & 0o022 else None
