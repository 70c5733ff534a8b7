"""Telling code that the target never had from code that it deleted, rewrote or moved."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from portkit.conflicts.file import text_of
from portkit.conflicts.moved_code import MovedCode
from portkit.diff.three_way import Lines, decode_lines
from portkit.git.graph import merge_bases
from portkit.git.log import past_entries, past_lines
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.git.trees import lookup, read_file
from portkit.model import Change, Entry

_MOST_VERSIONS = 200


def _stripped(lines: Iterable[str]) -> set[str]:
    return {line.strip() for line in lines} - {""}


class TargetHistory:
    """Answers what the tree that a change is merged into holds, and what its history held."""

    def __init__(
        self, repo: Repo, change: Change, tree: str, commit: str, base: str | None = None
    ) -> None:
        self._repo, self._change, self._commit = repo, change, commit
        # A module may name a base that is not in this clone.
        self._start = (base and find_commit(repo, base)) or change.parent
        self.moved = MovedCode(repo, change.base, tree)
        self.moved_by_change = MovedCode(repo, change.base, change.tree or repo.empty_tree)
        self._versions: dict[str, list[Lines]] = {}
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

    def deleted(self, path: str) -> bool:
        """Whether the target had `path` when the change's branch left it, and has it no more."""
        had = any(self._entry(commit, path) for commit in self._shared_commits)
        return had and not self._entry(self._commit, path)

    def versions(self, path: str) -> list[Lines]:
        """Return the target's versions of `path` from where the change left it, oldest first.

        There are none in a backport, which starts from a version that the target never reached.
        """
        if path not in self._versions:
            stops, start = self._shared_commits, self._start
            forward = start and any(self._entry(c, path) == self._entry(start, path) for c in stops)
            entries = past_entries(self._repo, self._commit, stops, path) if forward else []
            texts = (text_of(self._repo, entry) for entry in entries[:_MOST_VERSIONS])
            self._versions = {path: [decode_lines(text or b"") for text in texts]}
        return self._versions[path]

    def _entry(self, commit: str, path: str) -> Entry | None:
        return lookup(self._repo, self._repo.objects.tree_of(commit), path)

    @cached_property
    def _shared_commits(self) -> list[str]:
        """The latest commits of the target's that the series was made on top of."""
        return merge_bases(self._repo, self._start, self._commit) if self._start else []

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
