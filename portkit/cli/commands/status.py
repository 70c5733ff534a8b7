from __future__ import annotations

from collections.abc import Sequence

import click

from portkit.cli.options import report_option
from portkit.cli.render import show_result
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, styled, warn
from portkit.errors import PortkitError
from portkit.port.journal import Operation
from portkit.port.kept import kept_folders
from portkit.port.user_actions import latest, unresolved_paths
from portkit.report.payload import result_payload
from portkit.text import plural


@click.command("status")
@with_session
@report_option
def command(session: Session, reports: Sequence[str]) -> None:
    """Show the operation in progress, or the last one."""
    if not session.as_json and (kept := kept_folders(session.repo)):
        warn(f"`portkit kept` lists {plural(len(kept), 'folder')} saved from conflict worktrees")
    found = latest(session.repo)
    if found is None:
        if reports:
            raise PortkitError("there is no port to report on", "Run `portkit port` first.")
        payload = {"status": "ok", "operation": None, "in_progress": False}
        session.emit(payload, lambda: echo("No port is in progress, and none has been made here."))
        return
    operation, in_progress = found
    for path in reports:
        from portkit.report.write import write_combined

        # A template may have been set since the port, or only for it, with --config.
        settings = session.settings if session.settings.template else operation.settings
        write_combined(session.repo, [operation.result], None, path, settings)
    unresolved = unresolved_paths(session.repo, operation)
    state = {
        "operation": operation.options.command,
        "in_progress": in_progress,
        "undone": operation.phase == "undone",
        "unresolved": unresolved,
    }
    session.emit(
        result_payload(operation.result) | state, lambda: _show(operation, in_progress, unresolved)
    )


def _show(operation: Operation, in_progress: bool, unresolved: list[str] | None) -> None:
    result = operation.result
    what = f"{operation.options.command} of {result.origin} onto {result.onto_name}"
    echo(styled("In progress" if in_progress else "Last", bold=True), f": {what}")
    if operation.phase == "undone":
        echo(f"It was undone: branch {result.branch} is as it was before.")
    elif in_progress and result.conflict is None:
        echo(f"Everything is ported, but branch {result.branch} has not been written.")
        echo("Finish with `portkit continue`, or give up with `portkit abort`.")
    else:
        echo()
        show_result(result)
        if result.conflict and unresolved is None:
            echo("\nThe worktree is missing or damaged; `portkit continue` lays it out again.")
        elif result.conflict:
            echo(f"\nUnresolved: {', '.join(unresolved or ['none'])}")
