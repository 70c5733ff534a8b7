from __future__ import annotations

from dataclasses import asdict

import click

from portkit.cli.options import onto_option
from portkit.cli.runtime_options import coloured, interpreter, python_option, timeout_option
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled
from portkit.modules.selection import SelectionArgs
from portkit.trial.module_tests import ModuleTester, Trial

_SHOWN_LINES = 40


@click.command("test")
@onto_option
@python_option
@timeout_option
@with_session
@selection_options
def command(
    session: Session, onto: str, python: str | None, timeout: float, choice: SelectionArgs
) -> int:
    """Run each module's tests three ways against an upstream revision.

    Unpatched, some must fail; as commits and at run time, all must pass. Tests that could not
    run are unavailable, which exits 1 as a failure does.
    """
    selection = choice.select_at_run_time()
    tester = ModuleTester(
        session.repo, session.settings, selection, onto, interpreter(session, python), timeout
    )
    trials = tester.try_all(session.progress)
    passed = {trial.result for trial in trials} - {"skipped"} == {"passed"}
    payload = {
        "status": "ok" if passed else "checks-failed",
        "onto": tester.onto,
        "modules": [
            {"name": trial.module, "result": trial.result, "ways": list(map(asdict, trial.ways))}
            for trial in trials
        ],
    }
    session.emit(payload, lambda: _show(trials))
    return 0 if passed else 1


def _show(trials: list[Trial]) -> None:
    for trial in trials:
        echo(styled(trial.module, bold=True), ": ", coloured(trial.result))
        echo_table([(way.way, coloured(way.result), way.reason) for way in trial.ways], "  ")
        for way in trial.ways:
            if way.result == "failed" and way.way != "unpatched" and way.output:
                echo(styled(f"\n  The end of pytest's output, {way.way}:", dim=True))
                echo("\n".join(f"  {line}" for line in way.output.splitlines()[-_SHOWN_LINES:]))
