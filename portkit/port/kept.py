"""The folders that hold what was taken out of conflict worktrees and fitted in no commit."""

from __future__ import annotations

import os
import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.worktree import KEPT_PREFIX
from portkit.port import journal


class Kept(NamedTuple):
    """One such folder."""

    path: str
    saved: str
    """The day, as YYYY-MM-DD."""
    holds: list[str]
    """The names at its top."""


def kept_folders(repo: Repo) -> list[Kept]:
    """Return the repository's kept folders, oldest first."""
    found = Path(journal.state_path(repo, "")).glob(f"{KEPT_PREFIX}*/")
    return [
        Kept(str(folder), f"{datetime.fromtimestamp(time):%F}", _names_in(folder))
        for time, folder in sorted((folder.stat().st_mtime, folder) for folder in found)
    ]


def _names_in(folder: Path) -> list[str]:
    """List a folder, unless it is another user's."""
    return sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else []


def move_kept(repo: Repo, destination: str) -> list[Kept]:
    """Move every kept folder into `destination`, replacing nothing, and return them as there."""
    place = Path(destination).resolve()
    if place.is_relative_to(Path(repo.common_dir).resolve()):
        raise PortkitError(f"{place} is inside the git directory", "Name a folder of your own.")
    with journal.locked(repo):
        moves = [(kept, place / os.path.basename(kept.path)) for kept in kept_folders(repo)]
        for _, target in moves:
            if os.path.lexists(target):
                raise PortkitError(f"{target} already exists", "Name another folder.")
        for kept, target in moves:
            place.mkdir(parents=True, exist_ok=True)
            shutil.move(kept.path, target)  # To another disk, it deletes only once all is copied.
    return [kept._replace(path=str(target)) for kept, target in moves]
