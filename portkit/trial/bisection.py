"""Find the first module with which a command fails, in throwaway checkouts."""

from __future__ import annotations

import os
from bisect import bisect_left
from dataclasses import dataclass, field

from portkit.checks.commit_range import CommitRange
from portkit.checks.configured_commands import check_command
from portkit.errors import PortkitError
from portkit.git.commits import NOBODY
from portkit.git.repo import Repo
from portkit.model import Progress, Result
from portkit.port.operation import replay_plan
from portkit.replay.loop import write_commits
from portkit.settings import CommandCheck, Settings
from portkit.text import listed
from portkit_runtime._format.manifest import load_module


@dataclass
class CommandRun:
    """The command on upstream with the modules up to `module`; None is upstream alone."""

    module: str | None
    result: str
    reason: str | None
    output: str | None


@dataclass
class Bisection:
    """What the search found. `failure` is the first run of the series that fails."""

    runs: list[CommandRun] = field(default_factory=list)
    failure: CommandRun | None = None
    warnings: list[str] = field(default_factory=list)


def bisect_modules(
    repo: Repo, plan: Result, command: CommandCheck, settings: Settings, progress: Progress
) -> Bisection:
    """Replay `plan`, then search its modules. A conflict is left in `plan`, and nothing runs."""
    found = Bisection()
    plan.dry_run = True
    plan.conflict = replay_plan(repo, plan, settings, progress)
    if plan.conflict:
        plan.status = "conflict"
        return found
    write_commits(repo, plan, NOBODY, signoff=False)
    tips: dict[str | None, str] = {None: plan.onto}
    tips |= {record.module: record.ported for record in plan.commits if record.ported}
    if hooked := [os.path.basename(path) for path in plan.modules if load_module(path).hooks]:
        found.warnings.append(f"hooks are not active in a checkout: {listed(hooked, 5)}")

    def fails(module: str | None) -> bool:
        place = f"with {module}" if module else "on upstream alone"
        progress(f"Running the command {place}", 0, 0)
        check = check_command(CommitRange(repo, plan.onto, tips[module]), command)
        if check.result == "unavailable":
            raise PortkitError(
                f"the command could not run {place}: {check.reason}",
                "It runs at the top of a fresh checkout: install what it needs, and give a script "
                "that upstream lacks by its full path.",
            )
        found.runs.append(CommandRun(module, check.result, check.reason, check.output))
        if check.result == "failed":  # Each failure is earlier in the series than the last.
            found.failure = found.runs[-1]
        return check.result == "failed"

    steps = list(tips)
    if not fails(None) and steps[-1] and fails(steps[-1]):
        bisect_left(steps, True, 1, len(steps) - 1, key=fails)
    return found
