"""Telling code that the target lacks from code that it keeps somewhere else."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from os.path import splitext

from portkit.git.process import to_text
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Edit, Entry
from portkit.port.conflicted import text_of


def telling(lines: Iterable[str]) -> set[str]:
    """The lines that are unlikely to be written twice by chance, without their indentation."""
    stripped = (line.strip() for line in lines)
    return {
        line
        for line in stripped
        if len(line) >= 8 and not line.startswith(("#", "import ", "from "))
    }


class Moves:
    """What the target's files have gained since the change's base."""

    def __init__(self, repo: Repo, base: str | None, onto: str) -> None:
        self._repo, self._base, self._onto = repo, base, onto
        self._gains: dict[str, set[str]] = {}

    def holds(self, lines: Iterable[str], source: str) -> bool:
        """Whether another file of the same type as `source` has gained half of `lines`."""
        wanted = telling(lines)
        return bool(wanted) and any(
            2 * len(wanted & self._gained(edit)) >= len(wanted)
            for edit in self._edits
            if edit.new and edit.path != source and splitext(edit.path)[1] == splitext(source)[1]
        )

    @cached_property
    def _edits(self) -> list[Edit]:
        return diff_trees(self._repo, self._base, self._onto)

    def _gained(self, edit: Edit) -> set[str]:
        if edit.path not in self._gains:
            self._gains[edit.path] = self._lines(edit.new) - self._lines(edit.old)
        return self._gains[edit.path]

    def _lines(self, entry: Entry | None) -> set[str]:
        return telling(to_text(text_of(self._repo, entry) or b"").split("\n"))
