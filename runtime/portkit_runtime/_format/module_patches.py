"""Reading the patch files of a module, in order."""

from __future__ import annotations

import os
from collections.abc import Iterator

from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.diff_targets import GrowingTree, Read, no_tree
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.mail import Mail, split_patch
from portkit_runtime._format.manifest import Module


def module_mails(module: Module, read: Read = no_tree) -> Iterator[tuple[str, bytes, Mail]]:
    """Yield each mail with its file's name and its bytes. `read` gives the tree they are for."""
    tree = GrowingTree(read)
    tree.add([FileDiff(None, path) for path in module.files])
    for name in module.patches:
        path = os.path.join(module.path, name)
        for data, mail in split_patch(read_bytes(path), path, module.strip, tree.read):
            tree.add(mail.files)
            yield name, data, mail
