"""Run the type checker ty on a git tree, apart from every setting and installed package."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.scratch import remove_folder, write_file
from portkit.git.trees import lookup
from portkit.model import Entry
from portkit.python.cache import LARGEST_SOURCE
from portkit.python.implied_types import UNSEEN_BASES, with_implied_types
from portkit.python.project import Project
from portkit.python.reach import Reach
from portkit.python.texts import Texts

_TIME_LIMIT = 600
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# A ty that does not report this file's fault has not looked, whatever else it says.
_PROBE, _PROBE_SOURCE = "portkit_probe.py", b"def probe(needed): ...\nprobe()\n"
_OWN_FILES = {_PROBE: _PROBE_SOURCE, "__builtins__.pyi": UNSEEN_BASES.encode()}


class TyError(Exception):
    """ty is absent, did not finish, or said something that is not understood."""


class Diagnostic(NamedTuple):
    """One of ty's complaints. Lines and columns count from 1."""

    rule: str
    message: str
    path: str
    line: int
    column: int
    end_line: int
    end_column: int


class Ty:
    """A folder that holds what is needed of one tree at a time. `repo.shared(Ty)` gives it."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._root = os.path.realpath(tempfile.mkdtemp(prefix="portkit-"))
        repo.cleanup.callback(remove_folder, self._root)
        self._folder = os.path.join(self._root, "tree")
        self._written: dict[str, Entry] | None = None
        """None while the folder is in no known state."""

    def check(
        self, project: Project, paths: Collection[str], reach: Reach, rules: Collection[str]
    ) -> list[Diagnostic]:
        """What `rules` find in the files at `paths`, given their `reach`."""
        program = _program()
        try:
            self._switch(project, reach.files)
            # An empty environment and an empty prefix, or ty would find the user's packages.
            done = subprocess.run(
                [program, "check", *self._options(reach.roots, rules), "--", _PROBE, *paths],
                cwd=self._folder,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            raise TyError(f"ty did not finish in {_TIME_LIMIT} s") from None
        except OSError as error:
            raise TyError(f"ty could not be run: {error}") from None
        if done.returncode not in (0, 1):
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise TyError(f"ty exited with status {done.returncode}: {said}".removesuffix(": "))
        return _read(done.stdout, rules)

    def _switch(self, project: Project, files: dict[str, Entry]) -> None:
        """Write `files`, and remove what the tree lacks. No settings file is ever written."""
        written, self._written = self._written, None
        if written is None:
            remove_folder(self._folder)
            written = {}
            for path, text in _OWN_FILES.items():
                write_file(os.path.join(self._folder, path), text)
        for path, entry in list(written.items()):
            if entry != (files.get(path) or lookup(self._repo, project.tree, path)):
                del written[path]
                # Writing over a file would make ext4 put it on the disk.
                os.remove(full := os.path.join(self._folder, path))
                with suppress(OSError):
                    os.removedirs(os.path.dirname(full))
        due = {
            path: entry
            for path, entry in files.items()
            if not (path in written or path in _OWN_FILES)
        }
        prefetch(self._repo, due.values())
        sources = self._repo.shared(Texts).read_many([entry.oid for entry in due.values()])
        for path, text in zip(due, _prepared(project, list(due), sources), strict=True):
            write_file(os.path.join(self._folder, path), text)
        self._written = written | due

    def _options(self, roots: list[str], rules: Collection[str]) -> list[str]:
        prefix, settings = (os.path.join(self._root, name) for name in ("prefix", "ty.toml"))
        os.makedirs(f"{prefix}/lib/python{_VERSION}/site-packages", exist_ok=True)
        if not os.path.exists(settings):
            write_file(settings, b"[analysis]\nrespect-type-ignore-comments = false\n")
        found = [f"./{r}" for r in roots if os.path.isdir(f"{self._folder}/{r}")]
        return [
            *("--project", self._folder, "--config-file", settings, "--python", prefix),
            *("--config", f"environment.root={json.dumps(found, ensure_ascii=False)}"),
            *("--python-version", _VERSION, "--python-platform", "linux"),
            *("--no-respect-ignore-files", "--output-format", "gitlab", "--ignore", "all"),
            *(f"--error={rule}" for rule in rules),
        ]


def _program() -> str:
    try:
        from ty import find_ty_bin

        return find_ty_bin()
    except (ImportError, FileNotFoundError):
        raise TyError("ty is not installed; run `pip install ty`") from None


def _prepared(project: Project, paths: list[str], sources: list[bytes]) -> Iterator[bytes]:
    def is_installed(path: str, module: str) -> bool:
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        return bool(module) and not is_standard and project.find(module, path).kind == "outside"

    for path, source in zip(paths, sources, strict=True):
        # A script's inline metadata can hold settings for ty.
        text = source.decode(errors="replace").replace("\r\n", "\n").replace("# /// script", "#")
        if len(source) <= LARGEST_SOURCE:
            text = with_implied_types(text, partial(is_installed, path))
        yield text.encode()


def _read(output: bytes, rules: Collection[str]) -> list[Diagnostic]:
    found = []
    try:
        for item in json.loads(output):
            rule, place = item["check_name"], item["location"]
            if rule == "invalid-syntax":  # The `compile` check reports it.
                continue
            message = item["description"].removeprefix(f"{rule}: ")
            if rule not in rules:
                raise TyError(f"ty's output is not understood: {rule}: {message}")
            ends = (place["positions"][end] for end in ("begin", "end"))
            numbers = [int(end[unit]) for end in ends for unit in ("line", "column")]
            found.append(Diagnostic(rule, message, place["path"], *numbers))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise TyError("ty's output is not understood") from None
    if not any(one.path == _PROBE and "`needed`" in one.message for one in found):
        raise TyError("ty's output is not understood: it lacks a fault that is known to be there")
    return [one for one in found if one.path != _PROBE]
