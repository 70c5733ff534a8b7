from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import warn
from portkit.cli.trailing_command import TakesACommand, trailing_command
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.modules.describe import is_bundled
from portkit.modules.selection import SelectionArgs, disable_warnings
from portkit.trial.launch import launch
from portkit.trial.process_reports import overall_state, unpatched_warnings
from portkit_runtime import PatchError
from portkit_runtime._format.manifest import Module


class _RunCommand(TakesACommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            if isinstance(option, click.Option) and option.name == "patches":
                option.help = "A folder of modules. There is no default."


def _without_settings(function: Callable[..., int]) -> Callable[..., int]:
    """Ignore settings and the default `patches`, so the working directory cannot add code."""

    @functools.wraps(function)
    def command(session: Session, **options: Any) -> int:
        session.override_settings(no_files=True)
        return function(session, **options)

    return command


def _passed_over(modules: Sequence[Module], choice: SelectionArgs) -> list[str]:
    """Say so if only bundled modules were chosen, beside a folder that may have been meant."""
    if choice.folders or not os.path.isdir("patches"):
        return []
    if not modules or not all(map(is_bundled, modules)):
        return []
    names = ", ".join(module.name for module in modules)
    return [f"using portkit's bundled {names}; for your own in patches/, add `--patches patches`"]


@click.command("run", cls=_RunCommand)
@click.option("--report", metavar="FILE", help="Write each process's states to FILE, as JSON.")
@with_session
@_without_settings
@selection_options
def command(session: Session, report: str | None, choice: SelectionArgs) -> int:
    """Run a command with modules active in every Python process that it starts.

    Signals are passed on, and the exit code is the command's. Modules come from --patches,
    PORTKIT_PATH, installed packages and the bundled set; never from the working directory.
    """
    words = trailing_command("portkit run NAME -- python x.py")
    try:
        selection = choice.select_at_run_time()
    except (PatchError, PortkitError) as error:
        if not choice.folders and os.path.isdir("patches"):
            error.hint += " For those in the working directory, add `--patches patches`."
        raise
    modules = selection.modules
    warn(*disable_warnings(selection.catalog), *_passed_over(modules, choice))
    if report is not None:
        from portkit.report.write import check_writable

        check_writable(report)
    run = launch(
        modules, words, off=choice.disabled, need_report=bool(report), keep_stdout=session.as_json
    )
    payload = {
        "status": "ok" if run.exit_code == 0 else "failed",
        "command": words,
        "exit_code": run.exit_code,
        "modules": {m.name: overall_state(m.name, run.processes or []) for m in modules},
        "processes": run.processes,
    }
    if report is not None:
        write_atomically(report, json.dumps({"format": 1, **payload}, indent=2).encode() + b"\n")
    if run.exit_code == 0 and run.processes is not None:
        warn(*unpatched_warnings(modules, run.processes))
    session.emit(payload, lambda: None)
    return run.exit_code
