"""Removing the source of a module of which a resolution left nothing, so that it cannot conflict.

Such a module has no commit on the branch. Another commit names it in a trailer.
"""

from __future__ import annotations

import shutil

from portkit.modules.commits import digest
from portkit.modules.manifest_writer import set_keys
from portkit.modules.new_files import remove_files
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.modules.trailers import emptied_in
from portkit_runtime._format.manifest import Module, load_module


def refresh_emptied(
    comparison: BranchComparison, on_branch: list[ModuleVerdict], *, write: bool
) -> list[ModuleVerdict]:
    """Return a verdict for each emptied module and, with `write`, remove its patches and files.

    One that has changed since is left alone.
    """
    named = {s.module: s for commit in comparison.commits for s in emptied_in(commit.message)}
    verdicts = []
    for module in comparison.absent(on_branch):
        name = module.name
        if name not in named or (module.rules and not module.patches):
            continue
        if digest(comparison.starting_trees.commits_of(module)) != named[name].digest:
            continue
        note = f"resolving left nothing of its source; remove the rest with `portkit drop {name}`"
        verdicts.append(ModuleVerdict(name, "updated", [], [note]))
        if write:
            remove_source(comparison, module)
    return verdicts


def remove_source(comparison: BranchComparison, module: Module) -> None:
    """Remove a module's patches and files. Rules stay, with their files: a person wrote them."""
    folder = comparison.update.edit(module)
    for patch in module.patches:
        (folder / patch).unlink()
    remove_files(folder, module.files_of_patches)
    if module.files and not module.rules:
        shutil.rmtree(folder / "files")
    set_keys(folder, {"patches": []})
    comparison.starting_trees.put(load_module(str(folder)))
