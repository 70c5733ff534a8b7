"""Leaving the conflict worktree, for commands that are typed in it and then remove it."""

from __future__ import annotations

import os
import shlex

from portkit.cli.session import Session
from portkit.cli.terminal import echo
from portkit.git.repo import Repo
from portkit.port.journal import state_path


def step_outside(session: Session) -> Repo:
    """Leave the conflict worktree if the command runs in it, and return the repository."""
    repo = session.repo
    worktree = state_path(repo, "worktree")
    if repo.checkout != worktree:
        return repo
    # `safe.directory` names a checkout, not the .git folder inside it.
    home = repo.common_dir.removesuffix("/.git")
    os.chdir(home)
    session.repo = session.cleanup.enter_context(Repo(named=repo.common_dir))

    def show_the_way_back() -> None:
        if not session.as_json and not os.path.isdir(worktree):
            echo(f"The worktree is gone. Go back with: cd {shlex.quote(home)}", err=True)

    session.cleanup.callback(show_the_way_back)
    return session.repo
