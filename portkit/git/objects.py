"""Reading and writing git objects without a process for each."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import IO, cast

from portkit.errors import GitError
from portkit.git.pack import NewObject, pack_of
from portkit.git.process import run_git
from portkit.model import Commit
from portkit.text import to_bytes, to_text

SUBMODULE = "160000"
"""The mode of a tree entry that names another repository's commit."""

_GRAFT = re.compile(r"[0-9a-f]{40,64}(\s[0-9a-f]{40,64})*", re.IGNORECASE)
_MOST_PENDING_BYTES = 32 << 20
_MOST_RECENT_BYTES = 16 << 20
_FEWEST_FOR_A_PACK = 100
_WORTH_ASKING_BYTES = 1 << 19
"""Past this size, it is quicker to ask git which blobs it has than to pack them all."""
# Requests must fit in the pipe while git's answers wait to be read.
_REQUESTS_AT_ONCE = 200


class MissingObjectError(GitError):
    """The repository does not hold an object that its history names."""


class ReaderStoppedError(MissingObjectError):
    """`git cat-file` died of a request; `said` holds its complaint."""

    def __init__(self, said: str) -> None:
        hint = "A partial clone must be able to reach its remote; otherwise run `git fsck`."
        super().__init__(f"git cat-file failed: {said}", hint)
        self.said = said


class Objects:
    """The object store. Reads share one `git cat-file`; writes wait in memory for `flush`."""

    def __init__(self, cwd: str, env: Mapping[str, str], hash_name: str, graft_file: str) -> None:
        self._grafts = _read_grafts(graft_file)
        self._cwd = cwd
        self._env = env
        self._hash = getattr(hashlib, hash_name)
        self.oid_size: int = self._hash().digest_size
        self._reader: subprocess.Popen[bytes] | None = None
        self._pending: dict[str, NewObject] = {}
        self._pending_bytes = 0
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        """The blobs that git gave last. One version of a file is the next change's old one."""
        self._recent_bytes = 0
        self.compression = 1
        """zlib's level for what is written. 0 suits objects that are thrown away."""
        self.throwaway_folder: str | None = None
        """Git's object folder, if it is temporary: objects can then be put there without git."""

    def find(self, name: str) -> tuple[str, str, bytes] | None:
        """Return the id, type and content of the object that `name` means to git, or None."""
        if name in self._pending:
            return name, self._pending[name].kind, self._pending[name].data
        if name in self._recent:
            self._recent.move_to_end(name)
            return name, "blob", self._recent[name]
        if not name or "\n" in name or "\0" in name:
            return None
        self._ask([name])
        return self._answer()

    def read(self, oid: str) -> bytes:
        """Return an object's content, or raise MissingObjectError."""
        return _content(oid, self.find(oid))

    def read_many(self, oids: Iterable[str]) -> Iterator[bytes]:
        """Like `read` for each, without waiting for git between them."""
        remaining = iter(oids)
        while batch := list(islice(remaining, _REQUESTS_AT_ONCE)):
            found = {oid: self.find(oid) for oid in batch if self._is_at_hand(oid)}
            if others := [oid for oid in dict.fromkeys(batch) if oid not in found]:
                self._ask(others)
                found |= {oid: self._answer() for oid in others}
            yield from [_content(oid, found[oid]) for oid in batch]

    def _is_at_hand(self, oid: str) -> bool:
        return oid in self._pending or oid in self._recent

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
        if not self._is_at_hand(oid):
            self._pending[oid] = NewObject(kind, data, earlier)
            self._pending_bytes += len(data)
            if self._pending_bytes > _MOST_PENDING_BYTES:
                self.flush()
        return oid

    def flush(self) -> None:
        """Put the pending objects where git finds them."""
        if self.throwaway_folder and len(self._pending) < _FEWEST_FOR_A_PACK:
            self._write_loose(self.throwaway_folder)
        else:
            self._write_pack()
        self._pending.clear()
        self._pending_bytes = 0

    def _write_loose(self, folder: str) -> None:
        unfinished = os.path.join(folder, f"tmp_obj_{os.getpid()}")
        for oid, (kind, data, _) in self._pending.items():
            if not os.path.exists(path := os.path.join(folder, oid[:2], oid[2:])):
                with open(unfinished, "wb") as file:
                    file.write(zlib.compress(_header(kind, data) + data, self.compression))
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(unfinished, path)
            if kind == "blob":
                self._keep_recent(oid, data)

    def _write_pack(self) -> None:
        new = self._pending
        if self._pending_bytes > _WORTH_ASKING_BYTES:
            stored = self._stored([oid for oid in new if new[oid].kind == "blob"])
            new = {oid: new[oid] for oid in new if oid not in stored}
        if new:
            pack = pack_of(new, self.compression)
            pack += self._hash(pack, usedforsecurity=False).digest()
            few = len(new) < _FEWEST_FOR_A_PACK
            command = ["unpack-objects", "-q"] if few else ["index-pack", "--stdin"]
            run_git(command, cwd=self._cwd, env=self._env, input=bytes(pack))

    def _stored(self, blobs: list[str]) -> set[str]:
        """Return those of the blobs that git has. A partial clone asks its remote for none."""
        if not blobs:
            return set()
        options = ["--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing"]
        command = ["--no-replace-objects", "rev-list", *options, "--stdin"]
        asked = "".join(f"{oid}\n" for oid in blobs).encode()
        listed = run_git(command, cwd=self._cwd, env=self._env, input=asked, ok=None)
        return set() if listed.returncode else set(listed.stdout.decode().split())

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            reader.kill()
            with suppress(BrokenPipeError), reader:
                pass

    def _ask(self, names: list[str]) -> None:
        if self._reader is None:
            self._reader = subprocess.Popen(
                ["git", "cat-file", "--batch"],
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=1 << 16,
            )
        self._asked = to_bytes("".join(f"{name}\n" for name in names))
        requests = cast(IO[bytes], self._reader.stdin)
        with suppress(BrokenPipeError):
            requests.write(self._asked)
            requests.flush()

    def _answer(self) -> tuple[str, str, bytes] | None:
        assert self._reader is not None
        answers = cast(IO[bytes], self._reader.stdout)
        header = answers.readline()
        if header.endswith((b" missing\n", b" ambiguous\n", b" submodule\n")):
            return None
        if header:
            oid, kind, size = header.split()
            data = answers.read(int(size))
            if answers.read(1):
                if kind == b"blob":
                    self._keep_recent(oid.decode(), data)
                return oid.decode(), kind.decode(), data
        raise self._reader_died()

    def _keep_recent(self, oid: str, data: bytes) -> None:
        if oid not in self._recent and len(data) < _MOST_RECENT_BYTES // 4:
            self._recent[oid] = data
            self._recent_bytes += len(data)
            while self._recent_bytes > _MOST_RECENT_BYTES:
                self._recent_bytes -= len(self._recent.popitem(last=False)[1])

    def _reader_died(self) -> GitError:
        """Return the error for a dead reader, by asking again with git's stderr captured."""
        self.close()
        again = run_git(
            ["cat-file", "--batch"], cwd=self._cwd, env=self._env, input=self._asked, ok=None
        )
        return ReaderStoppedError(to_text(again.stderr).strip() or "it was stopped")


def _header(kind: str, data: bytes) -> bytes:
    return b"%s %d\0" % (kind.encode(), len(data))


def _content(oid: str, found: tuple[str, str, bytes] | None) -> bytes:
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
