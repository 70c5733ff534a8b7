"""Loading a module from text held in memory, so that tracebacks and `inspect` show that text."""

from __future__ import annotations

import functools
import sys
import threading
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType
from typing import Any

from portkit_runtime._compat import show_in_linecache
from portkit_runtime._imports.cache import cached
from portkit_runtime._imports.early_hooks import has_own_compiler
from portkit_runtime._state import report


class PatchedLoader(SourceFileLoader):
    """A loader of patched text that keeps the installed file's name and ignores its `.pyc`."""

    def __init__(self, name: str, path: str, source: bytes, found: object) -> None:
        """`found` is the installed file's loader. Another import hook's compiler is kept."""
        super().__init__(name, path)
        self.source = source
        if isinstance(found, SourceFileLoader):
            vars(self)["source_to_code"] = found.source_to_code

    def get_source(self, fullname: str) -> str:
        return decode_source(self.source)

    def get_code(self, fullname: str | None) -> CodeType:
        show_in_linecache(self.path, self.source)
        _print_tracebacks_from_linecache()
        _warn_under_coverage(self.path)
        if has_own_compiler(self):
            return self.source_to_code(self.source, self.path)
        return cached(
            (str(sys.flags.optimize), self.path, self.source),
            lambda: compile(self.source, self.path, "exec", dont_inherit=True),
        )


def _warn_under_coverage(path: str) -> None:
    measurer = getattr(sys.modules.get("coverage"), "Coverage", None)
    if measurer is not None and measurer.current() is not None:
        report.warn(
            f"coverage reads {path} from disk, so its lines for that file will be wrong",
            "Measure a branch made by `portkit apply`, or leave the file out with --omit.",
        )


@functools.cache
def _print_tracebacks_from_linecache() -> None:
    """Replace the default exception hooks, once. Before 3.13 they read source from disk, in C."""
    if sys.version_info < (3, 13):
        if sys.excepthook is sys.__excepthook__:
            sys.excepthook = _print_exception
        if threading.excepthook is threading.__excepthook__:
            threading.excepthook = _print_thread_exception


def _print_exception(kind: Any, error: Any, frames: Any) -> None:
    import traceback

    traceback.print_exception(kind, error, frames)


def _print_thread_exception(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        name = failure.thread.name if failure.thread else threading.get_ident()
        print(f"Exception in thread {name}:", file=sys.stderr)
        _print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
