"""Working `requires` out again for the modules on a branch."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from portkit.modules.infer_requires import find_requires
from portkit.modules.prove import rebuild
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict


def refreshed_requires(
    comparison: BranchComparison,
    verdicts: list[ModuleVerdict],
    wanted: Collection[str],
    joined: Mapping[str, str],
    *,
    reordered: bool,
) -> dict[str, list[str]]:
    """Return what each `wanted` module requires from now on.

    A requirement goes if it now comes later, or if the old lines explained it and the new ones do
    not. Any other was written by a person, and stays.
    """
    repo, modules = comparison.repo, comparison.modules
    drafts = {verdict.module: verdict.drafts for verdict in verdicts}
    position = {name: index for index, name in enumerate(drafts)}
    stated = {name: list(module.requires) for name, module in modules.items()}
    lacks = any(other not in drafts for name in wanted for other in stated.get(name, ()))
    by_lines = _by_lines(comparison, {*drafts, *joined}) if reordered or joined or lacks else {}
    kept = dict(stated)
    for name in wanted:
        parts = [name, *(part for part, holder in joined.items() if holder == name)]
        kept[name] = [
            joined.get(other, other)
            for part in parts
            for other in stated.get(part, ())
            if other not in by_lines.get(part, ())
        ]
        if reordered or joined:
            kept[name] = [other for other in kept[name] if position.get(other, -1) < position[name]]
    found = find_requires(repo, comparison.base_tree, drafts, wanted, kept)
    gone = {verdict.module for verdict in verdicts if verdict.state == "dropped"}
    requires = {}
    for name in wanted:
        needed = [*kept[name], *(other for other in found[name] if other not in gone)]
        first = [other for other in stated.get(name, ()) if other in needed]
        requires[name] = list(dict.fromkeys([*first, *needed]))
    return requires


def _by_lines(comparison: BranchComparison, names: set[str]) -> dict[str, list[str]]:
    """The requirements that the folder's patches explain, as they are before the refresh."""
    repo, modules, start = comparison.repo, comparison.modules, comparison.base_tree
    names &= modules.keys()
    names |= {other for name in names for other in modules[name].requires}
    old = rebuild(repo, str(comparison.update.folder), start, names).drafts
    return find_requires(repo, start, old, old, {})
