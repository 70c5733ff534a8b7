"""Where a branch has been."""

from __future__ import annotations

from portkit.git.repo import Repo


def reflog(repo: Repo, branch: str) -> dict[str, str]:
    """Each commit that the local branch has pointed at, with the first reason logged for it."""
    options = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs")
    ref = "refs/heads/" + branch.removeprefix("refs/heads/")
    lines = repo.text("log", *options, ref, "--", ok=None).splitlines()
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}
