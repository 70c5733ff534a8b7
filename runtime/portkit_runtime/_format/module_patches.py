"""Reading the patch files of a module, in order."""

from __future__ import annotations

import os
from collections.abc import Iterator

from portkit_runtime._format.binary import Binary
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.diff_targets import GrowingTree, Read, no_tree
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import is_binary, split_lines
from portkit_runtime._format.mail import Mail, split_patch
from portkit_runtime._format.manifest import Module


def module_mails(module: Module, read: Read = no_tree) -> Iterator[tuple[str, bytes, Mail]]:
    """Yield each mail with its file's name and its bytes. `read` gives the tree they are for."""
    tree = GrowingTree(read)
    tree.add([FileDiff(None, path) for path in module.files])
    for name in module.patches:
        path = os.path.join(module.path, name)
        for data, mail in _split(path, module.strip, tree.read):
            if mail.stored_files:
                added = [_addition(module, stored, path) for stored in mail.stored_files]
                mail = mail._replace(files=sorted([*mail.files, *added], key=_tree_order))
            tree.add(mail.files)
            yield name, data, mail


def _split(path: str, strip: int | None, read: Read) -> list[tuple[bytes, Mail]]:
    data = read_bytes(path)
    try:
        return split_patch(data, path, strip, read)
    except PatchError:
        if b"\n<<<<<<< " not in b"\n" + data:
            raise
        raise PatchError(
            f"{path}: the patch holds git's conflict markers",
            "Do not edit it. `portkit refresh --from-merge` merges the code and writes it again.",
        ) from None


def _addition(module: Module, path: str, source: str) -> FileDiff:
    """The diff that adds a file which the patch `source` keeps under `files/`."""
    file = module.file_path(path)
    if path not in module.files_of_patches or os.path.islink(file):
        raise PatchError(
            f"{source}: adds {path}, but the module has no regular file files/{path}",
            "Restore the file, or take its line out of the patch's X-Portkit-Files header.",
        )
    data = read_bytes(file)
    diff = FileDiff(None, path, new_mode="100755" if os.stat(file).st_mode & 0o100 else "100644")
    if is_binary(data):
        return diff._replace(binary=Binary(data))
    lines = tuple(b"+" + line for line in split_lines(data))
    return diff._replace(hunks=(Hunk(0, 1, lines),) if lines else ())


def _tree_order(diff: FileDiff) -> list[bytes]:
    return diff.path.encode(errors="surrogateescape").split(b"/")
