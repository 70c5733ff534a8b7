"""Finding where a branch left upstream, and refusing a history that cannot tell."""

from __future__ import annotations

from collections.abc import Iterable

from portkit.errors import PortkitError
from portkit.git.graph import Graph, boundary, independent, shallow_commits
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.text import short


def shallow_error(what: str) -> PortkitError:
    return PortkitError(
        f"this clone is shallow, and lacks {what}",
        "Run `git fetch --unshallow` (in GitHub Actions, check out with `fetch-depth: 0`).",
    )


def unrelated_error(repo: Repo, name: str, other: str) -> PortkitError:
    if shallow_commits(repo):
        return shallow_error(f"the commit where {name} left {other}")
    return PortkitError(
        f"{name} and {other} have unrelated histories: they share no commit",
        "Check both names. If the fork began as a copy of upstream's files, name the commit that"
        " it copied with --base REV.",
    )


def refuse_cut_history(repo: Repo, commits: Iterable[str], name: str) -> None:
    """Raise if a commit is at a shallow clone's edge, where it seems to create every file."""
    for oid in sorted(shallow_commits(repo).intersection(commits)):
        if repo.objects.commit(oid).parents:
            raise shallow_error(f"the base of {name}: its history stops at {short(oid)}")


def merge_base(repo: Repo, graph: Graph, tip: str) -> str | None:
    """Return the upstream commit that `tip` last took in; of several, the one most like it."""
    if not graph:
        return tip
    bases = independent(repo, boundary(graph))
    if len(bases) > 1:
        tree = repo.objects.tree_of(tip)
        bases.sort(key=lambda base: len(diff_trees(repo, repo.objects.tree_of(base), tree)))
    return bases[0] if bases else None
