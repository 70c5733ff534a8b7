"""Loading a module from text held in memory, so that tracebacks and `inspect` show that text."""

from __future__ import annotations

import linecache
import sys
import threading
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType

from portkit_runtime._imports.cache import cached
from portkit_runtime._typing import Any

_sources: dict[str, bytes] = {}
_read_from_disk = linecache.updatecache


class PatchedLoader(SourceFileLoader):
    """Keeps the installed file's name, but neither reads nor writes its `.pyc`."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_source(self, fullname: str) -> str:
        return decode_source(self.source)

    def get_code(self, fullname: str | None) -> CodeType:
        _show(self.path, self.source)
        return cached(
            (sys.version, str(sys.flags.optimize), self.path, self.source),
            lambda: compile(self.source, self.path, "exec", dont_inherit=True),
        )


def _show(path: str, source: bytes) -> None:
    if not _sources:
        # An entry put in linecache would be lost when it is next cleared, so it is refilled.
        linecache.updatecache = _update_cache
        # Before 3.13 the default hooks read source lines from disk themselves, in C.
        if sys.version_info < (3, 13):
            if sys.excepthook is sys.__excepthook__:
                sys.excepthook = _print_exception
            if threading.excepthook is threading.__excepthook__:
                threading.excepthook = _print_thread_exception
    _sources[path] = source
    linecache.cache.pop(path, None)


def _update_cache(filename: str, module_globals: Any = None) -> list[str]:
    source = _sources.get(filename)
    if source is None:
        return _read_from_disk(filename, module_globals)
    lines = [f"{line}\n" for line in decode_source(source).removesuffix("\n").split("\n")]
    linecache.cache[filename] = (len(source), None, lines, filename)
    return lines


def _print_exception(kind: Any, error: Any, frames: Any) -> None:
    import traceback

    traceback.print_exception(kind, error, frames)


def _print_thread_exception(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        name = failure.thread.name if failure.thread else threading.get_ident()
        print(f"Exception in thread {name}:", file=sys.stderr)
        _print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
