"""Find the unchanged files that may import something a range took away."""

from __future__ import annotations

import posixpath

from portkit.git.search import files_matching
from portkit.git.trees import read_file
from portkit.model import Edit
from portkit.python.project import ModuleLocation, Project
from portkit.python.written_imports import written_imports
from portkit_runtime._format.layout import module_stem


def affected_importers(base: Project, head: Project, edits: list[Edit]) -> list[str]:
    """The unchanged files whose imports `edits` may break. Found by text, so it errs to more."""
    names, modules = _removed(base, head, edits)
    changed = {path for path, _, new in edits if new and new.is_file}
    words = names | modules
    paths = files_matching(head.repo, head.tree, words, ["*.py"], words=True, besides=changed)
    return [path for path in paths if _may_break(head, path, names, modules)]


def _removed(base: Project, head: Project, edits: list[Edit]) -> tuple[set[str], set[str]]:
    """The names that changed modules no longer offer, and those of deleted modules."""
    names: set[str] = set()
    modules: set[str] = set()
    for path, old, new in edits:
        if not (old and old.is_file and path.endswith(".py")):
            continue
        stem = module_stem(path)
        before, after = base.at(stem), head.at(stem)
        if new is None:
            modules.add(posixpath.basename(stem))
        if after.kind != "absent":
            names |= _lost_names(base, before, head, after)
    return names, {name for name in modules if name.isidentifier()}


def _lost_names(
    base: Project, before: ModuleLocation, head: Project, after: ModuleLocation
) -> set[str]:
    outline = base.outline(before)
    kept = set() if after.kind == "namespace" else head.names(after)
    if outline is None or kept is None:
        return set()
    lost = (outline.names | (base.starred(outline, before.path) or set())) - kept
    if (exported := head.exports(after)) is not None:
        lost |= (base.exports(before) or set()) - exported
    return {name for name in lost if name.isidentifier()}


def _may_break(head: Project, path: str, names: set[str], modules: set[str]) -> bool:
    for module, words in written_imports(read_file(head.repo, head.tree, path) or b""):
        if not modules.isdisjoint([*words, *module.split(".")]):
            return True
        if "*" in words and head.find(module, path).oid:
            return True
        if not all(head.offers(head.find(module, path), n) for n in names.intersection(words)):
            return True
    return False
