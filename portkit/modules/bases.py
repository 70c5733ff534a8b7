"""Finding the upstream commits that a folder's modules were made on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from portkit.errors import GitError
from portkit.git.graph import latest_commit
from portkit.git.refs import find_commit
from portkit.git.repo import Repo


def base_commit(repo: Repo, base: str | None) -> str | None:
    """Return the commit that a module's `base` or a pin names, if the repository has it."""
    with suppress(GitError):  # A partial clone asked its remote, which lacks it too.
        return find_commit(repo, base) if base else None
    return None


def newest_first(repo: Repo, bases: Iterable[str | None]) -> Iterator[str]:
    """Yield those bases that the repository has: each before its ancestors, and else by date."""
    commits = sorted(set(filter(None, (base_commit(repo, base) for base in set(bases)))))
    while len(commits) > 1:
        yield (newest := latest_commit(repo, commits))
        commits.remove(newest)
    yield from commits
