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
_room: dict[int, int] = {}
"""How many bytes may yet be added to each process's report file."""
_targets: dict[str, list[dict[str, Any]]] = {}
"""Each module's targets, as the report file has them."""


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
    with registry.lock:
        modules = describe()
        _targets.update((name, module["targets"]) for name, module in modules.items())
        entry = {
            "host": os.uname().nodename,
            "pid": pid,
            "parent": os.getppid(),
            "rank": int(rank) if rank.isascii() and rank.isdigit() else None,
            "command": sys.orig_argv,
            "error": error,
            "modules": modules,
            "warnings": _warnings,
        }
        data = json.dumps(entry).encode()
        _room[pid] = len(data)
        try:
            write_whole(_report_file(folder), data)
        except FileNotFoundError:
            return  # This process has outlived the run.
        except OSError as problem:
            say(f"warning: this process cannot report to {folder}: {problem.strerror}")


def record_change(changed: list[registry.ActiveModule]) -> None:
    """As `record`, when only these modules have changed: their states go on a line of their own.

    Once such lines would double the file, it is written afresh.
    """
    folder, pid = os.environ.get(REPORT_DIR), os.getpid()
    if not folder:
        return
    import json

    with registry.lock:
        listed = (it for it in changed if registry.active_modules.get(it.name) is it)
        line = b"\n" + json.dumps({it.name: _news_of(it) for it in listed}).encode()
        _room[pid] = _room.get(pid, 0) - len(line)
        if _room[pid] < 0 or not _append(_report_file(folder), line):
            record()


def _news_of(active: registry.ActiveModule) -> dict[str, Any]:
    """Describe a module, with only the targets that have changed by their places, if it can."""
    entry = active.describe()
    old, new = _targets.get(active.name, []), entry["targets"]
    _targets[active.name] = new
    if old and len(old) == len(new):
        entry["targets"] = {at: target for at, target in enumerate(new) if target != old[at]}
    return entry


def _report_file(folder: str) -> str:
    return os.path.join(folder, _tokens.setdefault(os.getpid(), os.urandom(8).hex()) + ".json")


def _append(path: str, data: bytes) -> bool:
    """Add to a file that exists, and return whether that worked."""
    try:
        with open(path, "r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(data)
    except OSError:
        return False
    return True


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
        _room.clear()  # The next change writes the whole file, with this in it.


def say(message: str, hint: str = "") -> None:
    """Print to stderr directly, since libraries often silence `warnings` while they import."""
    text = f"portkit: {message}\n" + (f"hint: {hint}\n" if hint else "")
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    if sys.stderr is not None:
        sys.stderr.write(text)
        sys.stderr.flush()


os.register_at_fork(after_in_child=record)
