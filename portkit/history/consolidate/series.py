"""Rebuilding a fork from its net diff, as a series of patches with their authors.

The diff is cut into fragments, and each joins the patch of the commit that wrote it. Whatever
the cut, the patches add up to the diff, which every run checks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree
from portkit.history.classified_commits import Step, undo_excluded
from portkit.history.consolidate.attribution import attribute
from portkit.history.consolidate.inseparable import join_moves, keep_merging, keep_parsing
from portkit.history.consolidate.split import SplitFile, split_files
from portkit.history.consolidate.topic_branches import description, find_topics
from portkit.history.fork import Fork
from portkit.history.group_file import Group, commit_groups, path_groups
from portkit.history.squash_message import credit_lines
from portkit.model import Change, Commit, Progress, Record, subject_of
from portkit.text import plural, short


class Consolidated(NamedTuple):
    """A fork rebuilt as patches."""

    records: list[Record]
    """The patches, then the commits that none of them holds."""
    evidence: list[str]
    warnings: list[str]


def consolidate(
    repo: Repo, fork: Fork, groups: Sequence[Group], onto: str, progress: Progress
) -> Consolidated:
    """Rebuild the fork as a series of patches that merges into commit `onto` as the fork does."""
    if not fork.steps:
        return Consolidated([], [], [])
    base, goal, splits = traced_files(repo, fork, progress)
    series = _Series(repo, fork, list(groups))
    warnings = series.place(splits)
    asked = [[fragment.patch for fragment in split.fragments] for split in splits]
    join_moves(repo, base, goal, splits)
    progress("Checking the patches", 0, 0)
    keep_parsing(splits)
    keep_merging(repo, splits, repo.objects.tree_of(onto))
    patches, tree = series.build(base, splits)
    if tree != goal:
        raise PortkitError(
            f"the consolidated patches give tree {short(tree)}, not the fork's {short(goal)}",
            "This is a bug in portkit, and nothing was changed. Please report it.",
        )
    excluded = any(step.kind == "excluded" for step in fork.steps)
    proof = (
        f"proved: on {short(fork.base)} the rebuilt commits give exactly the fork's tree"
        f"{' without the excluded commits' if excluded else ''}, {short(goal)}"
    )
    if groups:
        warnings += _group_warnings(groups, splits, asked)
    return Consolidated(patches + _left_out(fork.steps, patches), [proof], warnings)


def traced_files(repo: Repo, fork: Fork, progress: Progress) -> tuple[str, str, list[SplitFile]]:
    """Return the trees that the fork starts and ends in, and the diff as attributed fragments."""
    base = repo.objects.tree_of(fork.base)
    goal = undo_excluded(repo, repo.objects.tree_of(fork.tip), fork.steps, fork.name)
    net = diff_trees(repo, base, goal)
    paths = {edit.path for edit in net}
    edits = [*net, *(edit for step in fork.steps for edit in step.edits if edit.path in paths)]
    prefetch(repo, (entry for edit in edits for entry in (edit.old, edit.new)))
    splits = split_files(repo, net)
    attribute(repo, fork, splits, progress)
    return base, goal, splits


class _Series:
    """Sorts fragments into numbered patches: first the groups, then one for each commit."""

    def __init__(self, repo: Repo, fork: Fork, groups: list[Group]) -> None:
        self._repo = repo
        self._fork = fork
        self._groups = groups
        self._steps = {step.oid: step for step in fork.steps}
        self._places = {step.oid: n for n, step in enumerate(fork.steps, len(groups))}
        self._topics = find_topics(fork)
        self._sizes = Counter(self._topics.values())

    def place(self, splits: Sequence[SplitFile]) -> list[str]:
        """Give each fragment its patch, and return warnings about the groups.

        A group that names its commit comes first, then a group's paths, then the commit alone.
        """
        named = commit_groups(self._repo, self._groups)
        covered, warnings = path_groups(self._groups, [split.edit.path for split in splits])
        for split in splits:
            for fragment in split.fragments:
                by_path = covered.get(split.edit.path, self._place_of(fragment.owner))
                fragment.patch = named.get(fragment.owner, by_path)
        return warnings

    def build(self, tree: str, splits: Sequence[SplitFile]) -> tuple[list[Record], str]:
        """Return the patches on top of `tree`, and the tree that they end in."""
        files: dict[int, list[SplitFile]] = defaultdict(list)
        lines: dict[int, Counter[str]] = defaultdict(Counter)
        for split in splits:
            for place in split.patches:
                files[place].append(split)
            for fragment in split.fragments:
                credit = dict.fromkeys(fragment.commits, 0)
                lines[fragment.patch].update(credit if fragment.only_layout else fragment.commits)
        patches = []
        for place in sorted(files):
            updates = {
                split.edit.path: split.entry_after(self._repo, place) for split in files[place]
            }
            before, tree = tree, edit_tree(self._repo, tree, updates)
            if tree != before:
                patches.append(self._record(place, lines[place], before, tree))
        return patches, tree

    def _place_of(self, oid: str) -> int:
        return self._places[self._topics.get(oid, oid)]

    def _record(self, place: int, lines: Counter[str], before: str, after: str) -> Record:
        commits = [self._steps[oid].commit for oid in sorted(lines, key=self._places.__getitem__)]
        group = self._groups[place] if place < len(self._groups) else None
        own = [c for c in commits if self._place_of(c.oid) == place] or commits
        lead = max(own, key=lambda commit: lines[commit.oid])
        message = f"{group.summary.strip() or group.name}\n" if group else self._message(lead)
        trailers = [f'Consolidated-from: {c.oid} ("{c.subject}")' for c in commits]
        trailers += credit_lines(commits, message, lead)
        edits = diff_trees(self._repo, before, after)
        change = Change(message, lead.author, before, after, trailers=trailers, edits=edits)
        change.parent = self._fork.base
        return Record(
            lead.oid,
            subject_of(message),
            module=group.name if group else None,
            sources=[commit.oid for commit in commits],
            change=change,
        )

    def _message(self, lead: Commit) -> str:
        """Return the description of `lead`'s topic branch if it has several commits, or its own."""
        merge = self._topics.get(lead.oid)
        if merge and self._sizes[merge] > 1 and (text := description(self._steps[merge].commit)):
            return text
        if len(lead.parents) < 2:
            return lead.message
        carry = f"Carry the changes made inside merge {short(lead.oid)}\n\n{lead.message}"
        return description(lead) or carry


