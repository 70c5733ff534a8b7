"""Which lines changed, and in which commits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry

_PLAIN_DIFF = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_FILE_OR_HUNK = re.compile(
    rb"^(?:diff --git a/(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE
)


class ChangedRange(NamedTuple):
    """Lines `start:end` of the old file became `new_start:new_end`, counting from 0."""

    start: int
    end: int
    new_start: int
    new_end: int


def diff_blobs(
    repo: Repo, pairs: Sequence[tuple[str, str]], algorithm: str = "histogram"
) -> list[list[ChangedRange]]:
    """The hunks between each old and new blob, in one process. A merge uses `histogram`."""
    if not pairs:
        return []
    # Numbers for names need no unquoting and match no attribute.
    old, new = (
        edit_tree(repo, None, {str(n): Entry("100644", pair[side]) for n, pair in enumerate(pairs)})
        for side in (0, 1)
    )
    style = (
        "--text",
        f"--diff-algorithm={algorithm}",
        "--indent-heuristic",
        "--inter-hunk-context=0",
    )
    found: list[list[ChangedRange]] = [[] for _ in pairs]
    hunks: list[ChangedRange] = []
    for match in _FILE_OR_HUNK.finditer(repo.out("diff-tree", *_PLAIN_DIFF, *style, old, new)):
        if match[1]:
            hunks = found[int(match[1])]
        else:
            hunks.append(ChangedRange(*_span(match[2], match[3]), *_span(match[4], match[5])))
    return found


def _span(first: bytes, length: bytes | None) -> tuple[int, int]:
    lines = 1 if length is None else int(length)
    start = int(first) - 1 if lines else int(first)
    return start, start + lines


def commits_touching(
    repo: Repo, tip: str, stops: Iterable[str], paths: Iterable[str], most: int
) -> list[str]:
    """Commits with one parent that changed any of `paths`, newest first."""
    revisions = (tip, *(f"^{stop}" for stop in stops))
    options = ("--min-parents=1", "--max-parents=1", f"--max-count={most}")
    return repo.text("rev-list", *options, *revisions, "--", *paths).split()


def commits_touching_lines(
    repo: Repo, tip: str, stop: str, path: str, spans: Iterable[tuple[int, int]]
) -> list[str]:
    """Commits after `stop` that changed these lines of `tip`'s file, newest first."""
    ranges = [f"-L{start + 1},{end}:{path}" for start, end in spans]
    plain = ("--no-show-signature", "--no-color", "--no-patch", "--format=%H")
    command = ("-c", "log.follow=false", "log", *plain, *ranges, tip, f"^{stop}")
    listed = repo.text(*command, ok=None)
    return re.findall(r"^[0-9a-f]{40,64}$", listed, re.MULTILINE)


def renames(repo: Repo, old: str, new: str) -> list[tuple[str, str]]:
    """The old and new paths that a merge would pair between two trees."""
    options = ("-r", "-z", "-M", "-l0", "--name-status", "--diff-filter=R")
    # Without a blob that it needs, git pairs nothing, here or in a merge.
    fields = repo.text("diff-tree", *options, old, new, ok=None).split("\0")
    return list(zip(fields[1::3], fields[2::3], strict=True))
