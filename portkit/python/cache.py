"""What is known about each Python blob, worked out once and only as far as it is needed."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from portkit.git.repo import Repo
from portkit.parallel import spread
from portkit.python.abridge import Functions
from portkit.python.outline import Outline, outline_of
from portkit.python.parse import parse
from portkit.python.pyflakes import TOO_DEEP, Problem, find_problems
from portkit.python.ruff import cleared
from portkit.python.sketch import sketch
from portkit.python.texts import Texts

LARGEST_SOURCE = 4 << 20
"""In bytes. A syntax tree takes about a hundred times its source."""

# Long strings are matched first, so that code quoted in them is passed over.
_PLAINLY_DEFINED = re.compile(
    rb'"""(?:[^"]+|"(?!""))*(?:"""|\Z)|\'\'\'(?:[^\']+|\'(?!\'\'))*(?:\'\'\'|\Z)'
    rb"|\n(?:(?:class|def|async def) (\w+)[(:\[]|(\w+)(?:: [^=\n]+)? = )"
)
_SHAPES_OUTLINE = re.compile(rb"import|global").search
_WORD = re.compile(rb"[\w\x80-\xff]+")
_BYTES_WORTH_RUFF = 150_000
_BYTES_SKETCHED_A_SECOND = 25_000_000
_BYTES_ANALYSED_A_SECOND = 2_000_000


class SourceCache:
    """Outlines and name problems by blob. `repo.shared(SourceCache)` gives the one to use."""

    def __init__(self, repo: Repo) -> None:
        self._texts = repo.shared(Texts)
        self._outlines: dict[str, Outline | None] = {}
        self._sketches: dict[str, Outline | None] = {}
        self._cleared: dict[str, bool] = {}
        self._problems: dict[tuple[str, str], list[Problem] | None] = {}
        self._clean: dict[tuple[str, str, str], bool] = {}
        self._plain_names: dict[str, frozenset[bytes]] = {}

    def outline(self, oid: str) -> Outline | None:
        """The blob's outline, or None if it is too large or does not parse outside functions."""
        if oid not in self._outlines:
            self._outlines[oid] = _outline(self._texts.read(oid))
        return self._outlines[oid]

    def sketch(self, oid: str) -> Outline | None:
        """A quicker outline, whose `imports` have no lines and may include guarded ones."""
        if oid not in self._sketches:
            self._sketches[oid] = self._outlines.get(oid) or _sketch(self._texts.read(oid))
        return self._sketches[oid]

    def load_sketches(self, oids: Iterable[str]) -> None:
        """Sketch many blobs at once, which is quicker."""
        wanted = [oid for oid in dict.fromkeys(oids) if oid not in self._sketches]
        sources = self._texts.read_many(wanted)
        seconds = sum(map(len, sources)) / _BYTES_SKETCHED_A_SECOND
        self._sketches.update(zip(wanted, spread(_sketch, sources, seconds), strict=True))

    def cleared(self, oids: Iterable[str]) -> set[str]:
        """Blobs that have no name problem if they compile. Among few, none is picked out."""
        oids = dict.fromkeys(oids)
        unknown = [oid for oid in oids if oid not in self._cleared]
        read = zip(unknown, self._texts.read_many(unknown), strict=True)
        sources = {oid: source for oid, source in read if len(source) <= LARGEST_SOURCE}
        self._cleared.update(dict.fromkeys(unknown, False))
        if sum(map(len, sources.values())) >= _BYTES_WORTH_RUFF:
            self._cleared.update(zip(sources, cleared(list(sources.values())), strict=True))
        return {oid for oid in oids if self._cleared[oid]}

    def problems(self, oid: str, path: str) -> list[Problem] | None:
        """The blob's name problems, or None if it does not parse, or is too large or deep."""
        self.load_problems([(oid, path)])
        return self._problems[oid, _kind_of(path)]

    def load_problems(self, files: Iterable[tuple[str, str]]) -> None:
        """Find the problems of many blobs, each with its path, at once."""
        keys = dict.fromkeys((oid, _kind_of(path)) for oid, path in files)
        wanted = [key for key in keys if key not in self._problems]
        sources = self._texts.read_many([oid for oid, _ in wanted])
        work = [(source, name) for source, (_, name) in zip(sources, wanted, strict=True)]
        seconds = sum(map(len, sources)) / _BYTES_ANALYSED_A_SECOND if work[1:] else 0
        for key, (problems, outline) in zip(wanted, spread(_analyse, work, seconds), strict=True):
            self._problems[key] = problems
            if outline:
                self._outlines.setdefault(key[0], outline)

    def are_clean(self, edits: Sequence[tuple[str, str, str]]) -> Iterator[bool]:
        """For each path, old blob and new: whether the new certainly has no problem of its own.

        A function that has not changed can only break if the module loses a name that it uses,
        so the others need not be looked at.
        """
        unknown = [edit for edit in edits if edit not in self._clean]
        sources = iter(self._texts.read_many([oid for _, *oids in unknown for oid in oids]))
        for edit in edits:
            if edit not in self._clean:
                with collector_paused():
                    self._clean[edit] = self._is_clean(*edit, next(sources), next(sources))
            yield self._clean[edit]

    def plainly_binds(self, oid: str, name: str) -> bool:
        """Whether what is known already, or else `plainly_defines`, shows that it has `name`."""
        known = self._sketches.get(oid)
        return name in known.names if known else self.plainly_defines(oid, name)

    def plainly_defines(self, oid: str, name: str) -> bool:
        """Whether an unindented `def`, `class` or assignment binds `name`.

        False proves nothing. This settles most imports at a fraction of a parse's cost.
        """
        return name.encode() in self.plain_names(oid)

    def plain_names(self, oid: str) -> frozenset[bytes]:
        """The names that the blob `plainly_defines`."""
        if oid not in self._plain_names:
            source = b"\n" + self._texts.read(oid)
            found = [] if b"\ndel " in source else _PLAINLY_DEFINED.findall(source)
            self._plain_names[oid] = frozenset(defined or assigned for defined, assigned in found)
        return self._plain_names[oid]

    def _is_clean(self, path: str, old_oid: str, oid: str, old_text: bytes, text: bytes) -> bool:
        if max(len(old_text), len(text)) > LARGEST_SOURCE:
            return False
        old, new = self.sketch(old_oid), self.sketch(oid)
        if old is None or new is None or old.stars or old.makes_names:
            return False
        same = set(Functions(old_text).texts)
        lost = {name.encode() for name in old.names - new.names}

        def matters(function: bytes) -> bool:
            if function not in same or b"global" in function:
                return True
            return bool(lost) and not lost.isdisjoint(_WORD.findall(function))

        edited = Functions(text).abridge(matters)
        return bool(edited and not find_problems(edited.tree, edited.text, path))


def _kind_of(path: str) -> str:
    """A file name that pyflakes treats as it would `path`."""
    return "__init__.py" if path.rpartition("/")[2] == "__init__.py" else "module.py"


def _analyse(file: tuple[bytes, str]) -> tuple[list[Problem] | None, Outline | None]:
    source, name = file
    with collector_paused():
        tree = parse(source) if len(source) <= LARGEST_SOURCE else None
        if tree is None:
            return None, None
        found = find_problems(tree, source, name)
        return None if TOO_DEEP in found else found, outline_of(tree, source)


def _sketch(source: bytes) -> Outline | None:
    with collector_paused():
        return (sketch(source) or _outline(source)) if len(source) <= LARGEST_SOURCE else None


def _outline(source: bytes) -> Outline | None:
    if len(source) > LARGEST_SOURCE:
        return None
    with collector_paused():
        abridged = Functions(source).abridge(_SHAPES_OUTLINE)
        tree = abridged.tree if abridged else parse(source)
        outline = outline_of(tree, source) if tree else None
    if outline and abridged:
        outline.names.update(abridged.absent)
    return outline


@contextmanager
def collector_paused(*, lasting: bool = False) -> Iterator[None]:
    """Turn off the cycle collector, which would keep walking a syntax tree's new objects.

    If the trees are `lasting`, they count as old afterwards, and are not walked then either.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if lasting:
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
