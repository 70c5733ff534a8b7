"""The three versions of a folder in a merge, and the code that each makes."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.graph import latest_commit
from portkit.git.repo import Repo
from portkit.git.stopped_merge import GitMerge
from portkit.git.trees import lookup
from portkit.modules.editing.stack import BaseFinder, Stack, apply_folder
from portkit.modules.former_names import new_names
from portkit.modules.review.versions import write_tree
from portkit.text import short
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.series import load_folder


@dataclass
class FolderVersion:
    """The folder as one commit has it, written out at `path`."""

    path: Path
    modules: dict[str, Module]
    """In series order, by the names that they have after the merge."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The names that the other side changed."""

    def name_now(self, name: str) -> str:
        return self.renamed.get(name, name)


class FolderVersions(NamedTuple):
    """The folder in the merge's base and on its two sides."""

    base: FolderVersion
    ours: FolderVersion
    theirs: FolderVersion


def read_versions(repo: Repo, merge: GitMerge, folder: str, scratch: Path) -> FolderVersions:
    """Write out the repository path `folder` of each commit under `scratch`."""
    versions = []
    for word, commit in zip(FolderVersions._fields, merge[:3], strict=True):
        path = scratch / word
        path.mkdir()
        entry = lookup(repo, repo.objects.tree_of(commit), folder) if commit else None
        if entry and entry.is_tree:
            write_tree(repo, entry.oid, path, "the patches folder")
        versions.append(FolderVersion(path, {m.name: m for m in load_folder(str(path))}))
    base, ours, theirs = versions
    by_us, by_them = (new_names(base.modules, side.modules) for side in (ours, theirs))
    renamed = by_them | by_us
    # If both sides renamed a module, our name stays.
    renamed |= {new: renamed[old] for old, new in by_them.items()}
    for version in versions:
        version.renamed = {old: new for old, new in renamed.items() if new not in version.modules}
        version.modules = {version.name_now(name): m for name, m in version.modules.items()}
    return FolderVersions(*versions)


def apply_versions(finder: BaseFinder, versions: FolderVersions) -> tuple[list[Stack], str]:
    """Apply each version to its own base, and return those with the base for the result."""
    repo = finder.repo
    found = [finder.stack(str(v.path)) if v.modules else None for v in versions]
    bases = [stack.base for stack in found[1:] if stack]
    if not bases:
        raise PortkitError(
            "the code cannot be merged, because no module's `base` is in this repository",
            "Fetch upstream, or name a commit that the modules apply to with --onto REF.",
        )
    old = found[0].base if found[0] else bases[0]
    moved = list(dict.fromkeys(base for base in bases if base != old))
    newest = latest_commit(repo, moved) if moved else old
    stacks = []
    for version, stack in zip(versions, found, strict=True):
        if stack is None:
            stack = apply_folder(repo, str(version.path), old)
        elif stack.base not in (old, newest):
            # Both sides moved to another upstream, so upstream's own changes would meet.
            own, stack = stack, apply_folder(repo, str(version.path), newest)
            if failing := stack.left_out.keys() - own.left_out.keys():
                raise PortkitError(
                    f"one side moved to {short(own.base)} and the other to {short(newest)}, "
                    f"where the first's {min(failing)} conflicts",
                    "Abort the merge, bring both sides to one upstream with `portkit apply` and "
                    "`portkit refresh`, and merge again.",
                )
        stacks.append(stack)
    return stacks, newest
