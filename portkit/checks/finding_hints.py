"""Endings for a finding's message that say where to look. Each is "" if there is no telling."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from portkit.git.trees import parent_folders
from portkit.python.locate import files_defining, namesakes, renamed_to
from portkit.python.project import Project
from portkit_runtime._format.errors import closest
from portkit_runtime._format.layout import dotted_name

_MOST_PATHS = 3


def name_clue(project: Project, name: str, *, near: str, besides: str = "") -> str:
    """Say which files define `name`, those nearest to the path `near` first."""
    paths = [path for path in files_defining(project, name, near=near) if path != besides]
    return _clause("it is defined in", paths, near)


def module_clue(project: Project, earlier: Sequence[Project], stem: str) -> str:
    """Say where the missing Python module at `stem` has gone."""
    if paths := renamed_to(project, earlier, stem):
        return _clause("it moved to", paths, stem)
    return _clause("that name is now", namesakes(project, stem), stem)


def spelling_clue(name: str, names: Iterable[str]) -> str:
    near = closest(name, sorted(set(names) - {name}), cutoff=0.75)
    return f"; the nearest name is {near!r}" if near else ""


def _clause(opening: str, paths: list[str], near: str) -> str:
    if not 0 < len(paths) <= _MOST_PATHS:
        return ""
    folders = set(parent_folders(near))
    paths = sorted(paths, key=lambda path: -len(folders.intersection(parent_folders(path))))
    return f"; {opening} " + " or ".join(f"{dotted_name(path)} ({path})" for path in paths)
