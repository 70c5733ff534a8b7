"""Telling code that the target never had from code that it deleted, rewrote or moved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from portkit.conflicts.file import text_of
from portkit.conflicts.moved_code import MovedCode, distinctive_lines
from portkit.diff.align import Difference, differences
from portkit.diff.three_way import Lines, decode_lines
from portkit.git.graph import merge_bases
from portkit.git.log import commits_touching, past_entries, past_lines
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup, read_file
from portkit.model import Change, Entry

LEAST_SHARED = 0.6
"""How much of an upstream edit a fork must have, for its own lines to count as built on it."""
_FEWEST_HELD = 3
_MOST_VERSIONS = _MOST_FILES = 200


class Version(NamedTuple):
    """Some lines as the target once had them, and the commit that made them so."""

    commit: str
    lines: Lines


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
        self._change_tree = change.tree or repo.empty_tree
        self.moved = MovedCode(repo, change.base, tree)
        self.moved_by_change = MovedCode(repo, change.base, self._change_tree)
        self._past_entries = cache(partial(past_entries, repo, commit))
        self._versions: dict[str, list[Version]] = {}
        self._edits: list[tuple[Lines, list[list[Difference]]]] = []
        self._carried: dict[str, bool] = {}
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
        """Whether the target had `path` once, and has it no more."""
        if self._entry(self._commit, path):
            return False
        had = any(self._entry(commit, path) for commit in self._shared_commits)
        return had or bool(self.last_commits(path))

    def last_commits(self, path: str) -> list[str]:
        """Return the commit that last changed or deleted `path`, if there is one."""
        return commits_touching(self._repo, self._commit, (), [path], 1)

    def _versions_of(self, path: str) -> list[Version]:
        """Return the target's versions of `path` from where the change left it, oldest first.

        There are none in a backport, which starts from a version that the target never reached.
        """
        if path not in self._versions:
            stops, start = self._shared_commits, self._start
            forward = start and any(self._entry(c, path) == self._entry(start, path) for c in stops)
            renamed = not lookup(self._repo, self._change_tree, path)
            entries = self._past_entries(tuple(stops), path, follow=renamed) if forward else []
            found = [Version(commit, self._lines(e)) for commit, e in entries[:_MOST_VERSIONS]]
            self._versions, self._edits = {path: found}, []
        return self._versions[path]

    def edits_to_versions(
        self, path: str, lines: Lines
    ) -> Iterator[tuple[Version, list[Difference]]]:
        """Yield each of the target's versions of `path` with how it differs from `lines`."""
        versions = self._versions_of(path)
        # Every hunk of a file asks with the same list, which hashing would read again.
        edits = next((edits for asked, edits in self._edits if asked is lines), None)
        if edits is None:
            edits = [differences(lines, version.lines) for version in versions]
            self._edits.append((lines, edits))
        return zip(versions, edits, strict=True)

    def is_carried(self, commit: str) -> bool:
        """Whether the change's tree has most of the lines that the target's `commit` wrote."""
        if commit not in self._carried:
            objects = self._repo.objects
            before = objects.tree_of(objects.commit(commit).parents[0])
            written = held = 0
            for path, old, new in diff_trees(self._repo, before, objects.tree_of(commit))[
                :_MOST_FILES
            ]:
                lines = distinctive_lines(self._lines(new)) - distinctive_lines(self._lines(old))
                entry = lookup(self._repo, self._change_tree, path)
                written += len(lines)
                held += len(lines & distinctive_lines(self._lines(entry)))
            self._carried[commit] = held >= max(_FEWEST_HELD, LEAST_SHARED * written)
        return self._carried[commit]

    def _lines(self, entry: Entry | None) -> Lines:
        return decode_lines(text_of(self._repo, entry) or b"")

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
