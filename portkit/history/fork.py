"""Reading a fork: classifying each of its commits, and finding its base."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from portkit.git.graph import Graph, boundary, merge_bases, walk
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.history.already_upstream import find_copies, mark_held_groups
from portkit.history.classified_commits import Step, commit_time, mark_excluded, read_steps
from portkit.history.fingerprints import Fingerprints
from portkit.history.fork_point import merge_base, refuse_cut_history, unrelated_error
from portkit.history.reverts import mark_reverts
from portkit.history.true_base import BaseTracker
from portkit.history.upstream_refs import Upstream
from portkit.model import Progress
from portkit.text import plural, short

_CLOCK_SLACK = 7 * 24 * 3600


@dataclass
class Fork:
    """A fork's own commits, classified, and the upstream commit that it stands on."""

    name: str
    tip: str
    base: str
    graph: Graph
    steps: list[Step]
    """Its own commits, parents first."""
    syncs: dict[Step, set[str]] = field(default_factory=dict)
    """Commits that moved its base, with the paths that each changed by itself."""
    undone: list[list[Step]] = field(default_factory=list)
    """Commits that cancel out; the last of each list touches all of their paths."""
    base_evidence: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_fork(
    repo: Repo,
    name: str,
    base: str | None,
    upstream: Upstream,
    excluded: Collection[str],
    onto: str,
    onto_name: str,
    progress: Progress,
) -> Fork:
    """Read and classify the commits of the fork `name`, and find its base."""
    tip = resolve_commit(repo, name, "--from")
    graph, warnings = _own_commits(repo, tip, base, upstream, onto, onto_name)
    refuse_cut_history(repo, graph, name)
    found = base or merge_base(repo, graph, tip)
    if found is None:
        raise unrelated_error(repo, name, onto_name)
    bases = boundary(graph) or [found]
    floor = bases if len(bases) == 1 else merge_bases(repo, *bases) or bases
    ahead = walk(repo, [onto], floor)
    if not all(ahead.values()) and not merge_bases(repo, onto, found):
        raise unrelated_error(repo, name, onto_name)
    beyond = _beyond_target(repo, tip, upstream, onto, floor)
    # A commit at a shallow clone's edge has no parent to be compared with.
    theirs = [oid for oid, parents in (ahead | beyond).items() if parents and graph]
    progress("Reading commits", 0, len(graph))
    steps = read_steps(repo, [*graph, *theirs])
    fork = Fork(name, tip, found, graph, steps[: len(graph)], warnings=warnings)
    if base and not boundary(graph):
        _start_from(repo, fork.steps, base)
    mark_excluded(fork.steps, excluded)
    tracker = BaseTracker(repo, steps[len(graph) :], bases)
    in_target = [step for step in steps if step.oid in ahead and step.oid not in graph]
    _classify(repo, fork, in_target, tracker, onto, progress)
    fork.syncs = tracker.syncs
    if base:
        fork.base_evidence.append("given with --base")
        fork.warnings += _base_warnings(repo, fork)
    else:
        fork.base, fork.base_evidence = tracker.true_base(repo.objects.tree_of(tip), found)
    return fork


def _own_commits(
    repo: Repo, tip: str, base: str | None, upstream: Upstream, onto: str, onto_name: str
) -> tuple[Graph, list[str]]:
    """Return the commits that only the fork has, and any warnings about where they end."""

    def read() -> Graph:
        return walk(repo, [tip], [onto, *upstream.tips.values(), *filter(None, [base])])

    graph, known = read(), len(upstream.tips)
    warnings = [] if base else upstream.adopt_releases(graph, tip, onto, onto_name)
    if not graph and not base and walk(repo, [tip], [onto], "--max-count=1"):
        warnings.append(
            "upstream's refs hold every commit of the fork, so none is the vendor's; check that"
            " --upstream does not match the fork itself"
        )
    return graph if len(upstream.tips) == known else read(), warnings


def _base_warnings(repo: Repo, fork: Fork) -> list[str]:
    """Warn if the fork is farther from `--base` than from its merge base."""
    shared = merge_base(repo, fork.graph, fork.tip)
    if not fork.graph or shared is None or shared == fork.base:
        return []
    tip = repo.objects.tree_of(fork.tip)
    given, found = (
        len(diff_trees(repo, repo.objects.tree_of(c), tip)) for c in (fork.base, shared)
    )
    if given <= found:
        return []
    return [
        f"the fork differs from --base {short(fork.base)} in {plural(given, 'file')}, but from"
        f" {short(shared)} in only {found:,}; on a wrong base, --consolidate takes upstream's"
        " changes for the vendor's"
    ]


def _start_from(repo: Repo, steps: list[Step], base: str) -> None:
    """Measure the first commit from `base`, for a fork that began as a copy of its files."""
    if steps:
        first = steps[0]
        first.base = repo.objects.tree_of(base)
        first.edits = diff_trees(repo, first.base, first.commit.tree)
        if not first.edits:
            first.leave_out("sync", f"a copy of {short(base)}")


def _classify(
    repo: Repo,
    fork: Fork,
    in_target: list[Step],
    tracker: BaseTracker,
    onto: str,
    progress: Progress,
) -> None:
    """Mark the fork's reverts, its copies of upstream's commits, and its syncs."""
    steps, fingerprints = fork.steps, Fingerprints(repo)
    target = repo.objects.tree_of(onto)
    fork.undone = mark_reverts(repo, steps, fingerprints)
    for group, twin in find_copies(repo, steps, in_target, target, fingerprints):
        _mark_copy(group, twin, tracker)
    for done, step in enumerate(steps):
        progress("Looking for syncs", done, len(steps))
        if step.kind == "vendor":
            tracker.inspect(step, onto)
    mark_held_groups(repo, steps, target)


def _beyond_target(
    repo: Repo, tip: str, upstream: Upstream, onto: str, floor: Sequence[str]
) -> Graph:
    """Return upstream's other commits that are old enough for the fork to have copied them."""
    tips = set(upstream.tips.values()) - {onto}
    if not tips:
        return {}
    until = commit_time(repo.objects.commit(tip)) + _CLOCK_SLACK
    return walk(repo, sorted(tips), [onto, *floor], f"--min-age={until}")


def _mark_copy(group: list[Step], twin: Step, tracker: BaseTracker) -> None:
    """Leave out commits that equal an upstream one: as a sync, if the fork had it from there."""
    step = group[0]
    if len(group) > 1:
        for step in group:
            others = plural(len(group) - 1, "other commit")
            step.leave_out("upstream", f"upstream squashed it with {others} as {short(twin.oid)}")
    elif twin.oid in step.commit.message or (
        commit_time(twin.commit) < commit_time(step.commit)
        and (twin.commit.author == step.commit.author or tracker.follows_a_base(twin))
    ):
        step.leave_out("sync", f"a copy of upstream's {short(twin.oid)}")
        tracker.note_copy(twin)
    else:
        step.leave_out("upstream", f"already upstream as {short(twin.oid)}")
