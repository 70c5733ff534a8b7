"""What a resolver is told about the file that a conflict hunk is in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.three_way import ConflictHunk, Lines
from portkit_runtime._format.line_index import LineIndex


@dataclass
class Site:
    """The file that a hunk is in."""

    path: str
    sides: ConflictHunk
    """Its three whole versions."""
    target: TargetHistory

    @property
    def is_prose(self) -> bool:
        return self.path.endswith((".md", ".rst"))

    @property
    def is_python(self) -> bool:
        return self.path.endswith((".py", ".pyi"))

    def place_of(self, hunk: ConflictHunk) -> tuple[Lines, int, int] | None:
        """Return the base's or the target's lines, and where the hunk starts and ends in them.

        None if neither has the hunk's text exactly once.
        """
        for part, whole, index in zip(hunk.lines(), self.lines, self._indexes, strict=False):
            starts = index.find(part)
            if starts and starts[-1] < starts[0] + len(part):
                return whole, starts[0], starts[0] + len(part)
        return None

    @cached_property
    def lines(self) -> tuple[Lines, Lines, Lines]:
        """The lines of `sides`. Do not change them."""
        return self.sides.lines()

    @cached_property
    def target_lines(self) -> set[str]:
        """The target's lines, stripped."""
        return set(map(str.strip, self.lines[1]))

    @cached_property
    def _indexes(self) -> list[LineIndex]:
        return [LineIndex(lines) for lines in self.lines[:2]]
