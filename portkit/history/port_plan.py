"""Planning a port from `--from`, `--pick` and `--pr`: every commit, and which to replay."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

from portkit.errors import PortkitError
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.history.already_upstream import mark_held_groups
from portkit.history.classified_commits import undo_excluded, vendor_steps
from portkit.history.fork import Fork, read_fork
from portkit.history.left_behind import find_left_behind
from portkit.history.merge_edits import inspect_merges
from portkit.history.named_commits import commits_or_branch, read_picks
from portkit.history.upstream_refs import Upstream
from portkit.model import Change, Progress, Record, Result, no_progress
from portkit.settings import Settings
from portkit.text import plural, short

if TYPE_CHECKING:
    from portkit.history.group_file import Group

Pick = tuple[Literal["pick"], str] | tuple[Literal["pr"], int]


@dataclass
class Sources:
    """Where changes come from. The fork's come first, then `picks` in order."""

    fork: str | None = None
    picks: Sequence[Pick] = ()
    exclude: Sequence[str] = ()
    base: str | None = None
    upstream: Sequence[str] = ()
    remote: str | None = None
    offline: bool = False
    consolidate: bool = False

    def __bool__(self) -> bool:
        return self.fork is not None or bool(self.picks)


class _Picked(NamedTuple):
    """What `--pick` and `--pr` add to a plan."""

    records: list[Record]
    base: str | None
    left_behind: set[str]
    warnings: list[str]


def plan_sources(
    repo: Repo,
    sources: Sources,
    onto_name: str,
    settings: Settings,
    progress: Progress = no_progress,
    *,
    groups: Sequence[Group] = (),
) -> Result:
    """Return the plan for porting `sources`. `groups` consolidate the fork into named patches."""
    _check(sources, bool(groups))
    plan = Result(resolve_commit(repo, onto_name, "--onto"), onto_name, _describe(sources))
    base, excluded, upstream = _limits(repo, sources, settings)
    if sources.fork is not None:
        fork = read_fork(
            repo, sources.fork, base, upstream, excluded, plan.onto, onto_name, progress
        )
        plan.base, plan.base_evidence, plan.warnings = fork.base, fork.base_evidence, fork.warnings
        if sources.consolidate or groups:
            from portkit.history.consolidate.series import consolidate

            plan.commits, evidence, warnings = consolidate(repo, fork, groups, plan.onto, progress)
            plan.base_evidence += evidence
            plan.warnings += warnings
        else:
            plan.left_behind = sorted(find_left_behind(repo, fork, plan.onto, progress))
            plan.commits = [step.record() for step in fork.steps]
            plan.net_change = _net_change(repo, fork)
    if sources.picks:
        picked = _plan_picks(repo, sources, settings, upstream, base, excluded, plan, progress)
        plan.commits += picked.records
        plan.base = plan.base or picked.base
        plan.left_behind = sorted(picked.left_behind.union(plan.left_behind))
        plan.warnings += picked.warnings
    plan.warnings += _unused_exclusions(sources, excluded, plan.commits)
    return plan


def pull_request_notes(plan: Result) -> list[str]:
    """Return what the plan notes of each pull request, such as the remote it was read from."""
    pulls = (record for record in plan.commits if record.pull_request)
    return [f"PR {record.pull_request}: {note}" for record in pulls for note in record.notes]


def fork_of(
    repo: Repo, sources: Sources, onto_name: str, settings: Settings, progress: Progress
) -> Fork:
    """Read the fork that `sources` name, without planning a port."""
    assert sources.fork is not None
    onto = resolve_commit(repo, onto_name, "--onto")
    base, excluded, upstream = _limits(repo, sources, settings)
    return read_fork(repo, sources.fork, base, upstream, excluded, onto, onto_name, progress)


def upstream_of(repo: Repo, sources: Sources, settings: Settings) -> Upstream:
    """Return upstream's refs, as the command line or else the settings name them."""
    return Upstream(repo, sources.upstream or settings.upstream, sources.fork)


