"""The text of Python blobs, kept so that several checks need not each ask git for it."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.git.repo import Repo

_MOST_BYTES = 64 << 20


class Texts:
    """Reads blobs, and keeps the latest. `repo.shared(Texts)` gives the one to use."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._kept: dict[str, bytes] = {}
        self._size = 0

    def read(self, oid: str) -> bytes:
        return self._kept[oid] if oid in self._kept else self.read_many([oid])[0]

    def read_many(self, oids: Sequence[str]) -> list[bytes]:
        if self._size > _MOST_BYTES:
            self._kept, self._size = {}, 0
        wanted = [oid for oid in dict.fromkeys(oids) if oid not in self._kept]
        for oid, text in zip(wanted, self._objects.read_many(wanted), strict=True):
            self._kept[oid] = text
            self._size += len(text)
        return [self._kept[oid] for oid in oids]
