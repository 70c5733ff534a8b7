"""Telling code that the target never had from code that it deleted, rewrote or moved."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from os.path import splitext

from portkit.conflicts.file import text_of
from portkit.diff.three_way import Lines, decode_lines
from portkit.git.graph import merge_bases
from portkit.git.log import past_lines
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, read_file
from portkit.model import Change, Edit, Entry


def distinctive_lines(lines: Iterable[str]) -> set[str]:
    """Return the stripped lines that are unlikely to be written twice by chance."""
    return {
        line
        for line in _stripped(lines)
        if len(line) >= 8 and not line.startswith(("#", "import ", "from "))
    }


def _stripped(lines: Iterable[str]) -> set[str]:
    return {line.strip() for line in lines} - {""}


class TargetHistory:
    """Answers what the tree that a change is merged into holds, and what its history held."""

    def __init__(
        self, repo: Repo, change: Change, tree: str, commit: str, base: str | None = None
    ) -> None:
        self._repo, self._change, self._tree, self._commit = repo, change, tree, commit
        self._start = change.parent or base
        self._gains: dict[str, set[str]] = {}
        self._pasts: dict[tuple[str, str], set[str] | None] = {}

    def never_had(self, path: str, lines: Iterable[str]) -> bool:
        """Whether the target lacks `lines` by being behind, not by deleting or rewriting them."""
        wanted, past = _stripped(lines), self._own_past(path)
        # A few lines of any block also occur elsewhere.
        return past is not None and 4 * len(wanted & past) < len(wanted)

    def never_had_file(self, path: str) -> bool:
        """Whether `path` had no content anywhere in the target's history."""
        return self._own_past(path) == set()

    def is_behind(self, path: str, old: Lines, new: Lines) -> bool:
        """Whether the target's lines `old` are an earlier version of the change's lines `new`."""
        if not self._change.parent or not self.never_had(path, _stripped(new) - _stripped(old)):
            return False
        past = self._past(self._change.parent, path)
        return past is not None and _stripped(old) <= past

    def gained_elsewhere(self, lines: Iterable[str], source: str) -> bool:
        """Whether another file of the same type as `source` has gained half of `lines`."""
        wanted = distinctive_lines(lines)
        return bool(wanted) and any(
            2 * len(wanted & self._gained(edit)) >= len(wanted)
            for edit in self._edits
            if edit.new and edit.path != source and splitext(edit.path)[1] == splitext(source)[1]
        )

    @cached_property
    def _edits(self) -> list[Edit]:
        return diff_trees(self._repo, self._change.base, self._tree)

    @cached_property
    def _merge_bases(self) -> list[str]:
        """The merge bases of the change's branch and the target."""
        parent = self._change.parent
        return merge_bases(self._repo, parent, self._commit) if parent else []

    def _own_past(self, path: str) -> set[str] | None:
        """Return the lines that the target's `path` ever had; None without a shared history."""
        past = self._past(self._commit, path) if self._merge_bases else None
        if past is None:
            return None
        # The target may have come by these through a merge, off its first parents.
        trees = (self._repo.objects.tree_of(fork) for fork in self._merge_bases)
        files = (read_file(self._repo, tree, path) or b"" for tree in trees)
        return past.union(*(_stripped(decode_lines(file)) for file in files))

    def _past(self, commit: str, path: str) -> set[str] | None:
        if (commit, path) not in self._pasts:
            lines = past_lines(self._repo, commit, path)
            self._pasts[commit, path] = None if lines is None else _stripped(lines)
        return self._pasts[commit, path]

    def _gained(self, edit: Edit) -> set[str]:
        if edit.path not in self._gains:
            self._gains[edit.path] = self._lines(edit.new) - self._lines(edit.old)
        return self._gains[edit.path]

    def _lines(self, entry: Entry | None) -> set[str]:
        return distinctive_lines(decode_lines(text_of(self._repo, entry) or b""))