def _limits(
    repo: Repo, sources: Sources, settings: Settings
) -> tuple[str | None, dict[str, str], Upstream]:
    """Return the given base, the excluded commits with the words that name them, and upstream."""
    base = None if sources.base is None else resolve_commit(repo, sources.base, "--base")
    excluded = {
        oid: text for text in sources.exclude for oid in commits_or_branch(repo, text, "--exclude")
    }
    return base, excluded, upstream_of(repo, sources, settings)


def _net_change(repo: Repo, fork: Fork) -> Change | None:
    """Return a fork with merges as one change; None if an excluded commit cannot be taken out."""
    if not any(step.is_merge or step.kind == "sync" for step in fork.steps):
        return None
    base, tip = (repo.objects.tree_of(commit) for commit in (fork.base, fork.tip))
    try:
        tree = undo_excluded(repo, tip, fork.steps, fork.name)
    except PortkitError:
        return None
    return Change(fork.name, None, base, tree, picked_from=fork.steps[-1].oid, parent=fork.base)


def _check(sources: Sources, grouped: bool) -> None:
    if not sources:
        raise PortkitError(
            "no source of changes was given", "Give --from FORK, --pick REV or --pr N."
        )
    if sources.fork is None and (sources.consolidate or grouped):
        raise PortkitError(
            f"{'--group' if grouped else '--consolidate'} rebuilds a fork, and none was given",
            "Name the fork with --from FORK.",
        )


def _describe(sources: Sources) -> str:
    words = [] if sources.fork is None else [sources.fork]
    words += (f"PR {value}" if kind == "pr" else str(value) for kind, value in sources.picks)
    names = [short(word) if len(word) in (40, 64) and word.isalnum() else word for word in words]
    if len(names) > 5:
        return f"{names[0]} and {plural(len(names) - 1, 'other')}"
    return ", ".join(names)


def _plan_picks(
    repo: Repo,
    sources: Sources,
    settings: Settings,
    upstream: Upstream,
    base: str | None,
    excluded: Collection[str],
    plan: Result,
    progress: Progress,
) -> _Picked:
    """Return the picks and pull requests that are to follow `plan`, which is only read."""
    records: list[Record] = []
    left_behind: set[str] = set()
    warnings: list[str] = []
    if numbers := [int(value) for kind, value in sources.picks if kind == "pr"]:
        from portkit.history.pull_requests import PullRequests

        progress("Reading pull requests", 0, 0)
        pulls = PullRequests(repo, upstream, plan.onto, plan.onto_name, warnings.append)
        pulls.find(numbers, sources.remote or settings.remote, sources.offline)
    start = base if sources.fork is None else None
    for kind, run in groupby(sources.picks, key=lambda pick: pick[0]):
        values = [value for _, value in run]
        if kind == "pr":
            for number in values:
                pull_records, pull_base = pulls.read(int(number), start, excluded)
                records += pull_records
                base = base or pull_base
            continue
        steps, pick_warnings = read_picks(repo, [str(value) for value in values], excluded)
        warnings += pick_warnings
        # After other changes, the target's own tree no longer tells what is a no-op.
        earlier = [record.change for record in plan.commits + records if record.change]
        touched = {edit.path for change in earlier for edit in change.edits or ()}
        if not any(touched & step.paths for step in vendor_steps(steps)):
            mark_held_groups(repo, steps, repo.objects.tree_of(plan.onto))
        left_behind |= inspect_merges(repo, steps, progress)
        base = base or (steps[0].parent if steps else None)
        records += (step.record() for step in steps)
    return _Picked(records, base, left_behind, warnings)


def _unused_exclusions(
    sources: Sources, excluded: dict[str, str], records: list[Record]
) -> list[str]:
    used = {excluded.get(r.source or "") for r in records if r.kind == "excluded"}
    return [
        f"--exclude {text} leaves nothing out: it names none of the commits to port"
        for text in sources.exclude
        if text not in used
    ]
