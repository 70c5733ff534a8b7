"""Giving portkit's files in the git directory the modes that `core.sharedRepository` asks for."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

STATE_FOLDER = "portkit"
CONFLICT_GIT_DIR = os.path.join("worktrees", "portkit-conflict")

_GROUP = ("group", "true", "yes", "on")
_EVERYBODY = ("all", "world", "everybody")


def share_state(common_dir: str, setting: str) -> None:
    """Set the modes of all that portkit keeps in `common_dir`, as git does for its own files."""
    number = int(setting, 8) if re.fullmatch("[0-7]+", setting) else 0
    if number == 1 or setting.lower() in _GROUP:
        wanted = 0o660
    elif number == 2 or setting in _EVERYBODY:
        wanted = 0o664
    elif not (wanted := number & 0o666):
        return
    for path in _state_paths(common_dir):
        with suppress(OSError):  # Another user's files got their modes from that user.
            old = os.lstat(path).st_mode
            if not stat.S_ISLNK(old) and (new := _shared_mode(old, wanted, number > 2)) != old:
                os.chmod(path, stat.S_IMODE(new))


def _state_paths(common_dir: str) -> Iterator[str]:
    yield os.path.join(common_dir, os.path.dirname(CONFLICT_GIT_DIR))
    for top in (STATE_FOLDER, CONFLICT_GIT_DIR):
        for folder, _, names in os.walk(os.path.join(common_dir, top)):
            yield folder
            yield from (os.path.join(folder, name) for name in names)


def _shared_mode(mode: int, wanted: int, exact: bool) -> int:
    if not mode & stat.S_IWUSR:
        wanted &= ~0o222
    if mode & stat.S_IXUSR:
        wanted |= (wanted & 0o444) >> 2
    if stat.S_ISDIR(mode) and wanted & 0o060:
        wanted |= stat.S_ISGID
    return (mode & ~0o777 if exact else mode) | wanted
