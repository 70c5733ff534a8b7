"""What a resolver is told about the file that a conflict hunk is in."""

from __future__ import annotations

from typing import NamedTuple

from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.three_way import ConflictHunk


class Site(NamedTuple):
    """The file that a hunk is in."""

    path: str
    sides: ConflictHunk
    """Its three whole versions."""
    target: TargetHistory

    @property
    def is_python(self) -> bool:
        return self.path.endswith((".py", ".pyi"))
