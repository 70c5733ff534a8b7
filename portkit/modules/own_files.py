"""Telling commits that only keep portkit's own files, which must not become modules themselves."""

from __future__ import annotations

from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, list_folder, lookup
from portkit_runtime._format.manifest import MANIFEST

REASON = "it only changes the patch modules or portkit's settings"


def only_keeps_modules(repo: Repo, folder: str, before: str, after: str) -> bool:
    """`folder` is a repository path. Upstream may use that name for patches of another kind."""
    if lookup(repo, before, folder) == (kept := lookup(repo, after, folder)) or kept is None:
        return False
    paths = [edit.path for edit in diff_trees(repo, before, after)]
    ours = (f"{folder}/", "portkit.toml", ".portkit/")
    if not kept.is_tree or not all(path.startswith(ours) for path in paths):
        return False
    modules = (entry.oid for _, entry in list_folder(repo, kept.oid) if entry.is_tree)
    return "portkit.toml" in paths or any(lookup(repo, tree, MANIFEST) for tree in modules)
