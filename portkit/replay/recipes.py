"""Changes that are worked out against the target: rules with added files, and bare patches.

A recipe holds everything that it needs, so a port can continue after its module has changed.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from typing import Any

from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, list_files, lookup, parent_folders
from portkit.model import Change, ConflictFile, Entry, Merge
from portkit.replay.patching import SYMLINK, entry_for, patch_tree
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.mail import parse_patch
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.rule_table import Rule
from portkit_runtime._format.rules import Rewritten, apply_rule, check_count, covers
from portkit_runtime._format.source_change import added_content


def patch_recipe(source: str, mail: bytes) -> dict[str, Any]:
    """Return the recipe for one mail. `source` names the patch file that holds it."""
    return {"source": source, "patch": base64.b64encode(mail).decode()}


def rules_recipe(module: Module) -> dict[str, Any]:
    """Return the recipe for a module's rules and added files."""
    files = {
        path: [added_mode(module, path), base64.b64encode(added_content(module, path)).decode()]
        for path in module.files
    }
    rules = [{**rule._asdict(), "paths": list(rule.paths)} for rule in module.rules]
    return {"source": module.name, "files": files, "rules": rules}


def with_parent_folders(repo: Repo, recipe: dict[str, Any], base: str) -> dict[str, Any]:
    """Return the recipe with each file's folder in tree `base`, so that its loss is reported."""
    homes = {}
    for path in recipe["files"]:
        if folder := next((f for f in parent_folders(path) if lookup(repo, base, f)), None):
            homes[path] = folder
    return {**recipe, "homes": homes}


def added_mode(module: Module, path: str) -> str:
    """Return git's mode for a file that the module adds."""
    kept = module.file_path(path)
    if os.path.islink(kept):
        return SYMLINK
    return "100755" if os.stat(kept).st_mode & 0o100 else "100644"


def recipe_diffs(change: Change) -> list[FileDiff]:
    """Return the diffs of a change's patch, parsing it only once. Rules have none."""
    recipe = change.recipe or {}
    if change.diffs is None and "patch" in recipe:
        change.diffs = parse_patch(base64.b64decode(recipe["patch"]), recipe["source"])[0].files
    return change.diffs or []


def apply_recipe(repo: Repo, change: Change, tree: str) -> Merge:
    """Apply a change's patch, or its rules and added files, to `tree`."""
    recipe = change.recipe or {}
    source = recipe["source"]
    if "patch" in recipe:
        return patch_tree(repo, tree, recipe_diffs(change), source)
    added = [_addition(path, mode, data) for path, (mode, data) in recipe["files"].items()]
    merge = patch_tree(repo, tree, added, source)
    for path, folder in recipe.get("homes", {}).items():
        if lookup(repo, tree, folder) is None and (entry := lookup(repo, merge.tree, path)):
            merge.clean = False
            merge.files.append(ConflictFile(path, theirs=entry))
            merge.messages.append(f"{path}: upstream has moved or removed the folder {folder}")
    for number, fields in enumerate(recipe["rules"], 1):
        _run_rule(repo, tree, merge, Rule(**fields), f"{source}: rule {number}")
    return merge


def _addition(path: str, mode: str, encoded: str) -> FileDiff:
    lines = tuple(b"+" + line for line in split_lines(base64.b64decode(encoded)))
    return FileDiff(None, path, new_mode=mode, hunks=(Hunk(0, 1, lines),))


def _run_rule(repo: Repo, target: str, merge: Merge, rule: Rule, source: str) -> None:
    """Apply a rule to `merge`. A wrong count is a conflict, with the matches still rewritten."""
    results = rule_results(repo, merge.tree, rule, source)
    rewritten = rewritten_entries(repo, merge.tree, results)
    try:
        check_count(rule, results, source)
    except Misfit as error:
        merge.clean = False
        merge.messages.append(error.message)
        partial = [path for path, result in results.items() if result.partial]
        if partial:
            merge.messages.append("Those matches are left as they were; edit them, and `git add`.")
        elif rewritten:
            merge.messages.append("Each match is rewritten; `git add` a file to accept that.")
        known = {file.path for file in merge.files}
        named = [path for path in rule.paths if path in results]
        for path in partial or rewritten or named:
            if path not in known:
                merge.files.append(ConflictFile(path, ours=lookup(repo, target, path)))
    merge.tree = edit_tree(repo, merge.tree, rewritten)


def rule_results(repo: Repo, tree: str, rule: Rule, source: str) -> dict[str, Rewritten]:
    """Return what the rule makes of every file that it covers."""
    files = {path: entry for path, entry in _candidates(repo, tree, rule) if covers(rule, path)}
    contents = repo.objects.read_many(entry.oid for entry in files.values())
    return {
        path: apply_rule(rule, path, data, source)
        for path, data in zip(files, contents, strict=True)
    }


def rewrite_file(change: Change, path: str, data: bytes) -> tuple[bytes, int]:
    """Return what a change's rules make of one file, whatever their counts, and how many edits."""
    recipe, edits = change.recipe or {}, 0
    for rule in (Rule(**fields) for fields in recipe.get("rules", ())):
        if covers(rule, path) and (result := apply_rule(rule, path, data, recipe["source"])).lines:
            data, edits = result.data, edits + len(result.lines)
    return data, edits


def rewritten_entries(repo: Repo, tree: str, results: dict[str, Rewritten]) -> dict[str, Entry]:
    """Store the files that a rule changed, and return their entries."""
    return {
        path: entry_for(repo, entry.mode, result.data)
        for path, result in results.items()
        if result.lines and (entry := lookup(repo, tree, path))
    }


def _candidates(repo: Repo, tree: str, rule: Rule) -> Iterator[tuple[str, Entry]]:
    """Yield the regular files at or under the part of each glob that has no wildcard."""
    for glob in rule.paths:
        fixed = glob.replace("?", "*").partition("*")[0]
        path = glob if fixed == glob else fixed.rpartition("/")[0]
        entry = lookup(repo, tree, path) if path else Entry("40000", tree)
        if entry is None or glob.startswith("!"):
            continue
        prefix = f"{path}/" if path else ""
        found = list_files(repo, entry.oid, prefix) if entry.is_tree else [(path, entry)]
        yield from (item for item in found if item[1].is_file)
