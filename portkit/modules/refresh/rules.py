"""Writing an edited commit back into a module's rules and added files."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, lookup
from portkit.model import Entry
from portkit.modules.drafts import Draft
from portkit.modules.manifest_writer import replace_file, set_rule_count
from portkit.replay.patching import SYMLINK, entry_for
from portkit.replay.recipes import added_mode, rewritten_entries, rule_results
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.rules import check_count, covers
from portkit_runtime._format.source_change import added_content


def split_rules_commit(repo: Repo, draft: Draft, tree: str) -> list[Draft]:
    """Split a draft at `tree`, which the rules and added files make. The rest becomes a patch."""
    rest = replace(draft, message=f"Adjust: {draft.subject}\n", base=tree, source=None, origin=None)
    return [replace(draft, tree=tree), *([rest] if tree != draft.tree else [])]


def refresh_rules(
    repo: Repo, module: Module, folder: Path, draft: Draft, notes: list[str], *, flatten: bool
) -> str:
    """Change the module's copy in `folder` to follow `draft`, and give the tree it then makes."""
    added = {path: _refresh_file(repo, module, folder, path, draft, notes) for path in module.files}
    tree = edit_tree(repo, draft.base, {path: entry for path, entry in added.items() if entry})
    removed = 0
    for index, rule in enumerate(module.rules):
        source = f"rule {index + 1}"
        results = rule_results(repo, tree, rule, f"{module.manifest}: {source}")
        try:
            check_count(rule, results, source)
        except Misfit as error:
            found = sum(len(result.lines) for result in results.values())
            if flatten:
                set_rule_count(folder, index - removed, None)
                removed += 1
                notes.append(f"{source} no longer fits, and was flattened into a patch")
                continue
            if not found:
                raise PortkitError(
                    f"{module.manifest}: {error.message}",
                    "Correct the rule and refresh again, or turn it into a patch with --flatten.",
                ) from None
            set_rule_count(folder, index - removed, f"{found}+" if rule.or_more else found)
            notes.append(f"the count of {source} went from {rule.expected} to {found}")
        tree = edit_tree(repo, tree, rewritten_entries(repo, tree, results))
    return tree


def _refresh_file(
    repo: Repo, module: Module, folder: Path, path: str, draft: Draft, notes: list[str]
) -> Entry | None:
    """The entry that the module adds at `path` from now on."""
    kept = entry_for(repo, added_mode(module, path), added_content(module, path))
    before, after = (lookup(repo, tree, path) for tree in (draft.base, draft.tree))
    file = folder / "files" / path
    if before is not None and before.oid == kept.oid:
        return None
    if before is not None or after is None or after.is_tree or after.mode == SUBMODULE:
        file.unlink()
        why = "upstream has that path now" if before else "the branch does not have it"
        notes.append(f"files/{path} was removed, as {why}")
        return None
    if after == kept or _is_rewritten(repo, module, path, kept):
        return kept
    content = repo.objects.read(after.oid)
    if after.mode == SYMLINK:
        file.unlink()
        file.symlink_to(os.fsdecode(content))
    else:
        replace_file(file, content)
        file.chmod(0o755 if after.mode == "100755" else 0o644)
    notes.append(f"files/{path} was updated")
    return after


def _is_rewritten(repo: Repo, module: Module, path: str, entry: Entry) -> bool:
    """Whether the module's own rules change the file, so that the branch shows only the result."""
    alone = edit_tree(repo, None, {path: entry})
    return any(
        result.lines
        for rule in module.rules
        if covers(rule, path)
        for result in rule_results(repo, alone, rule, module.manifest).values()
    )
