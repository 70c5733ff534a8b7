"""Replaying a plan without keeping the result, to see what is upstream and what conflicts."""

from __future__ import annotations

from collections.abc import Iterator

from portkit.git.repo import Repo
from portkit.model import Progress, Record, Result, no_progress
from portkit.replay.doubled_blocks import doubling_warnings
from portkit.replay.duplicates import Made, leave_out_idle, maker_name
from portkit.replay.loop import Replayed, replay_changes
from portkit.text import plural, short

CONFLICTS_IN = "conflicts in "
"""How the note that lists a change's conflicted files starts."""
_ENOUGH_CONFLICTS = 20
"""More would not change the advice, and each costs a git process."""


def dry_replay(repo: Repo, plan: Result, progress: Progress) -> None:
    """Mark the changes that merge as no-ops, and note those that conflict."""
    target = repo.objects.tree_of(plan.onto)
    earlier: Made = []
    for record, turn in _try_changes(repo, plan, plan.onto, progress):
        if not turn.merge.clean:
            paths = ", ".join(file.path for file in turn.merge.files) or "a moved directory"
            record.notes.append(f"{CONFLICTS_IN}{paths}")
        elif turn.after == turn.before:
            reason = f"{plan.onto_name} already has this change"
            leave_out_idle(repo, record, turn.change, target, earlier, reason)
        else:
            earlier.append((turn.after, maker_name(record)))
            plan.warnings += doubling_warnings(repo, turn.change, turn.before, turn.after)


def replay_advice(repo: Repo, plan: Result, progress: Progress = no_progress) -> list[str]:
    """Advise `--consolidate` if the fork's commits conflict even on the fork's own base."""
    tangled = any(record.kind in ("merge", "sync") for record in plan.commits)
    if plan.base is None or not tangled or any(record.sources for record in plan.commits):
        return []
    outcomes = [turn.merge.clean for _, turn in _try_changes(repo, plan, plan.base, progress)]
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
        " Port with --at-once, which stops only once. For a tidier history, first rebuild the fork"
        f" with `--consolidate --onto {short(plan.base)}`, which cannot conflict, and port that."
    ]


def _try_changes(
    repo: Repo, plan: Result, onto: str, progress: Progress
) -> Iterator[tuple[Record, Replayed]]:
    """Replay the plan on `onto`, skipping each change that conflicts."""
    records = [record for record in plan.commits if record.change and not record.change.recipe]
    changes = [record.change for record in records if record.change]
    conflicts = 0
    for turn in replay_changes(repo, changes, repo.objects.tree_of(onto), "skip"):
        progress("Trying the commits", turn.position, len(records))
        yield records[turn.position], turn
        conflicts += not turn.merge.clean
        if conflicts == _ENOUGH_CONFLICTS:
            return
