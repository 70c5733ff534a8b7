"""`portkit verify`"""

from __future__ import annotations

from typing import Any

import click

from portkit.cli.context import Session, with_session
from portkit.cli.selecting import Choice, selection_options
from portkit.cli.terminal import echo, echo_table, styled
from portkit.cli.trying import (
    coloured,
    interpreter,
    python_option,
    select_as_at_run_time,
    timeout_option,
)
from portkit.trial.verify import verify


@click.command("verify")
@python_option
@timeout_option
@with_session
@selection_options
def command(session: Session, python: str | None, timeout: float, choice: Choice) -> int:
    """Import every target in this environment, and fail unless all are patched.

    With no selection, it checks what PORTKIT_PATCHES and installed packages make active.
    """
    modules = select_as_at_run_time(choice).modules if choice else []
    session.progress("Importing the targets", 0, 0)
    found = verify(modules, interpreter(session, python), timeout)
    failed = any(module["state"] == "failed" for module in found)
    payload = {"status": "checks-failed" if failed else "ok", "modules": found}
    session.emit(payload, lambda: _show(found))
    return int(failed)


def _show(modules: list[dict[str, Any]]) -> None:
    for module in modules:
        echo(styled(module["name"], bold=True), ": ", coloured(module["state"]))
        rows = [(coloured(t["state"]), t["by"], t["target"]) for t in module["targets"]]
        echo_table(rows, "  ")
        if module["reason"]:
            echo("  ", module["reason"].removeprefix(f"{module['name']}: "))
