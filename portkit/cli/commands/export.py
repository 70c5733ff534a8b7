from __future__ import annotations

import os
from pathlib import Path

import click

from portkit.cli.options import onto_option
from portkit.cli.render import EXIT_CODES
from portkit.cli.selection_options import SelectionArgs, selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.errors import PortkitError
from portkit.model import Result
from portkit.modules.export import export_files, write_export
from portkit.modules.folder import reading
from portkit.modules.plan import plan_modules
from portkit.port.operation import replay_plan
from portkit.report.payload import result_payload
from portkit.text import plural


@click.command("export")
@with_session
@selection_options
@onto_option
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--force", is_flag=True, help="Overwrite files that export did not write.")
def command(session: Session, choice: SelectionArgs, onto: str, out: str, force: bool) -> int:
    """Write modules as files for plain git am, with a quilt series.

    Rules become diffs, and every hunk is numbered for --onto.

    \b
      portkit export --tag kunlun --onto main --out outgoing
    """
    if Path(out).resolve().is_relative_to(Path(choice.folder).resolve()):
        raise PortkitError(f"--out {out} is in the patches folder", "Export to another folder.")
    repo, settings = session.repo, session.settings
    with reading(choice.folder):
        result = plan_modules(repo, choice.select(), onto, upstream=settings.upstream, dated=False)
    result.conflict = replay_plan(repo, result, settings, session.progress)
    files: dict[str, bytes] = {}
    if result.conflict:
        result.status = "conflict"
    else:
        files = export_files(repo, result)
        write_export(out, files, force=force)
    payload = {**result_payload(result), "out": os.path.abspath(out), "files": list(files)}
    session.emit(payload, lambda: _show(result, list(files), out))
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
    for warning in result.warnings:
        warn(warning)
    echo(styled(f"Wrote {plural(len(names), 'file')} and a series in {out}.", "green", bold=True))