def _left_out(steps: Sequence[Step], patches: Sequence[Record]) -> list[Record]:
    """Return a record for each commit that no patch stands for."""
    held = {oid for patch in patches for oid in patch.sources}
    leads = {patch.source for patch in patches}
    records = []
    for step in steps:
        if step.kind == "vendor" and step.oid not in held:
            step.leave_out("empty", "superseded: no line of the net diff comes from it")
        if step.kind != "vendor" and step.oid not in leads:
            records.append(step.record())
    return records


def _group_warnings(
    groups: Sequence[Group], splits: Sequence[SplitFile], asked: Sequence[Sequence[int]]
) -> list[str]:
    """Warn of empty groups, fragments moved out of their group, and files in no group."""
    names = dict(enumerate(group.name for group in groups))
    wanted = {place for places in asked for place in places}
    warnings = [f"group {name} takes no change" for n, name in names.items() if n not in wanted]
    for split, places in zip(splits, asked, strict=True):
        moved = {
            (was, fragment.patch) for was, fragment in zip(places, split.fragments, strict=True)
        }
        warnings += (
            f"{split.edit.path}: edits of group {names[was]} went with"
            f" {names.get(now, 'an ungrouped patch')}, as they cannot stand apart"
            for was, now in sorted(moved)
            if was != now and was in names
        )
    if loose := [split.edit.path for split in splits if split.patches[-1] not in names]:
        warnings.append(
            f"no group takes the changes in {plural(len(loose), 'file')}, such as {loose[0]}, so"
            ' they stay as their own patches; a last group with paths = ["*"] would take them'
        )
    return warnings
