"""Giving a module another name."""

from __future__ import annotations

from collections.abc import Mapping

from portkit.modules.commits import digest, read_module_commits
from portkit.modules.editing.stack import BaseFinder, Edited, own_module
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import rename_references, set_keys
from portkit.modules.stamps import read_stamps, write_stamp
from portkit_runtime._format.manifest import check_name, load_module
from portkit_runtime._format.selection import Catalog


def rename_module(finder: BaseFinder, update: Update, old: str, new: str) -> Edited:
    """Rename a module, in the series and in other manifests too."""
    check_name(new, "NEW")
    catalog = Catalog([str(update.folder)])
    module = own_module(catalog, update, old)
    folder = update.rename(module, new)
    former = dict.fromkeys([*module.formerly, old])
    set_keys(folder, {"formerly": [name for name in former if name != new]})
    if module.rules or module.files:  # The digest of these covers the module's name.
        before = digest(read_module_commits(module))
        for tip in (tip for tip, written in read_stamps(module) if written == before):
            write_stamp(folder, tip, digest(read_module_commits(load_module(str(folder)))))
    updated = follow_renames(catalog, update, {old: new})
    if stack := finder.stack(str(update.folder), [old]):
        drafts = {new if name == old else name: d for name, d in stack.rebuilt.drafts.items()}
        edited = stack.prove(update, drafts, stack.rebuilt.tree, "Choose another name.")
    else:
        edited = Edited(warnings=["no module's `base` is here, so the folder was not applied"])
    edited.updated = updated
    return edited


def follow_renames(catalog: Catalog, update: Update, renamed: Mapping[str, str]) -> list[str]:
    """Put the new names in the other modules' manifests, and return those modules."""
    updated = []
    for module in catalog.own():
        named = {*module.requires, *module.conflicts}
        if module.name not in renamed and any(renamed.get(n, n) != n for n in named):
            rename_references(update.edit(module), renamed)
            updated.append(module.name)
    return updated
