"""Removing the source of a module of which a resolution left nothing, so that it cannot conflict.

Such a module has no commit on the branch. Another commit names it in a trailer.
"""

from __future__ import annotations

import shutil

from portkit.modules.commits import digest
from portkit.modules.manifest_writer import set_keys
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.modules.trailers import emptied_in


def refresh_emptied(
    comparison: BranchComparison, on_branch: list[ModuleVerdict], *, write: bool
) -> list[ModuleVerdict]:
    """Return a verdict for each emptied module and, with `write`, remove its patches and files.

    One that has changed since is left alone. Rules stay, with their files: a person wrote them.
    """
    named = {s.module: s for commit in comparison.commits for s in emptied_in(commit.message)}
    present = {verdict.module for verdict in on_branch}
    verdicts = []
    for name in comparison.own:
        module = comparison.modules[name]
        if name in present or name not in named or (module.rules and not module.patches):
            continue
        if digest(comparison.starting_trees.commits_of(module)) != named[name].digest:
            continue
        note = f"resolving left nothing of its source; remove the rest with `portkit drop {name}`"
        verdicts.append(ModuleVerdict(name, "updated", [], [note]))
        if write:
            folder = comparison.update.edit(module)
            for patch in module.patches:
                (folder / patch).unlink()
            if module.files and not module.rules:
                shutil.rmtree(folder / "files")
            set_keys(folder, {"patches": []})
    return verdicts
