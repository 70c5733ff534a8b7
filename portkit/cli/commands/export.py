from __future__ import annotations

import os

import click

from portkit.cli.options import onto_option
from portkit.cli.render import EXIT_CODES
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.model import Result
from portkit.modules.export import export
from portkit.modules.selection import SelectionArgs
from portkit.report.payload import result_payload
from portkit.text import plural


@click.command("export")
@with_session
@selection_options
@onto_option
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--force", is_flag=True, help="Overwrite files that export did not write.")
@click.option("--no-trailers", is_flag=True, help="Add nothing of portkit's, for sending upstream.")
def command(
    session: Session, choice: SelectionArgs, onto: str, out: str, force: bool, no_trailers: bool
) -> int:
    """Write modules as files for plain git am, with a quilt series.

    Rules become diffs, and every hunk is numbered for --onto.

    \b
      portkit export --tag kunlun --onto main --out outgoing
    """
    result, files = export(
        session.repo,
        choice,
        onto,
        out,
        session.settings,
        session.progress,
        force,
        trailers=not no_trailers,
    )
    payload = {**result_payload(result), "out": os.path.abspath(out), "files": files}
    session.emit(payload, lambda: _show(result, files, out))
    return EXIT_CODES[result.status]


def _show(result: Result, names: list[str], out: str) -> None:
    if conflict := result.conflict:
        module = result.commits[conflict.index].module
        echo(
            styled("Conflict", "red", bold=True),
            f": {module} does not apply to {result.onto_name}.",
        )
        lines = conflict.merge.messages or [file.path for file in conflict.merge.files]
        echo_table([[line] for line in lines], indent="  ")
        echo("Nothing was written. Resolve it with `portkit apply`, refresh, and export again.")
        return
    written = iter(names)
    rows = [
        [record.module or "", next(written) if record.tree else f"({record.reason})"]
        for record in result.commits
    ]
    echo_table(rows, indent="  ")
    warn(*result.warnings)
    echo(styled(f"Wrote {plural(len(names), 'file')} and a series in {out}.", "green", bold=True))
