"""Compiling blobs, each once, with portkit's interpreter or with another."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Iterable
from functools import partial

from portkit.git.repo import Repo
from portkit.parallel import Spread
from portkit.python import compile_worker
from portkit.python.texts import Texts

Error = tuple[int, str]

_TIME_LIMIT = 600
_BYTES_A_SECOND = 6_000_000


class NoInterpreterError(Exception):
    """The interpreter that was named did not run."""


def compiler_for(repo: Repo, python: str | None = None) -> Compiler:
    """The repository's compiler for an interpreter; None is portkit's own."""
    compilers = repo.shared(_compilers)
    if python not in compilers:
        compilers[python] = Compiler(repo, python)
    return compilers[python]


class Compiler:
    """Compiles blobs with one interpreter, and remembers each one's first error."""

    def __init__(self, repo: Repo, python: str | None) -> None:
        self._repo = repo
        self._python = python
        self._errors: dict[str, Error | None] = {}
        self._started: dict[str, tuple[list[str], Callable[[], list[Error | None]]]] = {}

    def start(self, oids: Iterable[str]) -> None:
        """Begin on the blobs in other processes, if they are worth that."""
        wanted = [o for o in dict.fromkeys(oids) if not (o in self._errors or o in self._started)]
        if not wanted:
            return
        sources = self._repo.shared(Texts).read_many(wanted)
        collect: Callable[[], list[Error | None]]
        if self._python is None:
            seconds = sum(map(len, sources)) / _BYTES_A_SECOND
            work = Spread(compile_worker.first_error, sources, seconds)
            self._repo.cleanup.callback(work.close)
            collect = work.results
        else:
            from concurrent.futures import ThreadPoolExecutor

            pool = ThreadPoolExecutor(1)
            collect = pool.submit(partial(_compile_with, self._python, sources)).result
            pool.shutdown(wait=False)
        self._started.update(dict.fromkeys(wanted, (wanted, collect)))

    def has_passed(self, oid: str) -> bool:
        """Whether the blob is known to compile, which costs nothing to say."""
        return oid in self._errors and self._errors[oid] is None

    def error(self, oid: str) -> Error | None:
        """The blob's first error. To ask about many, `start` them first."""
        if oid not in self._errors:
            self.start([oid])
            wanted, collect = self._started[oid]
            for other in wanted:
                del self._started[other]
            self._errors.update(zip(wanted, collect(), strict=True))
        return self._errors[oid]


def _compilers(repo: Repo) -> dict[str | None, Compiler]:
    return {}


def _compile_with(python: str, sources: Iterable[bytes]) -> list[Error | None]:
    from portkit.process import run_command

    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        request, answer = (os.path.join(folder, name) for name in ("request", "answer"))
        with open(request, "w", encoding="ascii") as file:
            json.dump([source.decode("latin-1") for source in sources], file)
        # Version managers choose an interpreter by the current folder, so it stays the user's.
        command = [python, "-I", "-S", "-B", compile_worker.__file__, request, answer]
        outcome = run_command(command, os.getcwd(), _TIME_LIMIT)
        if outcome.result != "passed" or not os.path.exists(answer):
            said = outcome.reason if outcome.result == "unavailable" else None
            raise NoInterpreterError(said or f"{python} did not run as Python 3.6 or newer")
        with open(answer, encoding="ascii") as file:
            return [error and (error[0], error[1]) for error in json.load(file)]
