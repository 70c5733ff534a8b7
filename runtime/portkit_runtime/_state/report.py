"""Reporting the modules' states: on stderr, and in a file for `portkit run` to gather."""

from __future__ import annotations

import os
import sys

from portkit_runtime._format.variables import REPORT_DIR
from portkit_runtime._state import registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_warnings: list[str] = []
_tokens: dict[int, str] = {}
"""The random name of each process's report file. A process id alone may be used twice."""


def describe() -> dict[str, dict[str, Any]]:
    return {active.name: active.describe() for active in registry.in_order()}


def record(error: str | None = None) -> None:
    """Write this process's report file, if a folder is set for it.

    It is written at every change, since a worker may be killed, or leave by `os._exit`.
    """
    folder = os.environ.get(REPORT_DIR)
    if not folder:
        return
    import json

    pid = os.getpid()
    rank = os.environ.get("RANK", "")
    path = os.path.join(folder, _tokens.setdefault(pid, os.urandom(8).hex()) + ".json")
    with registry.lock:
        entry = {
            "host": os.uname().nodename,
            "pid": pid,
            "parent": os.getppid(),
            "rank": int(rank) if rank.isascii() and rank.isdigit() else None,
            "command": sys.orig_argv,
            "error": error,
            "modules": describe(),
            "warnings": _warnings,
        }
        try:
            write_whole(path, json.dumps(entry).encode())
        except FileNotFoundError:
            return  # This process has outlived the run.
        except OSError as problem:
            say(f"warning: this process cannot report to {folder}: {problem.strerror}")


def write_whole(path: str, data: bytes) -> None:
    """Write a file so that readers see all of it or none, however many processes write."""
    partial = f"{path}.{os.urandom(8).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


def warn(message: str, hint: str = "") -> None:
    """Print a warning that the modules' states do not show, and keep it for the report file."""
    note(message)
    say(f"warning: {message}", hint)


def note(message: str) -> None:
    """Keep a warning for `portkit verify` alone, as it is for the module's author."""
    if message not in _warnings:
        _warnings.append(message)


def say(message: str, hint: str = "") -> None:
    """Print to stderr directly, since libraries often silence `warnings` while they import."""
    text = f"portkit: {message}\n" + (f"hint: {hint}\n" if hint else "")
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    if sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()


os.register_at_fork(after_in_child=record)
