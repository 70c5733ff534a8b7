"""Telling a change that upstream has from one that an earlier change of the series has made."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from portkit.git.repo import Repo
from portkit.model import Change, Result
from portkit.replay.loop import leave_out, merge_change
from portkit.text import short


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


def mark_duplicates(repo: Repo, plan: Result, replayed: Mapping[int, Change]) -> None:
    """Name the earlier module or commit behind each change that only seemed to be upstream.

    `replayed` holds the changes just tried, by the index of their records.
    """
    target = repo.objects.tree_of(plan.onto)
    trees: list[str] = []
    names: list[str] = []
    for index, record in enumerate(plan.commits):
        if record.tree:
            trees.append(record.tree)
            names.append(record.module or short(record.source) or record.subject)
        elif record.kind == "upstream" and index in replayed:
            maker = made_by(repo, replayed[index], target, trees)
            if maker is not None:
                leave_out(record, "empty", f"{names[maker]} already makes this change", "duplicate")
