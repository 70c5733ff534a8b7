"""Finding a run of lines in a file without reading the whole file each time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import islice

_WINDOWS = (1, 2, 4, 6, 12, 32)
_FEW = 8


class LineIndex:
    """A file's lines, indexed singly, and in longer windows if single lines are too common."""

    def __init__(self, lines: Sequence[Hashable]) -> None:
        self._lines = tuple(lines)
        self._tables: dict[int, dict[tuple[Hashable, ...], list[int]]] = {}

    def find(self, run: Sequence[Hashable], most: int | None = None) -> list[int]:
        """Every index at which the run starts, or the first `most`. Do not change the list."""
        starts: list[int] = []
        offset = 0
        for size in (size for size in _WINDOWS if size <= len(run)):
            table = self._table(size)
            found = [table.get(window, []) for window in _windows(run, size)]
            if size == len(run):
                return found[0][:most] if most else found[0]
            offset, starts = min(enumerate(found), key=lambda pair: len(pair[1]))
            if len(starts) <= _FEW:
                break
        wanted = tuple(run)
        shifted = (start - offset for start in starts if start >= offset)
        fits = (start for start in shifted if self._lines[start : start + len(run)] == wanted)
        return list(islice(fits, most))

    def count(self, line: Hashable) -> int:
        return len(self._table(1).get((line,), ()))

    def _table(self, size: int) -> dict[tuple[Hashable, ...], list[int]]:
        if size not in self._tables:
            table = self._tables[size] = {}
            for start, window in enumerate(_windows(self._lines, size)):
                table.setdefault(window, []).append(start)
        return self._tables[size]


def _windows(lines: Sequence[Hashable], size: int) -> zip[tuple[Hashable, ...]]:
    return zip(*(lines[offset:] for offset in range(size)), strict=False)
