from __future__ import annotations

import os
import shutil
import textwrap

import click

from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, styled, warn
from portkit.errors import PortkitError
from portkit.interpreter import active_python
from portkit.modules.describe import (
    conditions,
    delivery,
    is_bundled,
    ledger_markdown,
    module_payload,
)
from portkit.modules.folder import reading, shown
from portkit.modules.selection import SelectionArgs
from portkit.text import plural, printable
from portkit.trial.environments import installed_folders
from portkit_runtime._format.manifest import Module


@click.command("list")
@with_session
@selection_options
@click.option("--bundled", is_flag=True, help="List the modules that come with portkit.")
@click.option("--markdown", is_flag=True, help="Print a Markdown table.")
@click.option("--check", is_flag=True, help="Validate every manifest, rule and patch instead.")
def command(
    session: Session, choice: SelectionArgs, bundled: bool, markdown: bool, check: bool
) -> None:
    """List the modules: tags, reason, upstream status, links and when to drop each.

    Installed modules are listed too, and with no patches folder, the bundled ones.
    """
    with reading(choice.folder):
        installed = [] if check or bundled else installed_folders(active_python())
        modules, warnings = _checked(choice) if check else (choice.matching(bundled, installed), [])

    def show() -> None:
        if check:
            warn(*warnings)
            echo(f"{shown(choice.folder)}: {plural(len(modules), 'module')}, none malformed.")
        elif markdown:
            echo(ledger_markdown(modules))
        elif not modules:
            echo(f"{shown(choice.folder)} has no modules yet; --bundled lists portkit's own.")
        else:
            for module in modules:
                _show_entry(module, choice.folder)

    payload = {"status": "ok", "modules": [module_payload(m) for m in modules]}
    session.emit({**payload, "warnings": warnings} if check else payload, show)


def _checked(choice: SelectionArgs) -> tuple[list[Module], list[str]]:
    from portkit.modules.edit import check_folder

    if not choice.folders:
        raise PortkitError(f"{choice.folder} is not a folder", "Name the folder with --patches.")
    return check_folder(choice.folder)


def _show_entry(module: Module, folder: str) -> None:
    tags = f"  [{', '.join(module.tags)}]" if module.tags else ""
    is_own = os.path.dirname(module.path) == os.path.abspath(folder)
    origin = "bundled; " if is_bundled(module) else "" if is_own else "installed; "
    remark = f"  {origin}{delivery(module)}"
    echo(styled(module.name, bold=True), styled(tags, "cyan"), styled(remark, dim=True))
    echo("  ", printable(module.summary, ""))
    fields = [("When", conditions(module)), ("Reason", module.reason), ("Status", module.status)]
    fields += [("Link", link) for link in module.links]
    show_fields([*fields, ("Drop when", module.drop_when)])


def show_fields(fields: list[tuple[str, str]]) -> None:
    """Print labelled text, wrapped between words. Empty fields are left out."""
    width = max(shutil.get_terminal_size((100, 0)).columns - 14, 40)
    for label, text in fields:
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            echo("  ", styled(f"{'' if number else label:11}", dim=True), line)
