"""Questions about the commit graph. Commits are given as object ids."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from portkit.git.repo import Repo

Graph = dict[str, list[str]]
"""Commits with their parents, parents first."""


def walk(repo: Repo, tips: Iterable[str], stops: Iterable[str] = (), *options: str) -> Graph:
    """Return the commits reachable from `tips` and from none of `stops`."""
    revisions = "".join([*(f"{tip}\n" for tip in tips), *(f"^{stop}\n" for stop in stops)])
    command = ("rev-list", "--topo-order", "--reverse", "--parents", *options, "--stdin")
    rows = map(str.split, repo.text(*command, input=revisions.encode()).splitlines())
    return {row[0]: row[1:] for row in rows}


def boundary(graph: Graph) -> list[str]:
    """Return the parents that lie outside `graph`."""
    return list({parent: 0 for row in graph.values() for parent in row if parent not in graph})


def merge_bases(repo: Repo, *commits: str) -> list[str]:
    """Return the best ancestors that all of `commits` share."""
    return repo.text("merge-base", "--all", "--octopus", *commits, ok=(0, 1)).split()


def first_parents(repo: Repo, tip: str, base: str | None, most: int | None = None) -> list[str]:
    """Return the first-parent commits of `tip` that `base` does not hold, oldest first."""
    limits = [*([f"^{base}"] if base else []), *([f"--max-count={most}"] if most else [])]
    return repo.text("rev-list", "--first-parent", "--reverse", tip, *limits, "--").split()


def main_line(graph: Graph, tip: str) -> list[str]:
    """Return the first-parent commits of a graph already read, from `tip` back."""
    line = []
    while tip in graph:
        line.append(tip)
        tip = graph[tip][0] if graph[tip] else ""
    return line


def independent(repo: Repo, commits: Sequence[str]) -> list[str]:
    """Return those of `commits` that are not ancestors of another."""
    if len(commits) < 2:
        return list(commits)
    return repo.text("merge-base", "--independent", *commits).split()


def latest_commit(repo: Repo, commits: Sequence[str]) -> str:
    """Return the latest by commit date of those that are not ancestors of another."""
    return repo.text("rev-list", "--no-walk", "--max-count=1", *independent(repo, commits), "--")


def shallow_commits(repo: Repo) -> set[str]:
    """Return the commits at a shallow clone's edge, which git shows without parents."""
    try:
        with open(os.path.join(repo.common_dir, "shallow"), encoding="ascii") as file:
            return set(file.read().split())
    except FileNotFoundError:
        return set()


def people(repo: Repo, tip: str, most: int) -> set[str]:
    """Return the authors' and committers' addresses in the latest `most` commits of `tip`."""
    form = ("--no-commit-header", "--format=%ae%n%ce")
    return set(repo.text("rev-list", f"--max-count={most}", *form, tip, "--").split("\n"))


def commits_only_in(repo: Repo, tip: str, other: str) -> list[str]:
    """Return the commits of `tip` that neither `other` nor upstream holds, newest first."""
    return repo.text("rev-list", tip, "--not", other, "--remotes=upstream", "--").split()


def is_ancestor(repo: Repo, ancestor: str, descendant: str) -> bool:
    pair = ancestor, descendant
    return not repo.run("merge-base", "--is-ancestor", *pair, ok=(0, 1), needs=pair).returncode


def has_ref_without(repo: Repo, commit: str, other: str) -> bool:
    """Whether some branch or tag holds `commit` but not `other`."""
    filters = (f"--contains={commit}", f"--no-contains={other}", "--count=1")
    return bool(repo.text("for-each-ref", *filters, "refs/heads", "refs/remotes", "refs/tags"))
