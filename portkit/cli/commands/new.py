from __future__ import annotations

import os

import click

from portkit.cli.selection_options import (
    backups_folder,
    give_tags_option,
    patches_folder,
    patches_option,
)
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, warn
from portkit.git.refs import resolve_commit
from portkit.modules.edit import new_module
from portkit.modules.folder import shown, updating
from portkit.modules.quilt_series import adopt_series
from portkit_runtime._format.manifest import is_release


@click.command("new")
@with_session
@click.argument("name", required=False)
@patches_option
@click.option("--summary", default="", metavar="TEXT", help="What it does, in one line.")
@give_tags_option
@click.option("--package", default="", metavar="NAME", help="The import package that it targets.")
@click.option(
    "--base", metavar="REF", help="The upstream commit, or NAME==VERSION, that it was made on."
)
@click.option(
    "--from-series", "series", metavar="FILE", help="Adopt the patches of a quilt series."
)
def command(
    session: Session,
    name: str | None,
    patches: str | None,
    summary: str,
    tags: list[str],
    package: str,
    base: str | None,
    series: str | None,
) -> None:
    """Start the module NAME, or adopt a quilt series.

    A series becomes one module if NAME is given, and otherwise a module for each patch.
    """
    folder = patches_folder(session, patches, must_exist=False)
    if base and not is_release(base):
        base = resolve_commit(session.repo, base, "--base")
    values = {"summary": summary.strip(), "tags": tags, "package": package, "base": base or ""}
    with updating(folder) as update:
        if series is not None:
            modules, warnings = adopt_series(update, series, name, values)
        elif name is not None:
            modules, warnings = [new_module(update, name, values)], []
        else:
            raise click.UsageError("Give the module a NAME, or use --from-series.")
        update.commit(backups_folder(session))
    created = [
        {"name": module.name, "path": os.path.join(folder, module.name)} for module in modules
    ]
    lines = [f"Created {shown(module['path'])}" for module in created]

    def show() -> None:
        warn(*warnings)
        echo("\n".join(lines))

    session.emit({"status": "ok", "modules": created, "warnings": warnings}, show)
