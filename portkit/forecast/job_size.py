"""Counting the files, hunks and stops that a move would leave to a person."""

from __future__ import annotations

from dataclasses import replace
from os.path import basename

from portkit.conflicts.open_hunks import hunk_ids
from portkit.forecast.attempt import Attempt
from portkit.forecast.model import JobSize
from portkit.git.repo import Repo
from portkit.model import Merge, Result
from portkit.port.at_once.whole import merge_whole


def job_size(repo: Repo, plan: Result, attempt: Attempt) -> JobSize:
    """Count the stops of a stepwise port, and what the one stop of `--at-once` would hold."""
    merges = [_one_stop(repo, plan, series) for series in attempt.series]
    return JobSize(
        attempt.onto,
        files=len({file.path for merge in merges for file in merge.files}),
        hunks=len({hunk for merge in merges for hunk in hunk_ids(repo, merge)}),
        stops=sum(map(len, attempt.conflicts.values())),
    )


def _one_stop(repo: Repo, plan: Result, attempt: Attempt) -> Merge:
    """The merge at which `--at-once` would stop, for those of the plan's changes that it tried."""
    # A fork's merges may hold changes, and so conflicts, that none of its commits has.
    has_more = plan.net_change and attempt.items and not any(attempt.resolved.values())
    if not attempt.conflicts and not has_more:
        return Merge("")
    left_out = set(map(basename, plan.modules)) - {item.name for item in attempt.applied}
    commits = [record for record in plan.commits if record.module not in left_out]
    merge, change = merge_whole(repo, replace(plan, commits=commits))
    target = repo.objects.tree_of(attempt.onto)
    return merge if merge.clean else attempt.resolve(merge, change, target)
