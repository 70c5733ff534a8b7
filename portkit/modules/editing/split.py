"""Moving what a module does to some paths into a new module."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.modules.drafts import Draft, write_patches
from portkit.modules.editing.stack import (
    MOST_NAMED,
    BaseFinder,
    Edited,
    Stack,
    applying_order,
    own_module,
    touched_paths,
)
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import remove_keys, set_keys, set_rule_count
from portkit.modules.new_files import remove_files
from portkit.replay.loop import change_edits
from portkit.replay.recipes import rule_results
from portkit.text import listed
from portkit_runtime._format.globs import matches_group_glob
from portkit_runtime._format.manifest import MANIFEST, Module, check_name
from portkit_runtime._format.rules import covers
from portkit_runtime._format.selection import Catalog

_NOT_INHERITED = ("runtime", "reference", "formerly", "refreshed", "patches", "strip")


def split_module(
    finder: BaseFinder, update: Update, name: str, globs: Sequence[str], new: str
) -> Edited:
    """Move a module's changes to the paths that match `globs` into `new`, which follows it."""
    check_name(new, "--name")
    repo, catalog = finder.repo, Catalog([str(update.folder)])
    module = own_module(catalog, update, name)
    if module.has_source and module.runtime == "hooks":
        raise PortkitError(
            f"the hooks.py of {name} stands for all of its source, and cannot be divided by path",
            "Start the new module with `portkit new`, and move hooks and source by hand.",
        )
    new_folder = update.create(new)
    stack = finder.whole_stack(str(update.folder), [name])
    drafts = stack.rebuilt.drafts[name]
    moving = _moving_paths(repo, name, drafts, globs)
    kept = _part(repo, drafts, drafts[0].base, lambda path: path not in moving)
    moved = _part(repo, drafts, kept[-1].tree, moving.__contains__)
    # `fixup!` finds a commit by its subject, so two halves may not share one.
    for index, (first, second) in enumerate(zip(kept, moved, strict=True)):
        if first.base != first.tree:
            subject, end, body = second.message.partition("\n")
            moved[index] = replace(second, message=f"{subject.rstrip()} ({new}){end}{body}")

    folder = update.edit(module)
    shutil.copyfile(module.manifest, new_folder / MANIFEST)
    remove_keys(new_folder, _NOT_INHERITED)
    _divide_rules(repo, module, drafts[0], moving, folder, new_folder)
    _divide_files(module, moving, folder, new_folder)
    stored_commits = [stored for stored, _ in stack.rebuilt.changes[name]]
    old_names = write_patches(repo, folder, _patches(kept), stored_commits)
    as_files = bool(module.files_of_patches)
    new_names = write_patches(repo, new_folder, _patches(moved), as_files=as_files)
    base = {"base": stack.base} if module.patches else {}
    set_keys(folder, {**base, "patches": old_names})
    summary = f"{module.summary} ({new})"
    set_keys(new_folder, {**base, "summary": summary, "patches": new_names})

    order = applying_order(catalog)
    order.insert(order.index(name) + 1, new)
    update.arrange(order)
    updated = _require_new(stack, catalog, update, name, new, moving)
    parts = {**stack.rebuilt.drafts, name: kept, new: moved}
    wanted = {word: parts[word] for word in order if word in parts}
    edited = stack.prove(update, wanted, stack.rebuilt.tree, "Choose other paths.")
    edited.updated = updated
    return edited


def _moving_paths(repo: Repo, name: str, drafts: list[Draft], globs: Sequence[str]) -> set[str]:
    """The paths that match, with the other names of files that the module renames."""
    paths = touched_paths(repo, drafts)
    hint = f"It changes {listed(sorted(paths), MOST_NAMED) or 'no file'}."
    moving: set[str] = set()
    for glob in globs:
        if not (found := {path for path in paths if matches_group_glob(path, glob)}):
            raise PortkitError(f"{name} changes no path that matches {glob!r}", hint)
        moving |= found
    pairs = [set(d.paths) for draft in drafts for d in draft.file_diffs(repo)]
    while partners := {path for pair in pairs if pair & moving for path in pair} - moving:
        moving |= partners
    if moving >= paths:
        raise PortkitError(
            f"every path that {name} changes matches, so nothing would be left of it",
            f"{hint} To give it another name, use `portkit edit rename`.",
        )
    return moving


def _part(repo: Repo, drafts: list[Draft], tree: str, takes: Callable[[str], bool]) -> list[Draft]:
    """The drafts with only the paths that `takes` accepts, starting from `tree`."""
    parts = []
    for draft in drafts:
        edits = {edit.path: edit.new for edit in change_edits(repo, draft) if takes(edit.path)}
        parts.append(replace(draft, base=tree, tree=edit_tree(repo, tree, edits)))
        tree = parts[-1].tree
    return parts


def _patches(drafts: list[Draft]) -> list[Draft]:
    return [draft for draft in drafts if not draft.is_rules and draft.base != draft.tree]


def _divide_rules(
    repo: Repo, module: Module, first: Draft, moving: set[str], folder: Path, new_folder: Path
) -> None:
    """Leave each rule in only one of two copies of the manifest."""
    for index, rule in reversed(list(enumerate(module.rules))):
        results = rule_results(repo, first.base, rule, module.manifest)
        paths = {path for path, result in results.items() if result.lines}
        paths = paths or {path for path in touched_paths(repo, [first]) if covers(rule, path)}
        if paths & moving and paths - moving:
            raise PortkitError(
                f"rule {index + 1} of {module.name} changes both {min(paths & moving)} and "
                f"{min(paths - moving)}",
                "Write it as two rules with their own `paths`, or choose other paths.",
            )
        set_rule_count(folder if paths & moving else new_folder, index, None)


def _divide_files(module: Module, moving: set[str], folder: Path, new_folder: Path) -> None:
    paths = moving.intersection(module.files)
    for path in paths:
        (new_folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "files" / path).rename(new_folder / "files" / path)
    remove_files(folder, paths)


def _require_new(
    stack: Stack, catalog: Catalog, update: Update, old: str, new: str, moving: set[str]
) -> list[str]:
    """Add `new` to the `requires` of the modules that may have needed that part of `old`."""
    drafts = stack.rebuilt.drafts
    staying = touched_paths(stack.repo, drafts[old]) - moving
    has_old, has_new, updated = {old}, set[str](), []
    for module in map(catalog.get, applying_order(catalog)):
        if has_old.isdisjoint(module.requires):
            continue
        has_old.add(module.name)
        paths = touched_paths(stack.repo, drafts.get(module.name, ()))
        # A requirement that no shared file explains was written by hand, perhaps for an import.
        by_hand = old in module.requires and not paths & staying
        if not has_new.isdisjoint(module.requires):
            has_new.add(module.name)
        elif by_hand or paths & moving:
            set_keys(update.edit(module), {"requires": [*module.requires, new]})
            has_new.add(module.name)
            updated.append(module.name)
    return updated
