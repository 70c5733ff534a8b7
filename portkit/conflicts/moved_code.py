"""Finding where upstream put code that has left its place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from os.path import splitext
from typing import NamedTuple

from portkit.conflicts.file import text_of
from portkit.diff.three_way import decode_lines
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, read_file
from portkit.model import Edit, Entry

_BEYOND_CHANCE = 12
"""So many shared lines are the same code, even if one commit copied it and another cut it."""


class Destination(NamedTuple):
    """Where some code is now. `line` counts from 1."""

    path: str
    line: int


def distinctive_lines(lines: Iterable[str]) -> set[str]:
    """Return the stripped lines that are unlikely to be written twice by chance."""
    return {
        line
        for line in map(str.strip, lines)
        if len(line) >= 8 and not line.startswith(("#", "import ", "from "))
    }


def lines_around(repo: Repo, commit: str, path: str) -> tuple[set[str], set[str]]:
    """Return the stripped lines that `path` had before `commit`, and those after it."""

    def lines(at: str) -> set[str]:
        content = read_file(repo, repo.objects.tree_of(at), path)
        return set(map(str.strip, decode_lines(content or b"")))

    parents = repo.objects.commit(commit).parents
    return lines(parents[0]) if parents else set(), lines(commit)


def densest_line(lines: Sequence[str], wanted: set[str]) -> int:
    """Return the line, from 1, that starts the stretch of `lines` with the most of `wanted`."""
    found = [(n, text) for n, line in enumerate(lines, 1) if (text := line.strip()) in wanted]
    reach = min(2 * len(wanted), 40)

    def score(index: int) -> int:
        last = found[index][0] + reach
        return len({text for number, text in found[index : index + reach] if number <= last})

    return found[max(range(len(found)), key=score)][0] if found else 1


class MovedCode:
    """Searches the lines that files gained between two trees."""

    def __init__(self, repo: Repo, old_tree: str | None, new_tree: str) -> None:
        self._repo, self._trees = repo, (old_tree, new_tree)
        self._gains: dict[str, set[str]] = {}

    def find(
        self, path: str, lines: Iterable[str], least: int = 1, removers: Sequence[str] = ()
    ) -> Destination | None:
        """Return the other file of `path`'s type that gained the most of `lines`.

        It must have gained half of the distinctive ones, and no fewer than `least`. `removers`
        are the commits that took them from `path`, if known. A few lines may be a lookalike, so
        they count only if one of those commits brought them.
        """
        wanted = distinctive_lines(lines)
        if len(wanted) < least:
            return None
        best, most = None, max(least, (len(wanted) + 1) // 2) - 1
        for edit in self._edits:
            alike = edit.new and edit.path != path and splitext(edit.path)[1] == splitext(path)[1]
            if alike and (count := len(wanted & self._gained(edit))) > most:
                best, most = edit, count
        if best is None:
            return None
        if removers and most < _BEYOND_CHANCE:
            versions = (lines_around(self._repo, commit, best.path) for commit in removers)
            if 2 * max(len(wanted & new - old) for old, new in versions) < most:
                return None
        return Destination(best.path, densest_line(self._lines(best.new), wanted))

    @cached_property
    def _edits(self) -> list[Edit]:
        return diff_trees(self._repo, *self._trees)

    def _gained(self, edit: Edit) -> set[str]:
        if edit.path not in self._gains:
            old, new = (distinctive_lines(self._lines(entry)) for entry in (edit.old, edit.new))
            self._gains[edit.path] = new - old
        return self._gains[edit.path]

    def _lines(self, entry: Entry | None) -> list[str]:
        return decode_lines(text_of(self._repo, entry) or b"")
