"""The `compile` check: Python files that the range stops from compiling."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from portkit.checks.commit_range import CommitRange
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.model import Check, Finding
from portkit.process import run_command
from portkit.python import compile_worker
from portkit.settings import Settings
from portkit.text import listed

Error = tuple[int, str]

_TIME_LIMIT = 600
_BYTES_WORTH_A_PROCESS = 250_000


class _NoInterpreterError(Exception):
    pass


def start_compiling(commit_range: CommitRange, settings: Settings) -> None:
    """Start compiling a large range in another process, for `check_compile` to collect."""
    _compiler(commit_range.repo, settings).start(commit_range.changed_files(".py").values())


def check_compile(commit_range: CommitRange, settings: Settings) -> Check:
    files = commit_range.changed_files(".py")
    shown = settings.python or f"python{sys.version_info.major}.{sys.version_info.minor}"
    check = Check("compile", "passed", command=f"{shown} -m compileall (changed files)")
    compiler = _compiler(commit_range.repo, settings)
    unread = []
    try:
        compiler.load(files.values())
        for path, oid in files.items():
            if error := compiler.error(oid):
                found = _new_error(commit_range, compiler, path, oid, error)
                check.findings += found
                if not found:
                    unread.append(path)
    except _NoInterpreterError as error:
        check.result, check.reason = "unavailable", f"the python setting cannot be used: {error}"
        commit_range.gaps += [Finding(path, 0, f"compile: {check.reason}") for path in files]
        return check
    if unread:
        # The compiler stops at the base's error, and sees nothing of what the range did.
        why = f"{shown} could not compile it at the base either"
        check.result = "unavailable"
        check.reason = (
            f"not checked: {listed(unread, 3)} ({why}; for newer syntax, name a newer "
            "interpreter in the python setting)"
        )
        commit_range.gaps += [Finding(path, 0, f"compile: {path}: {why}") for path in unread]
    return check


def interpreter(settings: Settings) -> str | None:
    """The `python` setting: a name to find on PATH, or a path from the settings' folder."""
    python = settings.python
    if python and os.sep in python:
        return os.path.abspath(settings.path(os.path.expanduser(python)))
    return python


def _new_error(
    commit_range: CommitRange, compiler: _Compiler, path: str, oid: str, error: Error
) -> list[Finding]:
    """The finding for a file's error, or none if the base had that error too."""
    repo = commit_range.repo
    line, message = error
    fault = compiler.fault(oid)

    def has_fault(tree: str, path: str) -> bool:
        entry = lookup(repo, tree, path)
        return entry is not None and compiler.fault(entry.oid) == fault

    old_path = commit_range.path_in(commit_range.base_tree, path)
    old = lookup(repo, commit_range.base_tree, old_path) if old_path else None
    # Only a file's first error shows, so mending one of upstream's can uncover the next.
    if old and compiler.error(old.oid) and _line(repo, oid, line) in _lines(repo, old.oid):
        return []
    return [Finding(path, line, message, commit_range.introduced(path, has_fault))]


def _lines(repo: Repo, oid: str) -> list[bytes]:
    return [line.strip() for line in repo.objects.read(oid).splitlines()] or [b""]


def _line(repo: Repo, oid: str, number: int) -> bytes:
    return _lines(repo, oid)[: max(number, 1)][-1]


def _compilers(repo: Repo) -> dict[str | None, _Compiler]:
    """Make the table of compilers by interpreter, which `repo.shared` keeps."""
    return {}


def _compiler(repo: Repo, settings: Settings) -> _Compiler:
    python = interpreter(settings)
    return repo.shared(_compilers).setdefault(python, _Compiler(repo, python))


class _Compiler:
    """Compiles blobs with one interpreter, and remembers each one's first error."""

    def __init__(self, repo: Repo, python: str | None) -> None:
        self._repo = repo
        self._python = python
        self._errors: dict[str, Error | None] = {}
        self._started: list[tuple[list[str], Future[list[Error | None]]]] = []

    def start(self, oids: Iterable[str]) -> None:
        wanted = self._unknown(oids)
        sources = list(self._repo.objects.read_many(wanted))
        if sum(map(len, sources)) >= _BYTES_WORTH_A_PROCESS:
            pool = ThreadPoolExecutor(1)
            work = pool.submit(_compile_with, self._python or sys.executable, sources)
            pool.shutdown(wait=False)
            self._started.append((wanted, work))

    def load(self, oids: Iterable[str]) -> None:
        while self._started:
            wanted, work = self._started.pop()
            with suppress(_NoInterpreterError):  # The second try, below, settles it.
                self._errors.update(zip(wanted, work.result(), strict=True))
        wanted = self._unknown(oids)
        sources = self._repo.objects.read_many(wanted)
        if self._python is None:
            self._errors.update(zip(wanted, map(compile_worker.first_error, sources), strict=True))
        elif wanted:
            self._errors.update(zip(wanted, _compile_with(self._python, sources), strict=True))

    def error(self, oid: str) -> Error | None:
        self.load([oid])
        return self._errors[oid]

    def fault(self, oid: str) -> tuple[bytes, str] | None:
        """The error in a form that stays the same when lines shift."""
        error = self.error(oid)
        return error and (_line(self._repo, oid, error[0]), re.sub(r"\d+", "", error[1]))

    def _unknown(self, oids: Iterable[str]) -> list[str]:
        return [oid for oid in dict.fromkeys(oids) if oid not in self._errors]


def _compile_with(python: str, sources: Iterable[bytes]) -> list[Error | None]:
    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        request, answer = (os.path.join(folder, name) for name in ("request", "answer"))
        with open(request, "w", encoding="ascii") as file:
            json.dump([source.decode("latin-1") for source in sources], file)
        # Version managers choose an interpreter by the current folder, so it stays the user's.
        command = [python, "-I", "-S", "-B", compile_worker.__file__, request, answer]
        outcome = run_command(command, os.getcwd(), _TIME_LIMIT)
        if outcome.result != "passed" or not os.path.exists(answer):
            said = outcome.reason if outcome.result == "unavailable" else None
            raise _NoInterpreterError(said or f"{python} did not run as Python 3.6 or newer")
        with open(answer, encoding="ascii") as file:
            return [error and (error[0], error[1]) for error in json.load(file)]
