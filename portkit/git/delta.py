"""Git's delta from one blob to another."""

from __future__ import annotations

import zlib

from portkit.git.pack import REF_DELTA
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry

_PACK_HEADER = 12
_SETTINGS = ("-c", "core.bigFileThreshold=1g", "-c", "pack.packSizeLimit=0")
_OPTIONS = ("--window=2", "--depth=1", "--window-memory=0", "--threads=1", "--no-reuse-object")


def blob_delta(repo: Repo, old: str, new: str) -> bytes | None:
    """Return the delta that makes blob `new` of `old`, or None if it would not halve the size.

    It is read from a thin pack of `new` alone. `git diff --binary` finds the same delta, but
    takes several times as long, because it also compresses both blobs whole.
    """
    # A line with `-` names a tree whose files may be the bases of those with the same name.
    tree = edit_tree(repo, None, {"0": Entry("100644", old)})
    command = (*_SETTINGS, "pack-objects", "--stdout", "--quiet", "--compression=0", *_OPTIONS)
    pack = memoryview(repo.out(*command, input=f"-{tree}\n{new} 0\n".encode()))[_PACK_HEADER:]
    if pack[0] >> 4 & 7 != REF_DELTA:
        return None
    size_bytes = next(count for count, byte in enumerate(pack, 1) if byte < 0x80)
    return zlib.decompress(pack[size_bytes + repo.objects.oid_size : -repo.objects.oid_size])
