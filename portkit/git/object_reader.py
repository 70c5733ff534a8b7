"""Reading stored objects through one `git cat-file`."""

from __future__ import annotations

import os
import re
import subprocess
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import IO, cast

from portkit.errors import GitError
from portkit.git.process import run_git, without_logins
from portkit.text import to_bytes, to_text

Found = tuple[str, str, bytes]
"""An object's id, type and content."""

_MOST_RECENT_BYTES = 16 << 20
# Requests must fit in the pipe while git's answers wait to be read.
_REQUESTS_AT_ONCE = 200
_UNREACHABLE = re.compile(
    "Could not read from remote repository|unable to (access|connect|look up)"
    "|could not read (Username|Password)|Authentication failed"
)


class MissingObjectError(GitError):
    """The repository does not hold an object that its history names."""


class ReaderStoppedError(MissingObjectError):
    """`git cat-file` died of a request; `said` holds its complaint."""

    def __init__(self, said: str) -> None:
        hint = "A partial clone must be able to reach its remote; otherwise run `git fsck`."
        super().__init__(f"git cat-file failed: {without_logins(said)}", hint)
        self.said = said


def batches(names: Iterable[str]) -> Iterator[list[str]]:
    """Yield as many names at a time as `ObjectReader.find_all` takes."""
    remaining = iter(names)
    while batch := list(islice(remaining, _REQUESTS_AT_ONCE)):
        yield batch


class ObjectReader:
    """Asks git for objects, and keeps the last blobs: a change's result is the next one's start."""

    def __init__(self, cwd: str, env: Mapping[str, str]) -> None:
        self._cwd = cwd
        self._env = env
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        """By our own process id, as a forked helper must not touch its parent's."""
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        self._recent_bytes = 0
        self.unreachable = ""
        """Git's complaint, once it has failed to reach a partial clone's remote."""

    @property
    def fetch_limits(self) -> dict[str, str]:
        """The variables that keep git from trying a remote that is out of reach."""
        return {"GIT_ALLOW_PROTOCOL": "none"} if self.unreachable else {}

    def find_all(self, names: list[str]) -> dict[str, Found | None]:
        """Return the object that each name means, if any, without waiting for git between them."""
        found = {name: self.recent(name) for name in names}
        if unread := [name for name in found if not found[name]]:
            found.update(zip(unread, self._answers(unread), strict=True))
        return found

    def read_ahead(self, blobs: Iterable[str]) -> None:
        """Read the first of these blobs at once, as many as can be kept until they are needed."""
        room = _MOST_RECENT_BYTES // 2
        with suppress(ReaderStoppedError):  # It is raised again if the blob is needed.
            for batch in batches(oid for oid in blobs if oid not in self._recent):
                room -= sum(len(found[2]) for found in self._answers(batch) if found)
                if room <= 0:
                    return

    def recent(self, oid: str) -> Found | None:
        """Return a blob if it is still at hand, which also proves that git has it."""
        if oid not in self._recent:
            return None
        self._recent.move_to_end(oid)
        return oid, "blob", self._recent[oid]

    def keep(self, oid: str, data: bytes) -> None:
        """Keep at hand a blob that git has."""
        if oid not in self._recent and len(data) < _MOST_RECENT_BYTES // 4:
            self._recent[oid] = data
            self._recent_bytes += len(data)
            while self._recent_bytes > _MOST_RECENT_BYTES:
                self._recent_bytes -= len(self._recent.popitem(last=False)[1])

    def note_failure(self, said: str) -> None:
        """Leave the remote alone if git says that it is out of reach: each try may take minutes."""
        # A remote that has answered, and only lacks that object, may have the next.
        if _UNREACHABLE.search(said) and "not our ref" not in said:
            self.unreachable = said.strip()
            self.close()

    def close(self) -> None:
        if process := self._processes.pop(os.getpid(), None):
            process.kill()
            with suppress(BrokenPipeError), process:
                pass

    def _answers(self, names: list[str]) -> Iterator[Found | None]:
        """Ask for the objects and yield each. The caller must take them all."""
        process = self._process()
        requests, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        asked = to_bytes("\n".join(names) + "\n")
        with suppress(BrokenPipeError):
            requests.write(asked)
            requests.flush()
        for _ in names:
            header = answers.readline()
            if header.endswith((b" missing\n", b" ambiguous\n", b" submodule\n")):
                yield None
                continue
            if not header:
                raise self._died(asked)
            oid, kind, size = header.decode().split()
            data = answers.read(int(size))
            if not answers.read(1):
                raise self._died(asked)
            if kind == "blob":
                self.keep(oid, data)
            yield oid, kind, data

    def _process(self) -> subprocess.Popen[bytes]:
        if (pid := os.getpid()) not in self._processes:
            self._processes[pid] = subprocess.Popen(
                ["git", "cat-file", "--batch"],
                cwd=self._cwd,
                env={**self._env, **self.fetch_limits},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=1 << 16,
            )
        return self._processes[pid]

    def _died(self, asked: bytes) -> ReaderStoppedError:
        """Return the error for a dead git, by asking again with its stderr captured."""
        self.close()
        if self.unreachable:
            return ReaderStoppedError(self.unreachable)
        again = run_git(["cat-file", "--batch"], cwd=self._cwd, env=self._env, input=asked, ok=None)
        self.note_failure(said := to_text(again.stderr).strip())
        return ReaderStoppedError(said or "it was stopped")
