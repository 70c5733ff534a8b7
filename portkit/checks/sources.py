"""What is known about each Python blob, worked out once and only as far as it is needed."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

from portkit.checks.outline import Outline, outline_of
from portkit.checks.pynames import Problem, find_problems, parse
from portkit.git.repo import Repo

# Long strings are matched first, so that code quoted in them is passed over.
_PLAINLY_DEFINED = re.compile(
    rb'"""(?:[^"]+|"(?!""))*(?:"""|\Z)|\'\'\'(?:[^\']+|\'(?!\'\'))*(?:\'\'\'|\Z)'
    rb"|\n(?:(?:class|def|async def) (\w+)[(:\[]|(\w+)(?: = |: ))"
)


class Sources:
    """Get it with `repo.shared(Sources)`, so that a forecast's many checks share it."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._outlines: dict[str, Outline | None] = {}
        self._problems: dict[tuple[str, bool], list[Problem]] = {}
        self._plain_names: dict[str, frozenset[bytes]] = {}

    def outline(self, oid: str) -> Outline | None:
        """None if the source does not parse."""
        if oid not in self._outlines:
            source = self._objects.read(oid)
            with _collector_paused():
                tree = parse(source)
                self._outlines[oid] = outline_of(tree, source) if tree else None
        return self._outlines[oid]

    def problems(self, oid: str, path: str) -> list[Problem]:
        key = oid, path.rpartition("/")[2] == "__init__.py"
        if key not in self._problems:
            source = self._objects.read(oid)
            with _collector_paused():
                tree = parse(source)
                self._outlines[oid] = outline_of(tree, source) if tree else None
                self._problems[key] = find_problems(tree, source, path) if tree else []
        return self._problems[key]

    def plainly_defines(self, oid: str, name: str) -> bool:
        """A look at the margin that settles most imports, at a fraction of a parse's cost."""
        if oid not in self._plain_names:
            source = b"\n" + self._objects.read(oid)
            found = [] if b"\ndel " in source else _PLAINLY_DEFINED.findall(source)
            self._plain_names[oid] = frozenset(defined or assigned for defined, assigned in found)
        return name.encode() in self._plain_names[oid]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A syntax tree is many new objects, which the cycle collector would keep walking over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
