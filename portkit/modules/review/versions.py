"""One version of the patches folder, on disk or in a commit, and the upstream that it is for."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.objects import SUBMODULE
from portkit.git.refs import find_commit, resolve_commit
from portkit.git.repo import Repo
from portkit.git.trees import list_files, lookup
from portkit.modules.bases import newest_first
from portkit.modules.folder import reading
from portkit.modules.pin import read_pin
from portkit.modules.trailers import folder_label
from portkit.replay.patching import SYMLINK
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.series import SERIES, load_folder, module_names


class FolderVersion(NamedTuple):
    """A folder's modules in order, with the upstream commit that they were last moved to."""

    modules: list[Module]
    base: str | None


def read_version(repo: Repo | None, folder: str, onto: str | None = None) -> FolderVersion:
    """Read a folder. Its base is `onto`, or the newest of its pin and its modules' bases."""
    modules = load_folder(folder)
    if repo is None:
        return FolderVersion(modules, None)
    if onto is not None:
        return FolderVersion(modules, resolve_commit(repo, onto, "--onto"))
    bases = read_pin(folder), *(module.base for module in modules)
    return FolderVersion(modules, next(newest_first(repo, bases), None))


@contextmanager
def on_disk(repo: Repo | None, name: str, folder: str) -> Iterator[str]:
    """Give the folder that `name` means: itself, `folder` in a revision, or `REVISION:PATH`."""
    is_folder = os.path.isdir(name)
    if is_folder and (os.path.exists(os.path.join(name, SERIES)) or module_names(name)):
        with reading(name):
            yield name
        return
    revision, _, path = name.partition(":")
    if repo is None or not revision or not find_commit(repo, revision):
        if is_folder and not os.listdir(name):
            yield name
            return
        raise PortkitError(
            f"{name} is neither a folder of modules nor a revision",
            "Name a tag, a branch or a commit that holds the patches folder, or such a folder.",
        )
    path = path.strip("/") or folder_label(repo, folder)
    entry = lookup(repo, repo.objects.tree_of(resolve_commit(repo, revision)), path)
    if entry is None or not entry.is_tree:
        raise PortkitError(
            f"{revision} has no folder {path}",
            "Name a revision of the branch that holds the modules, or their place as REVISION:DIR.",
        )
    with tempfile.TemporaryDirectory(prefix="portkit-") as copy:
        write_tree(repo, entry.oid, Path(copy), name)
        try:
            yield copy
        except PatchError as error:
            raise PatchError(
                error.message.replace(copy, f"{revision}:{path}"), error.hint
            ) from None


def write_tree(repo: Repo, tree: str, folder: Path, source: str) -> None:
    """Write a tree's files and links under `folder`. An error calls the tree `source`."""
    files = [pair for pair in list_files(repo, tree) if pair[1].mode != SUBMODULE]
    contents = repo.objects.read_many(entry.oid for _, entry in files)
    links = []
    for (path, entry), data in zip(files, contents, strict=True):
        check_path(path, source)
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == SYMLINK:
            links.append((file, os.fsdecode(data)))
        else:
            file.write_bytes(data)
            file.chmod(0o755 if entry.mode == "100755" else 0o644)
    for file, target in links:  # Last, so that nothing is written through one.
        file.symlink_to(target)
