"""One file's change, as a diff describes it."""

from __future__ import annotations

from typing import NamedTuple

from portkit_runtime._format.binary import Binary
from portkit_runtime._format.hunks import Hunk

DAMAGED = "Restore the whole file, or make the patch again."
NO_FILE = b"/dev/null"


class FileDiff(NamedTuple):
    """One file's change. A path is None where the file is absent; other unknowns are ""."""

    old_path: str | None
    new_path: str | None
    old_mode: str = ""
    new_mode: str = ""
    old_id: str = ""
    """The blob's id, perhaps abbreviated."""
    new_id: str = ""
    hunks: tuple[Hunk, ...] = ()
    binary: Binary | None = None
    copy: bool = False

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> list[str]:
        return [path for path in dict.fromkeys((self.old_path, self.new_path)) if path]


def has_id(data: bytes, oid: str) -> bool:
    """Whether git would give this content the id, which may be abbreviated."""
    import hashlib

    for name in ("sha1", "sha256") if oid else ():
        digest = hashlib.new(name, b"blob %d\0" % len(data), usedforsecurity=False)
        if len(oid) <= 2 * digest.digest_size:
            digest.update(data)
            if digest.hexdigest().startswith(oid):
                return True
    return False
