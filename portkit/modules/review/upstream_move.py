"""What upstream did, between two bases, at the place of a run."""

from __future__ import annotations

from functools import cached_property

from portkit.git.diff import renames
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.modules.review.runs import Lines, Run
from portkit.replay.patching import content_of
from portkit_runtime._format.line_index import LineIndex
from portkit_runtime._format.lines import split_lines

_EDGE = b"\0\n"
"""Stands for the start and the end of a file, as a line."""
_FILE_TAKEN = {("new file", True, False), ("deleted", False, True)}
"""A run's fact, and whether the old base and the new one lack the file."""


class UpstreamMove:
    """Two upstream commits, compared by their files' text."""

    def __init__(self, repo: Repo, old: str, new: str) -> None:
        self._repo = repo
        self._old, self._new = repo.objects.tree_of(old), repo.objects.tree_of(new)
        self._texts: dict[tuple[str, str], bytes | None] = {}
        self._indexes: dict[str, list[LineIndex]] = {}

    @cached_property
    def _renames(self) -> dict[str, str]:
        return dict(renames(self._repo, self._old, self._new))

    def _text(self, tree: str, path: str) -> bytes | None:
        if (tree, path) not in self._texts:
            self._texts[tree, path] = content_of(self._repo, entry_at(self._repo, tree, path))
        return self._texts[tree, path]

    def new_path(self, path: str) -> str:
        """The path that a file has on the new base."""
        gone = entry_at(self._repo, self._old, path) and not entry_at(self._repo, self._new, path)
        return self._renames.get(path, path) if gone else path

    def _versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        return self._text(self._old, path), self._text(self._new, self.new_path(path))

    def _gained(self, path: str, lines: Lines) -> int:
        """How many more times the new base's file has these lines in a row."""
        if not lines or not self.changed(path):
            return 0
        if path not in self._indexes:
            sides = (split_lines(text or b"") for text in self._versions(path))
            self._indexes[path] = [LineIndex([_EDGE, *side, _EDGE]) for side in sides]
        old, new = (len(index.find(lines)) for index in self._indexes[path])
        return new - old

    def changed(self, path: str) -> bool:
        old, new = self._versions(path)
        return old != new

    def took(self, run: Run) -> bool:
        """Whether the new base has the run's result, where the old base did not."""
        old, new = self._versions(run.path)
        if run.fact:
            return (run.fact, old is None, new is None) in _FILE_TAKEN
        if run.removed and self._gained(run.path, run.removed) >= 0 and not _within(run):
            return False
        above, below = _neighbours(run)
        if not run.added:
            return new is None or self._gained(run.path, above + below) > 0 or not above + below
        places = [above + run.added] * bool(above) + [run.added + below] * bool(below)
        return any(self._gained(run.path, lines) > 0 for lines in places or [run.added])

    def touched(self, run: Run) -> bool:
        """Whether upstream changed the lines that a run replaces, or those beside them."""
        old, new = self._versions(run.path)
        if (old is None) != (new is None) or run.fact:
            return old != new
        above, below = (lines or (_EDGE,) for lines in _neighbours(run))
        places = (above + run.removed + below, above + run.removed, run.removed + below)
        return any(self._gained(run.path, lines) for lines in places if b"".join(lines).strip())


def _within(run: Run) -> bool:
    """Whether the removed lines are also among the added ones, so that they never go."""
    return b"".join(run.removed) in b"".join(run.added)


def _neighbours(run: Run) -> tuple[Lines, Lines]:
    """The lines above and below a run, each as far as the first that is not blank."""

    def near(lines: Lines) -> Lines:
        return lines[: next((n for n, line in enumerate(lines, 1) if line.strip()), len(lines))]

    return near(run.above[::-1])[::-1], near(run.below)
