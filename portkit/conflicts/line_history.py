"""Which commits changed some lines of a file, for a file about which that is asked often."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from portkit.conflicts.open_hunks import file_lines
from portkit.diff.align import counterpart, differences, edits_meeting
from portkit.git.log import past_entries
from portkit.git.repo import Repo

_MOST_VERSIONS = 50


class LineHistory:
    """A file's latest changes along the first parents of `tip`, after `stop`.

    Each is compared once, where `git log -L` compares them all again for every question.
    """

    def __init__(self, repo: Repo, tip: str, stop: str, path: str) -> None:
        entries = past_entries(repo, tip, [stop], path, follow=False)[::-1][: _MOST_VERSIONS + 1]
        versions = ((commit, file_lines(repo, entry)) for commit, entry in entries)
        self._steps = [
            (commit, differences(lines, before))
            for (commit, lines), (_, before) in pairwise(versions)
        ]

    def commits_touching(self, ranges: Sequence[tuple[int, int]]) -> list[str]:
        """Return the commits that changed these lines of `tip`'s file, newest first."""
        found = []
        for commit, edits in self._steps:
            if any(
                edit.start < end and start < edit.end
                for start, end in ranges
                for edit in edits_meeting(edits, start, end)
            ):
                found.append(commit)
            ranges = [counterpart(edits, start, end) for start, end in ranges]
        return found
