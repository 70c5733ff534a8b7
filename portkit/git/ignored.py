"""Asking git which files of a checkout it would leave out of a commit."""

from __future__ import annotations

import os
from collections.abc import Sequence

from portkit.git.process import git_environment, run_git


def ignored_files(folder: str, paths: Sequence[str]) -> list[str]:
    """The untracked paths in `folder` that git ignores. None are, outside a repository."""
    done = run_git(
        ("check-ignore", "-z", "--stdin"),
        cwd=folder,
        env=git_environment() | {"GIT_LITERAL_PATHSPECS": "0"},
        input=b"".join(b"./%s\0" % os.fsencode(path) for path in paths),
        ok=None,
    )
    return [os.fsdecode(path[2:]) for path in done.stdout.split(b"\0") if path]
