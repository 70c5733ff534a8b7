"""One section of a unified diff, and its parts."""

from __future__ import annotations

from typing import NamedTuple

from portkit_runtime._format.headings import indent_of

_PLUS, _MINUS, _SPACE = b"+- "


class Hunk(NamedTuple):
    """One `@@` section of a unified diff."""

    old_start: int
    new_start: int
    lines: tuple[bytes, ...]
    """Each with its space, `-` or `+`, and with its line end if the file has one there."""
    heading: bytes = b""

    @property
    def old(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != _PLUS]

    @property
    def new(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != _MINUS]

    @property
    def added(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] == _PLUS]

    @property
    def removed(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] == _MINUS]

    @property
    def context(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] == _SPACE]

    @property
    def start(self) -> int:
        """The index that its stated line stands for."""
        return self.old_start - any(line[0] != _PLUS for line in self.lines)

    @property
    def lead(self) -> int:
        """How many lines of context come before the first change."""
        return next((n for n, line in enumerate(self.lines) if line[0] != _SPACE), 0)

    @property
    def indent(self) -> int:
        """The indentation of the first changed line that is not blank."""
        changed = (line[1:] for line in self.lines if line[0] != _SPACE)
        return next((indent_of(line) for line in changed if line.strip()), 0)

    def reversed(self) -> Hunk:
        signs = {b"+": b"-", b"-": b"+", b" ": b" "}
        lines = tuple(signs[line[:1]] + line[1:] for line in self.lines)
        return Hunk(self.new_start, self.old_start, lines, self.heading)
