"""Run the type checker ty on a git tree, apart from every setting and installed package."""

from __future__ import annotations

import json
import os
import posixpath
import subprocess
import sys
import tempfile
from collections.abc import Collection
from typing import NamedTuple

from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.scratch import remove_folder, write_file
from portkit.git.trees import diff_trees, parent_folders
from portkit.python.cache import LARGEST_SOURCE
from portkit.python.implied_types import UNSEEN_BASES, with_implied_types
from portkit.python.project import Project
from portkit_runtime._format.layout import SOURCE_ROOTS

_TIME_LIMIT = 600
_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# A ty that does not report this file's fault has not looked, whatever else it says.
_PROBE, _PROBE_SOURCE = "portkit_probe.py", b"def probe(needed): ...\nprobe()\n"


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
    """A folder that holds one tree's Python files at a time. `repo.shared(Ty)` gives it."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._root = os.path.realpath(tempfile.mkdtemp(prefix="portkit-"))
        repo.cleanup.callback(remove_folder, self._root)
        self._folder = os.path.join(self._root, "tree")
        self._tree: str | None = None

    def check(
        self, project: Project, paths: Collection[str], rules: Collection[str]
    ) -> list[Diagnostic]:
        """What `rules` find in the files at `paths`."""
        program = _program()
        try:
            self._switch(project)
            # An empty environment and an empty prefix, or ty would find the user's packages.
            done = subprocess.run(
                [program, "check", *self._options(project, paths, rules), "--", _PROBE, *paths],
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

    def _switch(self, project: Project) -> None:
        """Write the files that differ from the last tree's. No settings file is ever written."""
        edits = [
            edit
            for edit in diff_trees(self._repo, self._tree, project.tree)
            if edit.path.endswith((".py", ".pyi")) and ".." not in edit.path.split("/")
        ]
        if self._tree is None:
            remove_folder(self._folder)
        self._tree = None
        files = {path: new for path, _, new in edits if new and new.is_file}
        prefetch(self._repo, files.values())
        for path, old, _ in edits:
            if old and old.is_file:
                os.remove(full := os.path.join(self._folder, path))
                if not os.listdir(os.path.dirname(full)):
                    os.removedirs(os.path.dirname(full))
        sources = self._repo.objects.read_many(entry.oid for entry in files.values())
        for path, source in zip(files, sources, strict=True):
            write_file(os.path.join(self._folder, path), _prepared(project, path, source))
        write_file(os.path.join(self._folder, _PROBE), _PROBE_SOURCE)
        write_file(os.path.join(self._folder, "__builtins__.pyi"), UNSEEN_BASES.encode())
        self._tree = project.tree

    def _options(
        self, project: Project, paths: Collection[str], rules: Collection[str]
    ) -> list[str]:
        prefix, settings = (os.path.join(self._root, name) for name in ("prefix", "ty.toml"))
        os.makedirs(f"{prefix}/lib/python{_VERSION}/site-packages", exist_ok=True)
        write_file(settings, b"[analysis]\nrespect-type-ignore-comments = false\n")
        roots = ["", *(root for root in SOURCE_ROOTS if project.at(root).kind == "namespace")]
        for path in sorted(paths):
            packages = [f for f in parent_folders(path) if project.at(f).kind == "package"]
            roots += map(posixpath.dirname, packages[-1:])
        found = [f"./{r}" for r in dict.fromkeys(roots) if os.path.isdir(f"{self._folder}/{r}")]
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


def _prepared(project: Project, path: str, source: bytes) -> bytes:
    def is_installed(module: str) -> bool:
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        return bool(module) and not is_standard and project.find(module, path).kind == "outside"

    # A script's inline metadata can hold settings for ty.
    text = source.decode(errors="replace").replace("\r\n", "\n").replace("# /// script", "#")
    is_huge = len(source) > LARGEST_SOURCE
    return (text if is_huge else with_implied_types(text, is_installed)).encode()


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
