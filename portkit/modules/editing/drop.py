"""Removing modules from a folder."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.errors import PortkitError
from portkit.modules.applied_branch import applied_commits
from portkit.modules.editing.stack import BaseFinder, Edited, Stack, apply_folder, own_module
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import set_keys
from portkit.modules.prove import Rebuilt
from portkit.text import short
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.selection import Catalog

_PATIENCE = 50
_WAY_OUT = (
    "If upstream has taken the change, name that upstream with --onto REF, or apply onto it and "
    "refresh first. Otherwise drop the module that builds on it too."
)


def drop_modules(
    finder: BaseFinder | None, update: Update, names: Sequence[str], *, force: bool
) -> Edited:
    """Remove the modules, if the others apply without them or with `force`.

    Outside a repository there is no `finder`.
    """
    catalog = Catalog([str(update.folder)])
    own = catalog.own_names()
    for name in set(names).difference(own):
        own_module(catalog, update, name)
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
        set_keys(update.edit(module), {"requires": _inherited(catalog, module.name, names)})
    for name in dict.fromkeys(names):
        update.remove(name)
    edited = Edited()
    if any(module.has_source for module in others):
        edited = _prove(finder, update, names, force=force)
    edited.updated = [module.name for module in needing]
    return edited


def _inherited(catalog: Catalog, module: str, dropped: Sequence[str]) -> list[str]:
    """The module's requirements, with each dropped one replaced by what that required."""
    names = list(catalog.get(module).requires)
    for name in names:
        if name in dropped:
            names += [other for other in catalog.get(name).requires if other not in names]
    return [name for name in names if name not in dropped]


def _prove(
    finder: BaseFinder | None, update: Update, names: Sequence[str], *, force: bool
) -> Edited:
    unproved = "the other modules were not applied without it, because"
    try:
        stack = finder.stack(str(update.folder)) if finder else None
    except PatchError as error:  # Dropping a damaged module is one way to mend a folder.
        return Edited(warnings=[f"{unproved} {error.message}"])
    if finder is None or stack is None:
        return Edited(warnings=[f"{unproved} no module's `base` is here"])
    rest = _without(stack, names)
    if rest.conflicts:
        taken = None if finder.onto else _where_taken(finder, update, names, stack, rest)
        if taken is None:
            fault = rest.fault(stack.repo, None)
            said = f"without {', '.join(names)}, {fault} on {short(stack.base)}"
            if force:
                return Edited(warnings=[f"{said}, so `apply` will stop there"])
            raise PortkitError(said, f"{_WAY_OUT} --force drops it all the same.")
        stack, rest = taken, _without(taken, names)
    stack.left_out = {name: paths for name, paths in stack.left_out.items() if name not in names}
    return stack.prove(update, rest.drafts, rest.tree, _WAY_OUT)


def _without(stack: Stack, names: Sequence[str]) -> Rebuilt:
    return stack.replay([name for name in stack.rebuilt.drafts if name not in names])


def _where_taken(
    finder: BaseFinder, update: Update, names: Sequence[str], stack: Stack, failed: Rebuilt
) -> Stack | None:
    """The stack on a newer upstream, where the modules that failed apply without the dropped."""
    for base in finder.guesses():
        if base == stack.base or applied_commits(finder.repo, base, _PATIENCE):
            continue
        newer = apply_folder(finder.repo, str(update.folder), base)
        rest = _without(newer, names)
        # On the vendor's own fork they would apply too, but change nothing.
        needed = (rest.drafts.get(name, ()) for name in failed.conflicts)
        if not rest.conflicts and all(any(d.base != d.tree for d in made) for made in needed):
            return newer
    return None
