"""Which lines differ between texts, as `git diff` aligns them, and who wrote each."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from portkit.git.repo import Repo

_HEADER = re.compile(
    rb"^(?:diff --git \S*?(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.M
)
_BLAMED = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.M)
_PLAIN_DIFF = (
    *("-c", "core.autocrlf=false", "-c", f"core.attributesFile={os.devnull}"),
    *("diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames"),
    *("--text", "-U0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic"),
    f"-O{os.devnull}",
)


class LineChange(NamedTuple):
    """The lines `old` became the lines `new`, both counted from 0."""

    old: range
    new: range


def line_changes(repo: Repo, pairs: Sequence[tuple[bytes, bytes]]) -> list[list[LineChange]]:
    """Git's diff of each pair of texts, from one process and without storing them."""
    changes: list[list[LineChange]] = [[] for _ in pairs]
    if all(old == new for old, new in pairs):
        return changes
    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        for side, name in enumerate("ab"):
            os.mkdir(os.path.join(folder, name))
            for number, pair in enumerate(pairs):
                with open(os.path.join(folder, name, str(number)), "wb") as file:
                    file.write(pair[side])
        output = repo.out(*_PLAIN_DIFF, "a", "b", cwd=folder, ok=(0, 1))
    current: list[LineChange] = []
    for file_number, *numbers in _HEADER.findall(output):
        if file_number:
            current = changes[int(file_number)]
        else:
            current.append(LineChange(_lines(*numbers[:2]), _lines(*numbers[2:])))
    return changes


def _lines(first: bytes, count: bytes) -> range:
    # An empty range names the line before it.
    start = int(first) - (count != b"0")
    return range(start, start + int(count or 1))


def blame(repo: Repo, base: str, head: str, path: str) -> dict[int, str]:
    """The commit that wrote each line, counting from 1. Empty if git lacks a version it needs."""
    options = ("--incremental", "--no-textconv", "--no-progress", "--no-ignore-revs-file")
    output = repo.out("blame", *options, head, f"^{base}", "--", path, ok=None)
    return {
        line: oid.decode()
        for oid, first, count in _BLAMED.findall(output)
        for line in range(int(first), int(first) + int(count))
    }
