"""What is known about each Python blob, worked out once and only as far as it is needed."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from portkit.git.repo import Repo
from portkit.python.abridge import Abridged, Functions
from portkit.python.outline import Outline, outline_of
from portkit.python.parse import parse
from portkit.python.pyflakes import TOO_DEEP, Problem, find_problems

LARGEST_SOURCE = 4 << 20
"""In bytes. A syntax tree takes about a hundred times its source."""

# Long strings are matched first, so that code quoted in them is passed over.
_PLAINLY_DEFINED = re.compile(
    rb'"""(?:[^"]+|"(?!""))*(?:"""|\Z)|\'\'\'(?:[^\']+|\'(?!\'\'))*(?:\'\'\'|\Z)'
    rb"|\n(?:(?:class|def|async def) (\w+)[(:\[]|(\w+)(?:: [^=\n]+)? = )"
)
_SHAPES_OUTLINE = re.compile(rb"import|global").search


class SourceCache:
    """Outlines and name problems by blob. `repo.shared(SourceCache)` gives the one to use."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._outlines: dict[str, Outline | None] = {}
        self._problems: dict[tuple[str, bool], list[Problem] | None] = {}
        self._clean: dict[tuple[str, str, str], bool] = {}
        self._plain_names: dict[str, frozenset[bytes]] = {}

    def outline(self, oid: str) -> Outline | None:
        """The blob's outline, or None if it is too large or does not parse outside functions."""
        if oid not in self._outlines:
            source = self._objects.read(oid)
            with collector_paused():
                self._outlines[oid] = (
                    _outline(source, Functions(source).abridge(_SHAPES_OUTLINE))
                    if len(source) <= LARGEST_SOURCE
                    else None
                )
        return self._outlines[oid]

    def problems(self, oid: str, path: str) -> list[Problem] | None:
        """The blob's name problems, or None if it does not parse, or is too large or deep."""
        key = oid, path.rpartition("/")[2] == "__init__.py"
        if key not in self._problems:
            source = self._objects.read(oid)
            with collector_paused():
                tree = parse(source) if len(source) <= LARGEST_SOURCE else None
                found = find_problems(tree, source, path) if tree else [TOO_DEEP]
                if tree and oid not in self._outlines:
                    self._outlines[oid] = outline_of(tree, source)
            self._problems[key] = None if TOO_DEEP in found else found
        return self._problems[key]

    def are_clean(self, edits: Sequence[tuple[str, str, str]]) -> Iterator[bool]:
        """For each path, old blob and new: whether the new certainly has no problem of its own.

        A function that has not changed can only break if the module loses a name that it uses,
        so the others need not be looked at.
        """
        unknown = [edit for edit in edits if edit not in self._clean]
        sources = self._objects.read_many(oid for _, *oids in unknown for oid in oids)
        for edit in edits:
            if edit not in self._clean:
                with collector_paused():
                    self._clean[edit] = self._is_clean(*edit, next(sources), next(sources))
            yield self._clean[edit]

    def plainly_defines(self, oid: str, name: str) -> bool:
        """Whether an unindented `def`, `class` or assignment binds `name`.

        False proves nothing. This settles most imports at a fraction of a parse's cost.
        """
        if oid not in self._plain_names:
            source = b"\n" + self._objects.read(oid)
            found = [] if b"\ndel " in source else _PLAINLY_DEFINED.findall(source)
            self._plain_names[oid] = frozenset(defined or assigned for defined, assigned in found)
        return name.encode() in self._plain_names[oid]

    def _is_clean(self, path: str, old_oid: str, oid: str, old_text: bytes, text: bytes) -> bool:
        if max(len(old_text), len(text)) > LARGEST_SOURCE:
            return False
        before, after = Functions(old_text), Functions(text)
        if old_oid not in self._outlines:
            self._outlines[old_oid] = _outline(old_text, before.abridge(_SHAPES_OUTLINE))
        old = self._outlines[old_oid]
        if old is None or old.stars or old.makes_names:
            return False
        same = set(before.texts)
        edited = after.abridge(lambda function: function not in same or _SHAPES_OUTLINE(function))
        new = self._outlines[oid] = _outline(text, edited) if edited else self.outline(oid)
        if new and (lost := [name.encode() for name in old.names - new.names]):
            edited = after.abridge(lambda f: f not in same or any(name in f for name in lost))
        return bool(edited and not find_problems(edited.tree, edited.text, path))


def _outline(source: bytes, abridged: Abridged | None) -> Outline | None:
    tree = abridged.tree if abridged else parse(source)
    if tree is None:
        return None
    outline = outline_of(tree, source)
    outline.names.update(abridged.absent if abridged else ())
    return outline


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn off the cycle collector, which would keep walking a syntax tree's new objects."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
