"""Replaying a plan with at most one stop, and counting the stops that this would save."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.model import Conflict, Merge, Progress, Result
from portkit.port.at_once.draft import draft_changes, guessed_tree, vendor_edits
from portkit.port.at_once.markers import name_markers
from portkit.port.at_once.series import build_series, draft_plan, editors
from portkit.port.at_once.whole import merge_whole
from portkit.replay.loop import Resolve, accept, replay_records
from portkit_runtime._format.errors import PatchError

MOST_STOPS_COUNTED = 50


def replay_at_once(
    repo: Repo, plan: Result, progress: Progress, resolve: Resolve
) -> Conflict | None:
    """Give every record its tree, or return one conflict that holds all that needs a person."""
    if any(record.tree for record in plan.commits):
        return None
    draft = draft_plan(repo, plan, progress)
    troubled = [index for index, step in draft.items() if step.conflict]
    if not draft or not (troubled or plan.net_change):
        for index, step in draft.items():
            accept(plan.commits[index], Merge(step.after), step.before)
        return None
    progress("Merging the whole", 0, 0)
    onto_tree = repo.objects.tree_of(plan.onto)
    merge, change = merge_whole(repo, plan)
    if not merge.clean:
        merge = resolve(merge, change, onto_tree)
    if merge.clean:
        _take_in_merges(plan)
        build_series(repo, plan, draft, merge)
        return None
    # What was resolved change by change is remembered in that form, and may be all that is needed.
    stepwise = [replace(record) for record in plan.commits]
    if troubled and replay_records(repo, stepwise, plan.onto, progress, resolve) is None:
        plan.commits = stepwise
        return None
    _take_in_merges(plan)
    owners = {file.path: editors(repo, draft, file.path) for file in merge.files}
    merge.tree = name_markers(repo, plan.commits, merge, owners)
    concerned = {index for indexes in owners.values() for index in indexes}
    first = min(concerned.intersection(troubled) or troubled or concerned or draft)
    return Conflict(first, merge, onto_tree, at_once=True, owners=owners)


def _take_in_merges(plan: Result) -> None:
    """Note that the whole of a fork leaves nothing behind in its merges, unless picks follow it."""
    if plan.net_change and plan.net_change.picked_from == plan.commits[-1].source:
        plan.left_behind = []


def count_stops_ahead(repo: Repo, plan: Result, conflict: Conflict, resolve: Resolve) -> int:
    """Count the changes after a stepwise conflict that conflict too, up to `MOST_STOPS_COUNTED`."""
    later = [record.change for record in plan.commits[conflict.index + 1 :] if record.change]
    stops = 0
    # A later change may be damaged, or a partial clone may lack its files. Its turn will say so.
    with suppress(PortkitError, PatchError):
        tree = guessed_tree(repo, conflict.merge, vendor_edits, revive=False)
        for step in draft_changes(repo, later, tree, resolve=resolve, revive=False):
            stops += step.conflict is not None
            if stops == MOST_STOPS_COUNTED:
                break
    return stops
