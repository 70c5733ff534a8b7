"""Starting a module, dropping modules and checking a folder."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.errors import PortkitError
from portkit.modules.commits import read_module_commits
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import Values, set_keys, write_manifest
from portkit.modules.overlooked import overlooked_files
from portkit_runtime._format.errors import nearest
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


def drop_modules(update: Update, names: Sequence[str], *, force: bool) -> list[str]:
    """Remove the modules. Gives the others whose `requires` had to change."""
    catalog = Catalog([str(update.folder)])
    own = catalog.own_names()
    for name in names:
        if name not in own:
            bundled = "It is bundled with portkit." if name in catalog.names() else ""
            raise PortkitError(
                f"{update.folder} has no module {name!r}",
                bundled or nearest(name, own) or "`portkit list` shows the modules.",
            )
    others = [catalog.get(name) for name in own if name not in names]
    needing = [module for module in others if set(module.requires) & set(names)]
    if needing and not force:
        required = next(name for name in needing[0].requires if name in names)
        raise PortkitError(
            f"{required} is required by {', '.join(module.name for module in needing)}",
            "If upstream has taken it, add --force, which also removes it from their `requires`. "
            "Otherwise drop those too.",
        )
    for module in needing:
        set_keys(update.edit(module), {"requires": _inherited(catalog, module, names)})
    for name in dict.fromkeys(names):
        update.remove(name)
    return [module.name for module in needing]


def _inherited(catalog: Catalog, module: Module, dropped: Sequence[str]) -> list[str]:
    """The module's requirements, with each dropped one replaced by what that required."""
    names = list(module.requires)
    for name in names:
        if name in dropped:
            names += [other for other in catalog.get(name).requires if other not in names]
    return [name for name in names if name not in dropped]


def check_folder(folder: str) -> tuple[list[Module], list[str]]:
    """Read every manifest, rule and patch, follow every requirement, and warn. Runs no module."""
    catalog = Catalog([folder])
    modules = catalog.own()
    with_requirements(catalog, {module.name for module in modules})
    mails = [stored.mail for module in modules for stored in read_module_commits(module)]
    return modules, [*(text for mail in mails for text in mail.warnings), *overlooked_files(folder)]
