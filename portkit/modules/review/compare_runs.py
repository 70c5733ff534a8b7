"""Sorting the runs in which two versions of a module differ by what happened to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from portkit.modules.review.runs import Run
from portkit.modules.review.upstream_move import UpstreamMove

Fate = Literal["taken", "resolved", "changed", "new", "dropped", "moved"]


@dataclass
class Spot:
    """A place in a file where the two versions of a module differ."""

    fate: Fate
    old: list[Run]
    new: list[Run]
    other_module: str = ""
    """For lines that moved, the module that had them or has them now."""

    @property
    def last(self) -> Run:
        return (self.old + self.new)[-1]


def differing_spots(
    old: Sequence[Run], new: Sequence[Run], move: UpstreamMove | None
) -> list[Spot]:
    """Compare two versions' runs. `move` is None if the base is the same, or is not known."""
    gone, fresh = list(old), set(new)
    # Runs with the same surroundings pair first, so that look-alikes do not take their partners.
    for loosely in (False, True):
        waiting: dict[Hashable, list[Run]] = defaultdict(list)
        for run in filter(fresh.__contains__, new):
            waiting[_path_now(run, move), run.edit, loosely or (run.above, run.below)].append(run)
        left = []
        for run in gone:
            twins = waiting[_path_now(run, move), run.edit, loosely or (run.above, run.below)]
            if twin := next((it for it in twins if not loosely or _is_near(run, it, move)), None):
                twins.remove(twin)
                fresh.remove(twin)
            else:
                left.append(run)
        gone = left
    taken = {run for run in gone if move and move.took(run)}
    # A file is taken only if its content is.
    rest = {run.path for run in gone if run not in taken}
    taken = {run for run in taken if not (run.fact and run.path in rest)}
    spots = [Spot("taken", [run], []) for run in gone if run in taken]
    others = [run for run in gone if run not in taken] + [run for run in new if run in fresh]
    for runs in _related(others, move):
        before, after = [r for r in runs if r not in fresh], [r for r in runs if r in fresh]
        fate: Fate = "changed" if before and after else "new" if after else "dropped"
        if before and move and any(map(move.touched, runs)):
            fate = "resolved"
        spots.append(Spot(fate, before, after))
    return spots


def _path_now(run: Run, move: UpstreamMove | None) -> str:
    """The file's path on the new base. A module that was not rewritten still has the old one."""
    return move.new_path(run.path) if move else run.path


def _is_near(old: Run, new: Run, move: UpstreamMove | None) -> bool:
    """Whether two equal edits are at one place. Upstream may have changed what is around it."""
    sides = [(old.above[::-1], new.above[::-1]), (old.below, new.below)]
    kept = [_nearest(ours) == _nearest(theirs) for ours, theirs in sides]
    same_heading = old.heading == new.heading
    if move and move.changed(old.path):
        return any(kept) or same_heading
    return all(kept) or (any(kept) and same_heading and _nearest(old.below) != _nearest(new.above))


def _nearest(lines: Sequence[bytes]) -> bytes:
    return next((line for line in lines if line.strip()), b"")


def _related(runs: Sequence[Run], move: UpstreamMove | None) -> list[list[Run]]:
    """Group the runs of one file that share a telling line or a neighbour."""
    leader = {run: run for run in runs}

    def lead(run: Run) -> Run:
        while leader[run] is not run:
            run = leader[run]
        return run

    holders: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        for mark in set(_marks(run)):
            holders[_path_now(run, move), mark].append(run)
    for sharing in holders.values():
        if len(sharing) == 2:  # A line that more runs have says nothing about which is which.
            leader[lead(sharing[1])] = lead(sharing[0])
    groups = defaultdict(list)
    for run in runs:
        groups[lead(run)].append(run)
    return list(groups.values())


def _marks(run: Run) -> Iterator[Hashable]:
    yield from (line.strip() for line in run.removed + run.added if re.search(rb"\w", line))
    yield run.fact.partition(" ")[0] or (run.above, run.below)
    yield from (("above", line) for line in run.above[-1:] if re.search(rb"\w", line))
    yield from (("below", line) for line in run.below[:1] if re.search(rb"\w", line))


def mark_moved(spots: dict[str, list[Spot]]) -> None:
    """Mark the spots whose lines one module lost and another gained, as in a rename or a split."""
    lost: dict[Hashable, list[tuple[str, Spot]]] = defaultdict(list)
    for name, own in spots.items():
        for spot in own:
            if not spot.new and spot.fate != "taken":
                lost[tuple((run.path, run.edit) for run in spot.old)].append((name, spot))
    for name, own in spots.items():
        for spot in own:
            origins = [] if spot.old else lost[tuple((run.path, run.edit) for run in spot.new)]
            if origins and origins[0][0] != name:
                origin, before = origins.pop(0)
                spot.fate, spot.other_module = "moved", origin
                before.fate, before.other_module = "moved", name
