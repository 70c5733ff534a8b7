"""Telling a command which modules to activate, and gathering what its processes report."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from portkit_runtime._format.manifest import Module
from portkit_runtime._format.states import APPLIED, FAILED, NOT_APPLICABLE, UPSTREAM, WAITING
from portkit_runtime._format.variables import DISABLE, REPORT_DIR, variables_for

Process = dict[str, Any]


def environment(
    modules: Sequence[Module],
    folder: str | None,
    base: Mapping[str, str] = os.environ,
    off: Sequence[str] = (),
) -> dict[str, str]:
    """Return the environment `base` with these modules also active, reporting to `folder`.

    The selectors `off` are disabled, so that a vendor's default selection leaves them out too.
    """
    env = {**base, **variables_for(modules, base, boot=True)}
    env["PORTKIT_PATCHES"] = ",".join(
        filter(None, [env["PORTKIT_PATCHES"], base.get("PORTKIT_PATCHES")])
    )
    if off:
        env[DISABLE] = ",".join(filter(None, [base.get(DISABLE), *off]))
    if folder:
        env[REPORT_DIR] = folder
    return env


def gather(folder: str) -> list[Process]:
    """Each process's states: launchers first, then by rank."""
    processes = _read_reports(folder)
    for process in processes:
        process.pop("warnings", None)
    return sorted(processes, key=lambda p: (-1 if p["rank"] is None else p["rank"], p["pid"]))


def gather_warnings(folder: str) -> list[str]:
    """Each different warning that some process gave, other than a module's failure."""
    reports = _read_reports(folder)
    return list(dict.fromkeys(text for report in reports for text in report.get("warnings", ())))


def _read_reports(folder: str) -> list[Process]:
    return [_read_report(path) for path in Path(folder).glob("*.json")]


def _read_report(path: Path) -> Process:
    """Read a process's report. Each line after the first has some modules' later states.

    There, `targets` is the whole list, or else those that changed by their places in it.
    """
    first, *changes = path.read_bytes().split(b"\n")
    process: Process = json.loads(first)
    with suppress(ValueError):  # The process was killed as it wrote its last line.
        for line in changes:
            for name, news in json.loads(line).items():
                if isinstance(changed := news["targets"], dict):
                    news["targets"] = process["modules"][name]["targets"]
                    for at, target in changed.items():
                        news["targets"][int(at)] = target
                process["modules"][name] = news
    return process


def overall_state(name: str, processes: Sequence[Process]) -> str:
    """A module's state over all processes: `waiting` only if all say so, as launchers do."""
    states = {process["modules"].get(name, {}).get("state") for process in processes}
    order = (FAILED, APPLIED, UPSTREAM, NOT_APPLICABLE)
    return next((state for state in order if state in states), WAITING)


def failures(processes: Sequence[Process]) -> list[str]:
    """Each different reason for which a module failed in some process."""
    reasons = [process["error"] for process in processes]
    reasons += [
        module["reason"]
        for process in processes
        for module in process["modules"].values()
        if module["state"] == FAILED
    ]
    return list(dict.fromkeys(filter(None, reasons)))


def unpatched_warnings(modules: Sequence[Module], processes: Sequence[Process]) -> list[str]:
    """Say where a command that succeeded ran without its modules."""
    if not processes:
        return ["no Python process took the modules: -S or a cleared environment keeps them out"]
    failed = [f"the command succeeded, but a module failed: {why}" for why in failures(processes)]
    idle = [module.name for module in modules if overall_state(module.name, processes) == WAITING]
    return failed + [f"{name} was never applied: no process imported its target" for name in idle]
