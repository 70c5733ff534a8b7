"""Making one module of several."""

from __future__ import annotations

import filecmp
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from portkit.errors import PortkitError
from portkit.modules.drafts import Draft
from portkit.modules.editing.join_manifests import join_manifests
from portkit.modules.editing.move import reorder_fault
from portkit.modules.editing.rename import follow_renames
from portkit.modules.editing.stack import BaseFinder, Edited, Stack, applying_order, own_module
from portkit.modules.folder import Update, files_in
from portkit.modules.manifest_writer import set_keys
from portkit.modules.prove import Rebuilt
from portkit.modules.stamps import is_stamp
from portkit_runtime._format.manifest import MANIFEST, Module, check_name
from portkit_runtime._format.selection import Catalog


def join_modules(finder: BaseFinder, update: Update, names: Sequence[str], new: str) -> Edited:
    """Join modules into `new`, which may be one of them. Their commits keep their order."""
    check_name(new, "--name")
    catalog = Catalog([str(update.folder)])
    for name in names:
        own_module(catalog, update, name)
    order = applying_order(catalog)
    members = [catalog.get(name) for name in order if name in names]
    if len(members) < 2:
        raise PortkitError("join takes two modules or more", "Or use `portkit edit rename`.")
    host = next((module for module in members if module.name == new), members[0])
    folder = update.edit(host) if host.name == new else update.rename(host, new)
    warnings = join_manifests(folder, host, members)
    stack = finder.whole_stack(str(update.folder), names)
    order, together = _bring_together(stack, catalog, order, [module.name for module in members])

    file_names = _join_patches(folder, host, members)
    for module in members:
        if module is not host:
            _copy_other_files(module, folder)
            update.remove(module.name)
    if len({module.base for module in members if module.has_source}) > 1:
        set_keys(folder, {"base": stack.base})
    renamed = dict.fromkeys(names, new)
    updated = follow_renames(catalog, update, renamed)
    update.arrange(list(dict.fromkeys(renamed.get(name, name) for name in order)))
    drafts: dict[str, list[Draft]] = {}
    for name, made in together.drafts.items():
        drafts.setdefault(renamed.get(name, name), []).extend(_moved(d, file_names) for d in made)
    if any(draft.is_rules for draft in drafts[new][1:]):
        drafts[new] = []  # Its rules and files now make one commit, the first: it stands as it is.
    hint = "In one module, added files and rules come before patches. Keep these modules apart."
    edited = stack.prove(update, drafts, stack.rebuilt.tree, hint)
    edited.updated = updated
    edited.warnings += warnings
    return edited


def _bring_together(
    stack: Stack, catalog: Catalog, order: list[str], names: list[str]
) -> tuple[list[str], Rebuilt]:
    """Find an order in which the modules follow each other, and which gives the same tree."""
    first, last = order.index(names[0]), order.index(names[-1])
    between = [name for name in order[first:last] if name not in names]
    needed, needing = set(names), set(names)
    for name in reversed(order[first : last + 1]):
        needed.update(catalog.get(name).requires if name in needed else ())
    for name in between:
        needing.update([name] if needing.intersection(catalog.get(name).requires) else ())
    if caught := [name for name in between if name in needed and name in needing]:
        raise PortkitError(
            f"{caught[0]} has to stay between them: it requires one, and another requires it",
            "Join that too.",
        )
    fault = None
    for ahead in (needed, set(between) - needing):
        before = [name for name in between if name in ahead]
        after = [name for name in between if name not in ahead]
        tried = [*order[:first], *before, *names, *after, *order[last + 1 :]]
        together = stack.replay(tried)
        if not (fault := reorder_fault(stack, together, tried)):
            return tried, together
    raise PortkitError(
        f"the modules cannot be brought together: {fault}", "Join those between them too."
    )


def _join_patches(folder: Path, host: Module, members: list[Module]) -> dict[tuple[str, str], str]:
    """Copy the patches into `folder`, numbered afresh. Map each module and file to its new name."""
    for name in host.patches:
        (folder / name).unlink()
    names: dict[tuple[str, str], str] = {}
    for module in members:
        for name in module.patches:
            new = f"{len(names) + 1:04}-{re.sub(r'^[0-9]{4}-', '', name)}"
            shutil.copyfile(Path(module.path, name), folder / new)
            names[module.name, name] = new
    set_keys(folder, {"patches": list(names.values())})
    return names


def _moved(draft: Draft, file_names: dict[tuple[str, str], str]) -> Draft:
    if not (source := draft.source):
        return draft
    file = file_names.get((source.module, source.file), source.file)
    return replace(draft, source=source._replace(file=file))


def _copy_other_files(module: Module, folder: Path) -> None:
    """Copy added files, hooks, tests and notes, unless `folder` has others of those names."""
    for path in files_in(Path(module.path)):
        if path in (MANIFEST, *module.patches) or is_stamp(path):
            continue
        source, target = Path(module.path, path), folder / path
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target, follow_symlinks=False)
        elif not filecmp.cmp(source, target, shallow=False):
            raise PortkitError(
                f"{module.name} and another of the modules both have {path}",
                "Move the content of one into the other by hand, and join them then.",
            )
