from __future__ import annotations

import os

import click

from portkit.cli.commands.list_ import show_fields
from portkit.cli.completion import module_names
from portkit.cli.selection_options import patches_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled
from portkit.interpreter import active_python
from portkit.modules.commits import ModuleCommit, read_module_commits
from portkit.modules.describe import conditions, delivery, module_payload, source_summary
from portkit.modules.folder import reading, shown
from portkit.trial.environments import installed_folders
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog


@click.command("show")
@with_session
@click.argument("name", shell_complete=module_names)
@patches_option
def command(session: Session, name: str, patches: str | None) -> None:
    """Describe a module: its ledger, what it delivers and what it changes. None of it is run."""
    folder = patches_folder(session, patches)
    with reading(folder):
        own = [folder] if os.path.isdir(folder) else []
        module = Catalog([*own, *installed_folders(active_python())]).get(name)
        parts = read_module_commits(module)
    commits = [
        {
            "file": part.file,
            "subject": part.subject,
            "author": part.mail.author,
            "paths": [path for diff in part.mail.files for path in diff.paths],
        }
        for part in parts
    ]
    payload = {"status": "ok", "module": {**module_payload(module), "commits": commits}}
    session.emit(payload, lambda: _show(module, parts))


def _show(module: Module, parts: list[ModuleCommit]) -> None:
    echo(styled(module.name, bold=True), ": ", module.summary)
    if module.reference_only:
        echo(styled("  Reference logic only: nothing calls it, so it adds no support.", "yellow"))
    show_fields(
        [
            ("Delivers", delivery(module)),
            *(
                ("Not active", f"{part} (reference logic; nothing calls it)")
                for part in module.reference
            ),
            ("Tags", ", ".join(module.tags)),
            ("Package", f"{module.package} {module.versions}"),
            ("When", conditions(module)),
            ("Requires", ", ".join(module.requires)),
            ("Conflicts", ", ".join(module.conflicts)),
            ("Reason", module.reason),
            ("Status", module.status),
            *(("Link", link) for link in module.links),
            ("Drop when", module.drop_when),
            *(("Tested on", text) for text in module.tested_on),
            ("Base", module.base),
            ("Origin", ", ".join(module.origin)),
            ("Source", source_summary(module)),
            ("Hooks", shown(module.hooks) if module.hooks else ""),
            ("Folder", shown(module.path)),
        ]
    )
    for part in parts:
        echo("\n  ", styled(part.file, "yellow"), "  ", part.subject)
        rows = _rule_rows(module) if part.is_rules else [_diff_row(d) for d in part.mail.files]
        echo_table(rows, indent="    ")


def _rule_rows(module: Module) -> list[list[str]]:
    rows = [["add", path] for path in module.files]
    for number, rule in enumerate(module.rules, 1):
        count = f"{rule.expected}{'+' if rule.or_more else ''}"
        rows.append([f"rule {number}", f"{', '.join(rule.paths)}  (count {count})"])
    return rows


def _diff_row(diff: FileDiff) -> list[str]:
    signs = [line[:1] for hunk in diff.hunks for line in hunk.lines]
    size = "binary" if diff.binary else f"+{signs.count(b'+')} -{signs.count(b'-')}"
    verb = "add" if not diff.old_path else "delete" if not diff.new_path else "edit"
    return [verb, f"{' -> '.join(diff.paths)}  ({size})"]
