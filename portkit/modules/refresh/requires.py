"""Working `requires` out again for the modules on a branch."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from portkit.modules.infer_requires import find_requires
from portkit.modules.manifest_writer import has_comment
from portkit.modules.prove import rebuild
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit_runtime._format.manifest import Module


def refreshed_requires(
    comparison: BranchComparison,
    verdicts: list[ModuleVerdict],
    wanted: Collection[str],
    joined: Mapping[str, str],
    *,
    reordered: bool,
) -> dict[str, list[str]]:
    """Return what each `wanted` module requires from now on.

    A list that portkit inferred is inferred again. One that a person wrote or changed keeps all
    but those that now come later, or that only lines explained and the branch lacks.
    """
    repo, modules = comparison.repo, comparison.modules
    drafts = {verdict.module: verdict.drafts for verdict in verdicts}
    position = {name: index for index, name in enumerate(drafts)}
    stated = {name: list(module.requires) for name, module in modules.items()}
    lacks = any(other not in drafts for name in wanted for other in stated.get(name, ()))
    by_lines = _by_lines(comparison, {*drafts, *joined}) if reordered or joined or lacks else {}
    written = {name for name, found in by_lines.items() if _is_written(modules[name], found)}
    kept = dict(stated)
    for name in wanted:
        parts = [name, *(part for part, holder in joined.items() if holder == name)]
        kept[name] = [
            joined.get(other, other)
            for part in parts
            for other in stated.get(part, ())
            if other not in by_lines.get(part, ())
            or (part in written and joined.get(other, other) in drafts)
        ]
        if reordered or joined:
            later = [other for other in kept[name] if position.get(other, -1) > position[name]]
            comparison.warnings += (
                f"{name} no longer requires {other}, which now comes after it; that requirement "
                "was written by hand, so check that it can go"
                for other in later
            )
            kept[name] = [other for other in kept[name] if position.get(other, -1) < position[name]]
    found = find_requires(repo, comparison.base_tree, drafts, wanted, kept)
    gone = {verdict.module for verdict in verdicts if verdict.state == "dropped"}
    requires = {}
    for name in wanted:
        needed = [*kept[name], *(other for other in found[name] if other not in gone)]
        first = [other for other in stated.get(name, ()) if other in needed]
        requires[name] = list(dict.fromkeys([*first, *needed]))
    return requires


def _is_written(module: Module, by_lines: list[str]) -> bool:
    """Whether a module's `requires` shows a person's hand."""
    return bool(module.requires) and (
        not module.origin
        or not set(module.requires).issubset(by_lines)
        or has_comment(Path(module.path), "requires")
    )


def _by_lines(comparison: BranchComparison, names: set[str]) -> dict[str, list[str]]:
    """The requirements that the folder's patches explain, as they are before the refresh."""
    repo, modules, start = comparison.repo, comparison.modules, comparison.base_tree
    names &= modules.keys()
    names |= {other for name in names for other in modules[name].requires}
    old = rebuild(repo, str(comparison.update.folder), start, names).drafts
    return find_requires(repo, start, old, old, {})
