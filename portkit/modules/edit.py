"""Starting a module, and checking a folder."""

from __future__ import annotations

from portkit.modules.commits import read_module_commits
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import Values, write_manifest
from portkit.modules.overlooked import overlooked_files
from portkit_runtime._format.manifest import Module, check_name, load_module
from portkit_runtime._format.selection import Catalog, with_requirements

_LEDGER = """
# The ledger that `portkit list` prints:
# reason = "Why the vendor needs this."
# status = "Pending"
# links = ["https://example.com/upstream/pull/1"]
# drop_when = "Upstream has released the fix."

# Put *.patch files, a files/ folder or hooks.py beside this file, or write a rule:
# [[rules]]
# paths = "package/**/*.py"
# pattern = "old_name($$$ARGS)"
# rewrite = "new_name($$$ARGS)"
# count = "1+"
"""


def new_module(update: Update, name: str, values: Values) -> Module:
    check_name(name, "NAME")
    folder = update.create(name)
    write_manifest(folder, {**values, "summary": values["summary"] or name}, _LEDGER)
    return load_module(str(folder))


def check_folder(folder: str) -> tuple[list[Module], list[str]]:
    """Read every manifest, rule and patch, follow every requirement, and warn. Runs no module."""
    catalog = Catalog([folder])
    modules = catalog.own()
    with_requirements(catalog, {module.name for module in modules})
    mails = [stored.mail for module in modules for stored in read_module_commits(module)]
    return modules, [*(text for mail in mails for text in mail.warnings), *overlooked_files(folder)]
