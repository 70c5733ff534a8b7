"""Reading a branch as drafts, through its merges."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import Graph, boundary, independent, is_ancestor, walk
from portkit.git.repo import Repo
from portkit.model import Commit
from portkit.modules.applied_branch import applied_commits, line_parent
from portkit.modules.drafts import Draft
from portkit.modules.refresh.assigned_series import rebased
from portkit.modules.trailers import module_of, modules_of, source_of, without_trailers
from portkit.text import short


class BranchCommit(NamedTuple):
    """A commit of the branch."""

    module: str | None
    """The one that its trailer names."""
    draft: Draft
    upstream: str | None = None
    """For a merge of upstream, the commit of upstream's that it brings in."""


def read_branch(
    repo: Repo,
    line: Sequence[Commit],
    is_upstream: Callable[[str], bool],
    quoting: Collection[str],
) -> list[BranchCommit]:
    """Turn a branch's line of commits into drafts. A merged topic gives one for each commit.

    `is_upstream` judges history from outside the branch. The modules in `quoting` have a message
    that holds another's trailers.
    """

    def read(commit: Commit) -> BranchCommit:
        message, trailers = _split_message(commit.message, quoting)
        before = repo.objects.tree_of(commit.parents[0])
        draft = Draft(message, commit.author, before, commit.tree, origin=commit.oid)
        draft.source = source_of(trailers)
        return BranchCommit(module_of(trailers), draft)

    found: list[BranchCommit] = []
    upstream = list(line[0].parents[:1]) if line else []
    own: Graph | None = None
    for commit in line:
        whole = read(commit)
        if len(commit.parents) == 1:
            found.append(whole)
        elif not _adds_nothing(repo, commit, upstream[-1]):
            own = own or walk(repo, [line[-1].oid], upstream)
            side = walk(repo, commit.parents[1:], commit.parents[:1])
            if (outside := _outside(repo, commit, side, own)) and is_upstream(outside):
                found.append(whole._replace(upstream=outside))
                upstream, own = [*upstream, outside], None
                continue
            plain = [oid for oid, parents in side.items() if len(parents) == 1]
            topic = [read(part) for part in load_commits(repo, plain)]
            drafts = rebased(repo, [part.draft for part in topic], whole.draft.base, commit.tree)
            parts = zip(topic, drafts or (), strict=False)
            found += [part._replace(draft=draft) for part, draft in parts] or [whole]
    return found


def _adds_nothing(repo: Repo, merge: Commit, base: str) -> bool:
    """Whether a merge keeps one parent's files, and the other is no later upstream than `base`."""
    kept = line_parent(repo, merge) or ""
    if merge.tree != repo.objects.tree_of(kept):
        return False
    other = merge.parents[1]
    return kept == other or bool(applied_commits(repo, other)) or not is_ancestor(repo, base, other)


def _outside(repo: Repo, merge: Commit, side: Graph, own: Graph) -> str | None:
    """The latest commit that a merge brings in and that builds on none of the branch's `own`."""
    outside = {oid for oid in boundary(side) if oid not in own}
    for oid, parents in side.items():
        if outside.issuperset(parents):
            outside.add(oid)
    if not (brought := outside.intersection(side)):
        return None
    heads = independent(repo, list(brought.difference(*(side[oid] for oid in brought))))
    if len(heads) > 1 or not boundary({oid: side[oid] for oid in brought}):
        raise PortkitError(
            f"the merge {short(merge.oid)} brings in history from outside the branch, "
            "which is not one line of upstream's",
            "Use `portkit extract --consolidate`, which reads any history.",
        )
    return heads[0]


def _split_message(message: str, quoting: Collection[str]) -> tuple[str, str]:
    """The message as people wrote it, and the part whose trailers count.

    Squashing leaves each commit's trailers in the message. As for the author, the first counts.
    """
    if module_of(message) is None or module_of(message) in quoting:
        return without_trailers(message), message
    parts = [""]
    for paragraph in re.split(r"(?<=\n\n)", message):
        parts[-1] += paragraph
        if modules_of(parts[-1]):
            parts.append("")
    plain = [without_trailers(part) for part in parts if part.strip()]
    return "\n".join(plain), parts[0]
