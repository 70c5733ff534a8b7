"""Telling a change that upstream has from one that an earlier change of the series has made."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from portkit.git.repo import Repo
from portkit.model import Change, Record, Result
from portkit.replay.loop import leave_out, merge_change
from portkit.text import short

Made = list[tuple[str, str]]
"""The trees of a series, each with the name of the module or commit that made it."""


def made_by(repo: Repo, change: Change, target: str, trees: Sequence[str]) -> int | None:
    """Return the index of the tree that brought a change, or None if `target` has it itself.

    `trees` are the steps of a series on `target`. The change does nothing on the last of them.
    """

    def has_it(tree: str) -> bool:
        merge = merge_change(repo, change, tree)
        return merge.clean and merge.tree == tree

    if not trees or has_it(target):
        return None
    return bisect_left(trees, True, hi=len(trees) - 1, key=has_it)


def leave_out_idle(
    repo: Repo, record: Record, change: Change, target: str, earlier: Made, reason: str
) -> None:
    """Leave out a change that does nothing after the `earlier` ones.

    It is upstream, for `reason`, only if `target` has it without them.
    """
    maker = made_by(repo, change, target, [tree for tree, _ in earlier])
    if maker is None:
        leave_out(record, "upstream", reason)
    else:
        leave_out(record, "empty", f"{earlier[maker][1]} already makes this change", "duplicate")


def maker_name(record: Record) -> str:
    return record.module or short(record.source) or record.subject


def mark_duplicates(repo: Repo, plan: Result, replayed: Mapping[int, Change]) -> None:
    """Name the earlier module or commit behind each change that only seemed to be upstream.

    `replayed` holds the changes just tried, by the index of their records.
    """
    target = repo.objects.tree_of(plan.onto)
    earlier: Made = []
    for index, record in enumerate(plan.commits):
        if record.tree:
            earlier.append((record.tree, maker_name(record)))
        elif record.kind == "upstream" and index in replayed:
            leave_out_idle(repo, record, replayed[index], target, earlier, record.reason or "")
