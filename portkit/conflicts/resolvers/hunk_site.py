"""What a resolver is told about the file that a conflict hunk is in."""

from __future__ import annotations

from typing import NamedTuple

from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.three_way import ConflictHunk, Lines
from portkit_runtime._format.lines import split_lines


class Site(NamedTuple):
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
        for part, whole in ((hunk.base, self.sides.base), (hunk.ours, self.sides.ours)):
            before, found, after = f"\n{whole}".partition(f"\n{part}")
            if part and found and found not in f"\n{after}":
                start = before.count("\n")
                return split_lines(whole), start, start + len(split_lines(part))
        return None
