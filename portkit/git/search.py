"""Searching a tree for text and for ignored paths."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from portkit.git.repo import Repo
from portkit.git.scratch import kept_scratch, write_file
from portkit.git.trees import parent_folders, read_file
from portkit.text import to_bytes

_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}


def files_matching(
    repo: Repo, tree: str, patterns: Collection[str], globs: Sequence[str], *, words: bool = False
) -> list[str]:
    """Return the files under `globs` that match an extended regex, or hold one of the `words`."""
    if not patterns:
        return []
    options = ["-l", "-z", "-a", "--no-color", "--no-recurse-submodules", "--no-textconv"]
    output = repo.text(
        *("grep", *options, *(["-F", "-w"] if words else ["-E"]), "-f", "-", tree, "--", *globs),
        input=to_bytes("\n".join(patterns) + "\n"),
        env=_GLOBS | {"LC_ALL": "C"},
        ok=(0, 1),
    )
    return [name[len(tree) + 1 :] for name in output.split("\0") if name]


def is_ignored(repo: Repo, tree: str, paths: Sequence[str]) -> bool:
    """Whether the `.gitignore` files of `tree` cover any of `paths`."""
    scratch = repo.shared(kept_scratch)
    scratch.clear()
    for folder in {"", *(folder for path in paths for folder in parent_folders(path))}:
        name = os.path.join(folder, ".gitignore")
        safe = not {"..", ".git"} & set(folder.lower().split("/"))
        if safe and (data := read_file(repo, tree, name)) is not None:
            write_file(os.path.join(scratch.path, name), data)
    done = repo.run(
        *("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "-z", "--stdin"),
        input=b"".join(b"./%s\0" % to_bytes(path) for path in paths),
        env=_GLOBS,
        cwd=scratch.path,
        ok=None,
    )
    return done.returncode == 0
