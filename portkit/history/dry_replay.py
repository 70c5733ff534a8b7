"""Replaying a plan for information only: what is upstream, and whether replay can work at all."""

from __future__ import annotations

from collections.abc import Iterator

from portkit.git.merge.trees import merge_trees
from portkit.git.repo import Repo
from portkit.history.steps import tree_of
from portkit.model import Merge, Progress, Record, Result, no_progress
from portkit.text import plural, short

_ENOUGH_CONFLICTS = 20
"""More would not change the advice, and each costs a git process."""


def dry_replay(repo: Repo, plan: Result, progress: Progress) -> None:
    """Mark the changes that merge as no-ops, and note those that conflict."""
    for record, merge, before in _replay(repo, plan, plan.onto, progress):
        if not merge.clean:
            paths = ", ".join(file.path for file in merge.files) or "a moved directory"
            record.notes.append(f"conflicts in {paths}")
        elif merge.tree == before:
            record.kind, record.change = "upstream", None
            record.reason = f"{plan.onto_name}, or a commit above, already has this change"


def replay_advice(repo: Repo, plan: Result, progress: Progress = no_progress) -> list[str]:
    """Says so if the fork's commits conflict even on the base that the fork stands on."""
    tangled = any(record.kind in ("merge", "sync") for record in plan.commits)
    if plan.base is None or not tangled or any(record.sources for record in plan.commits):
        return []
    outcomes = [merge.clean for _, merge, _ in _replay(repo, plan, plan.base, progress)]
    conflicts = outcomes.count(False)
    if not conflicts:
        return []
    tried = plural(len(outcomes), "commit")
    if conflicts == _ENOUGH_CONFLICTS:
        tried = f"first {tried}"
    hopeless = conflicts > 2 and conflicts * 4 >= len(outcomes)
    verdict = "A plain port is hopeless" if hopeless else "A plain port repeats old conflicts"
    return [
        f"{verdict}: even on the fork's own base, {conflicts} of its {tried} would conflict."
        f" Rebuild the fork from its net diff with `--consolidate --onto {short(plan.base)}`,"
        " which cannot conflict, and move on from there."
    ]


def _replay(
    repo: Repo, plan: Result, onto: str, progress: Progress
) -> Iterator[tuple[Record, Merge, str]]:
    """Each change with its merge and the tree before it. One that conflicts is passed over."""
    tree, conflicts = tree_of(repo, onto), 0
    for done, record in enumerate(plan.commits):
        change = record.change
        if change is None or change.base is None or change.tree is None:
            continue
        progress("Trying the commits", done, len(plan.commits))
        merge = merge_trees(repo, change.base, tree, change.tree, change.edits)
        yield record, merge, tree
        if merge.clean:
            tree = merge.tree
        elif (conflicts := conflicts + 1) == _ENOUGH_CONFLICTS:
            return
