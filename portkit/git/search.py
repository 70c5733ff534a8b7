"""Searching trees: for text, renamed files, the commit behind a line, and ignored paths."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence

from portkit.git.diff import renames
from portkit.git.process import to_bytes
from portkit.git.repo import Repo
from portkit.git.scratch import kept_scratch
from portkit.git.trees import parent_folders, read_file

_BLAMED = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.M)
_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}


def files_matching(
    repo: Repo, tree: str, patterns: Collection[str], globs: Sequence[str], *, words: bool = False
) -> list[str]:
    """The files under `globs` that match an extended regular expression, or hold a whole word."""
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


def renamed_from(repo: Repo, old_tree: str, new_tree: str) -> dict[str, str]:
    """Each renamed file's new path, with its old one."""
    return {new: old for old, new in renames(repo, old_tree, new_tree)}


def blame(repo: Repo, base: str, head: str, path: str) -> dict[int, str]:
    """The commit that wrote each line, counting from 1. Empty if git lacks a version it needs."""
    options = ("--incremental", "--no-textconv", "--no-progress", "--no-ignore-revs-file")
    output = repo.out("blame", *options, head, f"^{base}", "--", path, ok=None)
    return {
        line: oid.decode()
        for oid, first, count in _BLAMED.findall(output)
        for line in range(int(first), int(first) + int(count))
    }


def is_ignored(repo: Repo, tree: str, paths: Sequence[str]) -> bool:
    """Whether the `.gitignore` files of `tree` cover any of `paths`."""
    scratch = repo.shared(kept_scratch)
    scratch.clear()
    for folder in {"", *(folder for path in paths for folder in parent_folders(path))}:
        name = os.path.join(folder, ".gitignore")
        safe = not {"..", ".git"} & set(folder.lower().split("/"))
        if safe and (data := read_file(repo, tree, name)) is not None:
            os.makedirs(os.path.join(scratch.path, folder), exist_ok=True)
            with open(os.path.join(scratch.path, name), "wb") as file:
                file.write(data)
    done = repo.run(
        *("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "-z", "--stdin"),
        input=b"".join(b"./%s\0" % to_bytes(path) for path in paths),
        env=_GLOBS,
        cwd=scratch.path,
        ok=None,
    )
    return done.returncode == 0
