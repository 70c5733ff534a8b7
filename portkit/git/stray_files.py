"""Finding what a person has put in a worktree of ours without telling git."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from portkit.git.objects import SUBMODULE
from portkit.git.trees import parent_folders

_MOST_IGNORED_FILES = 1000
_MOST_IGNORED_BYTES = 16 << 20
_LEFTOVER = re.compile(
    r"(?:~|#|\.(?:orig|porig|rej|bak|sw[op]|DS_Store))$|(?:^|/)\.#|_(?:BACKUP|BASE|LOCAL|REMOTE)_\d"
)


class Strays(NamedTuple):
    """The paths in a worktree that its index does not cover."""

    files: list[str]
    """Untracked files, with the ignored ones last."""
    unfit: list[str]
    """What no commit should hold: other repositories, and ignored files in bulk."""
    new: list[str]
    """Of `files`, those that are neither ignored nor left by an editor or a merge tool."""


def find_strays(git: Callable[..., str], root: str, modes: Mapping[str, str]) -> Strays:
    """List the strays in `root`, given a way to run git there and each tracked path's mode."""

    def others(*options: str) -> list[str]:
        command = ("-c", "core.ignoreCase=false", "ls-files", "--others", "-z")
        return git(*command, "--exclude=__pycache__/", *options).split("\0")[:-1]

    @cache
    def is_cache(folder: str) -> bool:
        # pytest, ruff and mypy mark their folders so: https://bford.info/cachedir/
        return os.path.isfile(os.path.join(root, folder, "CACHEDIR.TAG"))

    def is_work(path: str) -> bool:
        by_mergetool = path.endswith(".orig") and path.removesuffix(".orig") in modes
        return not by_mergetool and not any(map(is_cache, filter(None, parent_folders(path))))

    plain = set(others("--exclude-standard"))
    found = [path for path in others() if is_work(path)]
    # Git lists another repository as its folder, and never looks inside a submodule's.
    unfit = [path.removesuffix("/") for path in found if path.endswith("/")]
    unfit += [p for p, mode in modes.items() if mode == SUBMODULE and _is_filled(root, p)]
    files = [path for path in found if path in plain and not path.endswith("/")]
    ignored = [path for path in found if path not in plain and not path.endswith("/")]
    sizes = (os.lstat(os.path.join(root, path)).st_size for path in ignored)
    new = [path for path in files if not _LEFTOVER.search(path)]
    if len(ignored) > _MOST_IGNORED_FILES or sum(sizes) > _MOST_IGNORED_BYTES:
        return Strays(files, unfit + ignored, new)
    return Strays(files + ignored, unfit, new)


def _is_filled(root: str, path: str) -> bool:
    folder = os.path.join(root, path)
    return os.path.isdir(folder) and bool(os.listdir(folder))
