"""The commits that a tip has and upstream lacks, and where they leave upstream."""

from __future__ import annotations

from collections.abc import Iterable

from portkit.errors import PortkitError
from portkit.git.graph import Graph, boundary, newest, shallow_commits
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.history.steps import tree_of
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
    """At a shallow clone's edge, a commit looks as if it created every file."""
    for oid in sorted(shallow_commits(repo).intersection(commits)):
        if repo.objects.commit(oid).parents:
            raise shallow_error(f"the base of {name}: its history stops at {short(oid)}")


def merge_base(repo: Repo, graph: Graph, tip: str) -> str | None:
    """The upstream commit that `tip` last took in; of several, the one most like `tip`."""
    if not graph:
        return tip
    bases = newest(repo, boundary(graph))
    if len(bases) > 1:
        tree = tree_of(repo, tip)
        bases.sort(key=lambda base: len(diff_trees(repo, tree_of(repo, base), tree)))
    return bases[0] if bases else None


def first_parents(graph: Graph, tip: str) -> list[str]:
    """The main line of `graph`, from `tip` back."""
    line = []
    while tip in graph:
        line.append(tip)
        tip = graph[tip][0] if graph[tip] else ""
    return line
