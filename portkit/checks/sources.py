"""What is known about each Python blob, worked out once and only as far as it is needed."""

from __future__ import annotations

import ast
import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

from portkit.checks.outline import FUNCTIONS, Outline, outline_of
from portkit.checks.pynames import TOO_DEEP, Problem, find_problems, parse
from portkit.git.repo import Repo

LARGEST_SOURCE = 4 << 20
"""In bytes. A syntax tree takes about a hundred times its source."""

# Long strings are matched first, so that code quoted in them is passed over.
_PLAINLY_DEFINED = re.compile(
    rb'"""(?:[^"]+|"(?!""))*(?:"""|\Z)|\'\'\'(?:[^\']+|\'(?!\'\'))*(?:\'\'\'|\Z)'
    rb"|\n(?:(?:class|def|async def) (\w+)[(:\[]|(\w+)(?:: [^=\n]+)? = )"
)
_NEXT_CODE = re.compile(rb"^([ \t]*)[^\s#]", re.M)


class Sources:
    """Get it with `repo.shared(Sources)`, so that a forecast's many checks share it."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._outlines: dict[str, Outline | None] = {}
        self._problems: dict[tuple[str, bool], list[Problem]] = {}
        self._clean_edits: dict[tuple[str, str], bool] = {}
        self._plain_names: dict[str, frozenset[bytes]] = {}

    def outline(self, oid: str) -> Outline | None:
        """None if the source does not parse, or is too large or too deeply nested to analyse."""
        if oid not in self._outlines:
            with _collector_paused():
                self._parse(oid, self._objects.read(oid))
        return self._outlines[oid]

    def problems(self, oid: str, path: str) -> list[Problem]:
        key = oid, path.rpartition("/")[2] == "__init__.py"
        if key not in self._problems:
            source = self._objects.read(oid)
            with _collector_paused():
                tree = self._parse(oid, source)
                self._problems[key] = find_problems(tree, source, path) if tree else []
            if TOO_DEEP in self._problems[key]:
                self._outlines[oid] = None
        return self._problems[key]

    def edit_is_clean(self, oid: str, path: str, old_oid: str) -> bool:
        """True if a file certainly has no problem that its older version lacked.

        Pyflakes costs several parses, nearly all inside functions. One that has not changed can
        only break if the module loses a name, so otherwise it need not be looked at.
        """
        if (oid, old_oid) not in self._clean_edits:
            source = self._objects.read(oid)
            with _collector_paused():
                tree = self._parse(oid, source)
                new, old = self.outline(oid), self.outline(old_oid)
                clean = False
                if tree and new and old and _keeps_names(old, new):
                    _empty_unchanged(
                        tree.body, source.splitlines(True), self._objects.read(old_oid)
                    )
                    clean = not find_problems(tree, source, path)
            self._clean_edits[oid, old_oid] = clean
        return self._clean_edits[oid, old_oid]

    def plainly_defines(self, oid: str, name: str) -> bool:
        """A look at the margin that settles most imports, at a fraction of a parse's cost."""
        if oid not in self._plain_names:
            source = b"\n" + self._objects.read(oid)
            found = [] if b"\ndel " in source else _PLAINLY_DEFINED.findall(source)
            self._plain_names[oid] = frozenset(defined or assigned for defined, assigned in found)
        return name.encode() in self._plain_names[oid]

    def _parse(self, oid: str, source: bytes) -> ast.Module | None:
        tree = parse(source) if len(source) <= LARGEST_SOURCE else None
        if oid not in self._outlines:
            self._outlines[oid] = outline_of(tree, source) if tree else None
        return tree


def _keeps_names(old: Outline, new: Outline) -> bool:
    return old.names <= new.names and not (old.stars or old.makes_names)


def _empty_unchanged(body: list[ast.stmt], lines: list[bytes], old_source: bytes) -> None:
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            _empty_unchanged(statement.body, lines, old_source)
        elif isinstance(statement, FUNCTIONS):
            text = b"".join(lines[statement.lineno - 1 : statement.end_lineno])
            at = old_source.find(text)
            if at >= 0 and not _goes_on(old_source, at + len(text), statement.col_offset):
                statement.body = []


def _goes_on(source: bytes, at: int, indent: int) -> bool:
    """Whether the old function was longer: what it lost may have bound a name."""
    following = _NEXT_CODE.search(source, at)
    return following is not None and len(following[1]) > indent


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
