"""The `compile` check: Python files that the range stops from compiling."""

from __future__ import annotations

import os
import re
import sys

from portkit.checks.commit_range import CommitRange
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.model import Check, Finding
from portkit.python.compiler import Compiler, Error, NoInterpreterError, compiler_for
from portkit.settings import Settings
from portkit.text import listed


def start_compiling(commit_range: CommitRange, settings: Settings) -> Compiler:
    """Start compiling a large range in other processes, for `check_compile` to collect."""
    compiler = compiler_for(commit_range.repo, interpreter(settings))
    compiler.start(commit_range.changed_files(".py").values())
    return compiler


def check_compile(commit_range: CommitRange, settings: Settings) -> Check:
    files = commit_range.changed_files(".py")
    shown = settings.python or f"python{sys.version_info.major}.{sys.version_info.minor}"
    check = Check("compile", "passed", command=f"{shown} -m compileall (changed files)")
    compiler = start_compiling(commit_range, settings)
    unread = []
    try:
        for path, oid in files.items():
            if error := compiler.error(oid):
                found = _new_error(commit_range, compiler, path, oid, error)
                check.findings += found
                if not found:
                    unread.append(path)
    except NoInterpreterError as error:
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
    commit_range: CommitRange, compiler: Compiler, path: str, oid: str, error: Error
) -> list[Finding]:
    """The finding for a file's error, or none if the base had that error too."""
    repo = commit_range.repo
    line, message = error
    fault = _fault(repo, compiler, oid)

    def has_fault(tree: str, path: str) -> bool:
        entry = lookup(repo, tree, path)
        return entry is not None and _fault(repo, compiler, entry.oid) == fault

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


def _fault(repo: Repo, compiler: Compiler, oid: str) -> tuple[bytes, str] | None:
    """A blob's error in a form that stays the same when lines shift."""
    error = compiler.error(oid)
    return error and (_line(repo, oid, error[0]), re.sub(r"\d+", "", error[1]))
