"""Activation as the interpreter starts. portkit.pth, and the one in a vendor's wheel, call this."""

from __future__ import annotations

import os
import sys

from portkit_runtime import _compat
from portkit_runtime._activation import child_processes, lifecycle
from portkit_runtime._format.errors import PatchError
from portkit_runtime._state import failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["from_environment", "use_by_default"]

_pending: list[str] = []
_seen: set[str] = set()
"""What has been requested already, as a virtual environment reads each .pth file twice."""


def from_environment() -> None:
    """Activate what PORTKIT_PATCHES names."""
    if "PORTKIT_PATCHES" not in _seen:
        _seen.add("PORTKIT_PATCHES")
        _request(os.environ.get("PORTKIT_PATCHES", ""))


def use_by_default(*selectors: str) -> None:
    """Activate an installed package's selection, unless PORTKIT_DEFAULTS is `off`."""
    if os.environ.get("PORTKIT_DEFAULTS") != "off":
        child_processes.defaults.extend(selectors)
        for selector in selectors:
            _request(selector)


def _request(selectors: str) -> None:
    """Activate these selectors once, as soon as `sys.path` is complete."""
    if selectors in _seen or not selectors.strip():
        return
    _seen.add(selectors)
    _pending.append(selectors)
    if "sitecustomize" in sys.modules or not _compat.is_loading(sys.modules.get("site")):
        _start()
    elif _AfterSite not in sys.meta_path:
        sys.meta_path.insert(0, _AfterSite)


class _AfterSite:
    """A finder that activates when `site` looks for `sitecustomize`, after every .pth file."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> None:
        if name == "sitecustomize":
            # A new list, as the import in progress would skip a finder if the old one shrank.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not cls]
            _start()


def _start() -> None:
    selectors = _pending.copy()
    _pending.clear()
    try:
        lifecycle.start(selectors, None, fatal=True, at_start_up=True)
    except PatchError as error:
        failure.stop(error)
    except BaseException as cause:
        stopped = PatchError(f"activation failed: {failure.explain(cause)[0]}")
        stopped.__cause__ = cause
        failure.stop(stopped)
