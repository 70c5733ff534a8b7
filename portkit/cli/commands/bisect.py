from __future__ import annotations

from dataclasses import asdict

import click

from portkit.cli.options import onto_option
from portkit.cli.render import EXIT_CODES
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.cli.trailing_command import TakesACommand, trailing_command
from portkit.forecast.planners import modules_planner
from portkit.modules.selection import SelectionArgs
from portkit.report.payload import result_payload
from portkit.settings import CommandCheck
from portkit.text import listed, printable
from portkit.trial.bisection import Bisection, bisect_modules


@click.command("bisect", cls=TakesACommand)
@with_session
@selection_options
@onto_option
@click.option(
    "--timeout",
    default=3600,
    metavar="SECONDS",
    type=click.FloatRange(0, 1e6, min_open=True),
    help="Count a longer run as a failure.  [default: 3600]",
)
def command(session: Session, choice: SelectionArgs, onto: str, timeout: float) -> int:
    """Name the first module with which a command fails.

    The command runs in throwaway checkouts: on upstream alone, with every module, then by halves.
    Exits 1 if it fails anywhere.

    \b
      portkit bisect --all --onto upstream/main -- python -m pytest tests/unit
    """
    words = trailing_command("portkit bisect --all --onto main -- python -m pytest")
    repo, settings = session.repo, session.settings
    plan = modules_planner(repo, choice.select(), settings)(onto)
    trial = CommandCheck("bisect", words, timeout=timeout)
    found = bisect_modules(repo, plan, trial, settings, session.progress)
    if plan.conflict:
        record = plan.commits[plan.conflict.index]
        files = listed([file.path for file in plan.conflict.merge.files], 5)
        text = (
            f"{record.module} conflicts with {onto}{files and f', in {files}'}; nothing ran.\n"
            "Resolve it with `portkit apply` and keep that with `portkit refresh`, "
            f"or leave it out with `--without {record.module}`."
        )
        session.emit(result_payload(plan) | {"module": None}, lambda: echo(printable(text, "\n")))
        return EXIT_CODES["conflict"]
    failure = found.failure
    payload = {
        "status": "checks-failed" if failure else "ok",
        "onto": plan.onto,
        "module": failure.module if failure else None,
        "upstream_fails": failure is not None and failure.module is None,
        "runs": [asdict(run) for run in found.runs],
        "warnings": plan.warnings + found.warnings,
    }
    warn(*plan.warnings, *found.warnings)
    session.emit(payload, lambda: _show(found, onto))
    return int(failure is not None)


def _show(found: Bisection, onto: str) -> None:
    rows = [
        [
            f"up to {run.module}" if run.module else "upstream alone",
            styled(run.result, "red" if run.result == "failed" else "green"),
            run.reason or "",
        ]
        for run in found.runs
    ]
    echo_table(rows, indent="  ")
    echo()
    if found.failure is None:
        some = "with every module" if found.runs[1:] else "on upstream, which no module changes"
        echo(styled(f"The command passes {some}.", "green", bold=True))
        return
    if found.failure.output:
        echo_table([[line] for line in found.failure.output.splitlines()[-20:]], indent="    ")
        echo()
    text = f"The command already fails on upstream alone ({onto}), with no module."
    if found.failure.module:
        text = f"{found.failure.module} is the first module with which the command fails."
    echo(styled(printable(text, ""), "red", bold=True))
