"""Writing a file so that a crash cannot leave half of it, and locking a folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace `path`, keeping its permissions, and make its folder if need be."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:  # such as /dev/stdout
            stream.write(data)
        return
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".{name[:100]}.{os.getpid()}.tmp")
    try:
        with open(temporary, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            os.chmod(temporary, os.stat(path).st_mode)
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


@contextmanager
def lock_folder(folder: str, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold the kernel's lock on `folder`, which leaves no file and dies with its holder.

    Without `wait`, raise BlockingIOError if another process holds it.
    """
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        yield
    finally:
        os.close(descriptor)
