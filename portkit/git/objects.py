"""Reading and writing git objects without a process for each."""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from portkit.git.object_reader import Found, MissingObjectError, ObjectReader, batches
from portkit.git.pack import NewObject, pack_of
from portkit.git.process import run_git
from portkit.model import Commit
from portkit.text import to_text

SUBMODULE = "160000"
"""The mode of a tree entry that names another repository's commit."""

_GRAFT = re.compile(r"[0-9a-f]{40,64}(\s[0-9a-f]{40,64})*", re.IGNORECASE)
_MOST_PENDING_BYTES = 32 << 20
_FEWEST_FOR_A_PACK = 100
_WORTH_ASKING_BYTES = 1 << 19
"""Past this size, it is quicker to ask git which blobs it has than to pack them all."""


class Objects:
    """The object store. Reads share one `git cat-file`; writes wait in memory for `flush`."""

    def __init__(self, cwd: str, env: Mapping[str, str], hash_name: str, graft_file: str) -> None:
        self._grafts = _read_grafts(graft_file)
        self._cwd = cwd
        self._env = env
        self._hash = getattr(hashlib, hash_name)
        self.oid_size: int = self._hash().digest_size
        self._reader = ObjectReader(cwd, env)
        self._pending: dict[str, NewObject] = {}
        self._pending_bytes = 0
        self.compression = 1
        """zlib's level for what is written. 0 suits objects that are thrown away."""
        self.throwaway_folder: str | None = None
        """Git's object folder, if it is temporary: objects can then be put there without git."""

    def find(self, name: str) -> Found | None:
        """Return the id, type and content of the object that `name` means to git, or None."""
        if new := self._pending.get(name):
            return name, new.kind, new.data
        if not name or "\n" in name or "\0" in name:
            return None
        return self._reader.find_all([name])[name]

    def read(self, oid: str) -> bytes:
        """Return an object's content, or raise MissingObjectError."""
        return _content(oid, self.find(oid))

    def read_many(self, oids: Iterable[str]) -> Iterator[bytes]:
        """Like `read` for each, without waiting for git between them."""
        for batch in batches(oids):
            found = self._reader.find_all([oid for oid in batch if oid not in self._pending])
            yield from [_content(oid, found.get(oid) or self.find(oid)) for oid in batch]

    def read_ahead(self, blobs: Iterable[str]) -> None:
        """Get ready for `read` of these blobs, which is slower when git is asked for each."""
        self._reader.read_ahead(oid for oid in blobs if oid not in self._pending)

    def fetch_by(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Run a command that makes a partial clone fetch. A failure shows when a file is read."""
        if not self._reader.unreachable:
            self.flush()
            done = run_git(command, cwd=self._cwd, env={**self._env, **env}, ok=None)
            self._reader.note_failure(to_text(done.stderr))

    def sizes(self, oids: Collection[str]) -> dict[str, int]:
        """Return the size of each stored object that git can find."""
        if not oids:
            return {}
        lines = self._ask_about(oids, "cat-file", "--batch-check", "--buffer")
        return {row[0]: int(row[2]) for row in map(str.split, lines) if len(row) == 3}

    def commit(self, oid: str) -> Commit:
        return self.parse_commit(oid, self.read(oid))

    def parse_commit(self, oid: str, data: bytes) -> Commit:
        """Parse a commit, with the parents that git's walks give it if it is grafted."""
        commit = _parse_commit(oid, data)
        return commit._replace(parents=self._grafts[oid]) if oid in self._grafts else commit

    def tree_of(self, commit: str) -> str:
        return self.commit(commit).tree

    def hash(self, kind: str, data: bytes) -> str:
        """Return the id that `data` would have, without storing it."""
        digest = self._hash(_header(kind, data), usedforsecurity=False)
        digest.update(data)
        return str(digest.hexdigest())

    def write(self, kind: str, data: bytes, earlier: str | None = None) -> str:
        """Queue an object for the next `flush`, and return its id.

        Naming the `earlier` object that it is an edit of lets it be stored as a delta.
        """
        oid = self.hash(kind, data)
        if oid not in self._pending and not self._reader.recent(oid):
            self._pending[oid] = NewObject(kind, data, earlier)
            self._pending_bytes += len(data)
            if self._pending_bytes > _MOST_PENDING_BYTES:
                self.flush()
        return oid

    def flush(self, needed: Iterable[str] | None = None) -> None:
        """Put the pending objects where git finds them.

        A throwaway folder gets only the `needed` ones, if given, with all that they name: most of
        the trees and commits of a trial never concern git.
        """
        new = self._pending
        if needed is not None and self.throwaway_folder:
            new = self._pending_behind(needed)
        if self.throwaway_folder and len(new) < _FEWEST_FOR_A_PACK:
            self._write_loose(new, self.throwaway_folder)
        else:
            self._write_pack(new)
        for oid in list(new):
            self._pending_bytes -= len(self._pending.pop(oid).data)

    def _pending_behind(self, oids: Iterable[str]) -> dict[str, NewObject]:
        """Return the pending objects that these are, or lead to."""
        found, waiting = {}, list(oids)
        while waiting:
            oid = waiting.pop()
            if oid not in found and (new := self._pending.get(oid)):
                found[oid] = new
                if new.kind == "tree":
                    rows = re.findall(rb"(?s)[^\0]+\0(.{%d})" % self.oid_size, new.data)
                    waiting += map(bytes.hex, rows)
                elif new.kind == "commit":
                    commit = _parse_commit(oid, new.data)
                    waiting += commit.tree, *commit.parents
        return found

    def _write_loose(self, new: dict[str, NewObject], folder: str) -> None:
        unfinished = os.path.join(folder, f"tmp_obj_{os.getpid()}")
        for oid, (kind, data, _) in new.items():
            if not os.path.exists(path := os.path.join(folder, oid[:2], oid[2:])):
                with open(unfinished, "wb") as file:
                    file.write(zlib.compress(_header(kind, data) + data, self.compression))
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(unfinished, path)
            if kind == "blob":
                self._reader.keep(oid, data)

    def _write_pack(self, new: dict[str, NewObject]) -> None:
        blobs = [oid for oid in new if new[oid].kind == "blob"]
        if sum(len(new[oid].data) for oid in blobs) > _WORTH_ASKING_BYTES:
            stored = self._stored(blobs)
            new = {oid: new[oid] for oid in new if oid not in stored}
        if new:
            pack = pack_of(new, self.compression)
            pack += self._hash(pack, usedforsecurity=False).digest()
            few = len(new) < _FEWEST_FOR_A_PACK
            command = ["unpack-objects", "-q"] if few else ["index-pack", "--stdin"]
            options = ["-c", "core.fsync=none"] if self.throwaway_folder else []
            run_git(options + command, cwd=self._cwd, env=self._env, input=pack)

    def _stored(self, blobs: list[str]) -> set[str]:
        """Return those of the blobs that git has. A partial clone asks its remote for none."""
        options = ["--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing"]
        return set(self._ask_about(blobs, "--no-replace-objects", "rev-list", *options, "--stdin"))

    def _ask_about(self, oids: Iterable[str], *command: str) -> list[str]:
        """Return the lines that git prints for these ids; none if it fails."""
        asked = "".join(f"{oid}\n" for oid in oids).encode()
        env = {**self._env, **self._reader.fetch_limits}
        done = run_git(command, cwd=self._cwd, env=env, input=asked, ok=None)
        return [] if done.returncode else done.stdout.decode().splitlines()

    def close(self) -> None:
        self._reader.close()


def _header(kind: str, data: bytes) -> bytes:
    return b"%s %d\0" % (kind.encode(), len(data))


def _content(oid: str, found: Found | None) -> bytes:
    if found is None:
        raise MissingObjectError(
            f"object {oid} is not in this repository",
            "Fetch the history that holds it (`git fetch --unshallow` in a shallow clone).",
        )
    return found[2]


def _read_grafts(path: str) -> dict[str, tuple[str, ...]]:
    """Return the parents that a grafts file gives; `cat-file` follows only replace refs."""
    try:
        with open(path, encoding="latin-1") as file:
            rows = [line.lower().split() for line in file if _GRAFT.fullmatch(line.rstrip())]
    except OSError:
        return {}
    # Of two lines for one commit, git takes the first.
    return {row[0]: tuple(row[1:]) for row in reversed(rows)}


def _parse_commit(oid: str, data: bytes) -> Commit:
    head, _, message = _commit_text(data).partition("\n\n")
    fields: dict[str, str] = {}
    parents = []
    for line in head.split("\n"):
        key, _, value = line.partition(" ")
        if key == "parent":
            parents.append(value)
        else:
            fields.setdefault(key, value)
    author = fields.get("author", "")
    return Commit(oid, fields["tree"], tuple(parents), author, fields.get("committer", ""), message)


def _commit_text(data: bytes) -> str:
    """Decode by the `encoding` header, as git does when it shows or picks a commit."""
    _, found, rest = data.partition(b"\n\n")[0].partition(b"\nencoding ")
    if found:
        with suppress(LookupError, ValueError):
            return data.decode(rest.partition(b"\n")[0].decode())
    return to_text(data)
