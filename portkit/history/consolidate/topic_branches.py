"""Finding the merged branches that should become one patch each.

Only the presentation depends on this, so here a commit's title may count.
"""

from __future__ import annotations

import re

from portkit.git.graph import Graph, main_line
from portkit.history.fork import Fork
from portkit.model import Commit

_LONGEST_TOPIC = 20
_LARGEST_SHARE = 4
"""A longer branch is a topic too if its merge describes it, up to a quarter of the fork."""
_GIT_PULL = re.compile(r"Merge (?:remote-tracking branch |branch '[^']*' of )")
_PULL_REQUEST = re.compile(r"\(#\d+\)$")


def description(merge: Commit) -> str | None:
    """Return what a person wrote in a merge's message; None for git's stock message."""
    if merge.subject.startswith("Merge pull request "):
        return merge.message.partition("\n\n")[2].lstrip() or None
    return None if merge.subject.startswith("Merge ") else merge.message


def find_topics(fork: Fork) -> dict[str, str]:
    """Map each commit of a topic branch to the merge that brought it."""
    commits = {step.oid: step.commit for step in fork.steps}
    topics: dict[str, str] = {}
    waiting = [(fork.graph, fork.tip)]
    while waiting:
        graph, tip = waiting.pop()
        unseen = dict(graph)
        for oid in reversed(main_line(graph, tip)):
            for parent in unseen.pop(oid)[1:]:
                branch = _take(unseen, parent)
                if _is_topic(commits[oid], [commits[own] for own in branch], len(commits)):
                    topics |= dict.fromkeys(branch, oid)
                else:
                    waiting.append((branch, parent))
    return topics


def _take(graph: Graph, tip: str) -> Graph:
    """Remove from `graph` the commits that `tip` reaches, and return them."""
    taken, waiting = {}, [tip]
    while waiting:
        if (oid := waiting.pop()) in graph:
            taken[oid] = graph.pop(oid)
            waiting += taken[oid]
    return taken


def _is_topic(merge: Commit, branch: list[Commit], total: int) -> bool:
    # These bring other people's finished work, and not one change.
    if _GIT_PULL.match(merge.subject):
        return False
    if sum(bool(_PULL_REQUEST.search(commit.subject)) for commit in branch) * 2 > len(branch) > 1:
        return False
    if len(branch) <= _LONGEST_TOPIC:
        return True
    return description(merge) is not None and len(branch) * _LARGEST_SHARE <= total
