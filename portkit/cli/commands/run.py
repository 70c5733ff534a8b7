"""`portkit run`"""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from typing import Any

import click

from portkit.cli.runtime_options import select_as_at_run_time
from portkit.cli.selection_options import SelectionArgs, selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import warn
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.settings import Settings
from portkit.trial.evidence import failures, overall_state
from portkit.trial.launch import Run, launch
from portkit_runtime import PatchError


class _TakesACommand(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            if isinstance(option, click.Option) and option.name == "patches":
                option.help = "A folder of modules. There is no default."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would run the module names and the command together."""
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


def _without_settings(function: Callable[..., int]) -> Callable[..., int]:
    """The working directory has no say in what runs: no settings, and no default `patches`."""

    @functools.wraps(function)
    def command(session: Session, **options: Any) -> int:
        session.settings = Settings(patches=os.devnull)
        return function(session, **options)

    return command


@click.command("run", cls=_TakesACommand)
@click.option("--report", metavar="FILE", help="Write each process's states to FILE, as JSON.")
@with_session
@_without_settings
@selection_options
def command(session: Session, report: str | None, choice: SelectionArgs) -> int:
    """Run a command with modules active in every Python process that it starts.

    Signals are passed on, and the exit code is the command's. Modules come from --patches,
    PORTKIT_PATH, installed packages and the bundled set; never from the working directory.
    """
    words: list[str] = click.get_current_context().meta["command"]
    if not words:
        raise PortkitError(
            "no command to run", "Put it after `--`: portkit run NAME -- python x.py"
        )
    try:
        modules = select_as_at_run_time(choice).modules
    except (PatchError, PortkitError) as error:
        if not choice.folders and os.path.isdir("patches"):
            error.hint += " For those in the working directory, add `--patches patches`."
        raise
    if report is not None:
        _check_writable(report)
    run = launch(modules, words, need_report=bool(report), keep_stdout=session.as_json)
    payload = {
        "status": "ok" if run.exit_code == 0 else "failed",
        "command": words,
        "exit_code": run.exit_code,
        "modules": {m.name: overall_state(m.name, run.processes or []) for m in modules},
        "processes": run.processes,
    }
    if report is not None:
        write_atomically(report, json.dumps({"format": 1, **payload}, indent=2).encode() + b"\n")
    _warn_of_silence(run, [module.name for module in modules])
    session.emit(payload, lambda: None)
    return run.exit_code


def _check_writable(path: str) -> None:
    """Said before a run that may take days."""
    existing = os.path.abspath(path)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    is_itself = existing == os.path.abspath(path)
    if is_itself == os.path.isdir(existing) or not os.access(existing, os.W_OK):
        raise PortkitError(
            f"cannot write a report to {path!r}", "Name a file in a writable folder."
        )


def _warn_of_silence(run: Run, names: list[str]) -> None:
    """A command that succeeded must not be taken for one that was patched."""
    if run.exit_code or run.processes is None:
        return
    if not run.processes:
        warn("no Python process took the modules: -S or a cleared environment keeps them out")
        return
    for reason in failures(run.processes):
        warn(f"the command succeeded, but a module failed: {reason}")
    for name in names:
        if overall_state(name, run.processes) == "waiting":
            warn(f"{name} was never applied: no process imported its target")
