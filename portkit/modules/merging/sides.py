"""The three versions of a folder in a merge, and the code that each makes."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.graph import latest_commit
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.stopped_merge import GitMerge
from portkit.git.trees import list_files, lookup
from portkit.modules.editing.stack import BaseFinder, Stack, apply_folder
from portkit.replay.patching import SYMLINK
from portkit.text import short
from portkit_runtime._format.files import check_path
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
            _write_out(repo, entry.oid, path)
        versions.append(FolderVersion(path, {m.name: m for m in load_folder(str(path))}))
    base, ours, theirs = versions
    renamed = _renames(base, theirs) | _renames(base, ours)
    # If both sides renamed a module, our name stays.
    renamed |= {new: renamed[old] for old, new in _renames(base, theirs).items()}
    for version in versions:
        version.renamed = {old: new for old, new in renamed.items() if new not in version.modules}
        version.modules = {version.name_now(name): m for name, m in version.modules.items()}
    return FolderVersions(*versions)


def _write_out(repo: Repo, tree: str, folder: Path) -> None:
    files = [(path, entry) for path, entry in list_files(repo, tree) if entry.mode != SUBMODULE]
    # Links come last, so that nothing is written through one.
    files.sort(key=lambda item: item[1].mode == SYMLINK)
    contents = repo.objects.read_many(entry.oid for _, entry in files)
    for (path, entry), data in zip(files, contents, strict=True):
        check_path(path, "the patches folder")
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == SYMLINK:
            file.symlink_to(os.fsdecode(data))
        else:
            file.write_bytes(data)
            file.chmod(0o755 if entry.mode == "100755" else 0o644)


def _renames(base: FolderVersion, side: FolderVersion) -> dict[str, str]:
    """Map old names to new ones. A module that several were joined into is not a rename."""
    renamed = {}
    for name, module in side.modules.items():
        gone = [old for old in module.formerly if old in base.modules and old not in side.modules]
        if len(gone) == 1 and name not in base.modules:
            renamed[gone[0]] = name
    return renamed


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
