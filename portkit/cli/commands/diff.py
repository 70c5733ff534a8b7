from __future__ import annotations

from collections import Counter

import click

from portkit.cli.selection_options import patches_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.modules.review.compare import FolderDiff, compare_folders
from portkit.modules.review.versions import on_disk, read_version

_COLORS = {"edited": "yellow", "added": "green", "removed": "red", "+": "green", "-": "red"}


@click.command("diff")
@with_session
@click.argument("old")
@click.argument("new", required=False)
@patches_option
@click.option("--onto", metavar="REF", help="NEW's upstream.  [default: its newest base]")
@click.option("--stat", is_flag=True, help="Show only a line for each module that differs.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
def command(
    session: Session,
    old: str,
    new: str | None,
    patches: str | None,
    onto: str | None,
    stat: bool,
    markdown: bool,
) -> None:
    """Say what changed in the modules between two revisions of the folder, or two folders.

    NEW is by default the folder as it is now. Line numbers and ids are left out.

    \b
      portkit diff v1.0 v1.1
      portkit diff patches-0.9 patches-1.0 --markdown
    """
    repo, folder = session.repo_if_any, patches_folder(session, patches, must_exist=False)
    with on_disk(repo, old, folder) as before, on_disk(repo, new or folder, folder) as after:
        diff = compare_folders(repo, read_version(repo, before), read_version(repo, after, onto))
    modules = [
        {
            "name": it.name,
            "change": it.change,
            "renamed_from": it.renamed_from,
            "summary": it.summary,
            "diff": it.text,
        }
        for it in diff.modules
    ]
    for module in diff.modules if stat else ():
        module.sections = []
    payload = {"status": "ok", "modules": modules, "warnings": diff.warnings}
    session.emit(payload, lambda: _show_markdown(diff) if markdown else _show(diff))


def _show_markdown(diff: FolderDiff) -> None:
    from portkit.report.folder_diff import render_folder_diff

    echo(render_folder_diff(diff).removesuffix("\n"))


def _show(diff: FolderDiff) -> None:
    for module in diff.modules:
        if module.sections:
            echo(styled(f"{module.name}: {module.change}", bold=True))
            for section in module.sections:
                echo(styled(f"## {section.title}", "cyan"))
                for line in section.lines:
                    echo(styled(line, _COLORS.get(line[:1])))
            echo()
    rows = [
        [styled(module.change, _COLORS.get(module.change)), module.name, module.summary]
        for module in diff.modules
        if module.change != "same" or module.summary
    ]
    echo_table(rows, indent="  ")
    warn(*diff.warnings)
    counts = Counter(module.change for module in diff.modules)
    text = ", ".join(f"{count} {change}" for change, count in sorted(counts.items()))
    echo(styled(f"Modules: {text or 'none'}.", bold=True))
