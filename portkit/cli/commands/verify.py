from __future__ import annotations

from typing import Any

import click

from portkit.cli.runtime_options import coloured, interpreter, python_option, timeout_option
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.interpreter import active_python
from portkit.modules.selection import SelectionArgs, disable_warnings
from portkit.trial.changed_targets import compare_with_bases
from portkit.trial.environments import installed_folders
from portkit.trial.hook_sources import fail_undefined_names, warn_of_drift
from portkit.trial.verify import verify
from portkit_runtime._format.selection import Catalog
from portkit_runtime._format.states import FAILED
from portkit_runtime._format.variables import disabled


@click.command("verify")
@python_option
@timeout_option
@with_session
@selection_options
def command(session: Session, python: str | None, timeout: float, choice: SelectionArgs) -> int:
    """Import every target in the active environment, and fail unless all are patched.

    With no selection, it checks what PORTKIT_PATCHES and installed packages make active.
    """
    python = interpreter(session, python, active_python())
    installed = installed_folders(python)
    selection = choice.select_at_run_time(installed) if choice else None
    modules, by_tag = (selection.modules, selection.by_tag) if selection else ([], frozenset())
    session.progress("Importing the targets", 0, 0)
    found = verify(modules, by_tag, python, timeout, choice.disabled)
    catalog = selection.catalog if selection else Catalog(installed, disabled())
    found.warnings.extend(disable_warnings(catalog))
    applied = found.applied_in(catalog)
    fail_undefined_names(found, applied, session.settings)
    if session.repo_if_any:
        warn_of_drift(found, applied, python, session.settings, session.repo)
    compare_with_bases(found, applied, python, session.settings, session.progress)
    warn(*found.warnings)
    payload = {
        "status": "ok" if found.passed else "checks-failed",
        "python": python,
        **found._asdict(),
    }
    if not found.passed and all(module["state"] != FAILED for module in found.modules):
        warn(f"no module applies to {python}, so nothing was verified")
    session.emit(payload, lambda: _show(found.modules))
    return 0 if found.passed else 1


def _show(modules: list[dict[str, Any]]) -> None:
    for module in modules:
        echo(styled(module["name"], bold=True), ": ", coloured(module["state"]))
        rows = [(coloured(t["state"]), t["by"], t["target"]) for t in module["targets"]]
        echo_table(rows, "  ")
        if module["reason"]:
            echo("  ", module["reason"])
