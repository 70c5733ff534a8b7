"""A branch's own line of history."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.git.repo import Repo


def first_parents(repo: Repo, tip: str, base: str | None, most: int | None = None) -> list[str]:
    """The first-parent commits of `tip` that `base` does not hold, oldest first."""
    limits = [*([f"^{base}"] if base else []), *([f"--max-count={most}"] if most else [])]
    return repo.text("rev-list", "--first-parent", "--reverse", tip, *limits, "--").split()


def newest(repo: Repo, commits: Sequence[str]) -> str:
    """The latest by commit date of those that none of the others descends from."""
    tips = repo.text("merge-base", "--independent", *commits).split()
    return repo.text("rev-list", "--no-walk", "--max-count=1", *tips, "--")
