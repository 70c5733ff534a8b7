"""Git's own diffs: changed lines, renamed files and patches."""

from __future__ import annotations

import re
from collections.abc import Sequence
from io import BytesIO

from portkit.diff.align import Difference
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry
from portkit.text import to_text

_PLAIN_DIFF = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")


def diff_blobs(
    repo: Repo, pairs: Sequence[tuple[str, str]], algorithm: str = "histogram"
) -> list[list[Difference]]:
    """Return the hunks between each old and new blob. A merge uses `histogram`."""
    if not pairs:
        return []
    from unidiff.patch import PatchSet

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
    output = repo.out("diff-tree", *_PLAIN_DIFF, *style, old, new, needs=(old, new))
    found: list[list[Difference]] = [[] for _ in pairs]
    # Git ends lines at line feeds only, and the files may be in any encoding.
    for file in PatchSet(map(to_text, BytesIO(output)), metadata_only=True):
        found[int(file.path)] = [
            Difference(
                *_bounds(hunk.source_start, hunk.source_length),
                *_bounds(hunk.target_start, hunk.target_length),
            )
            for hunk in file
        ]
    return found


def _bounds(first: int, length: int) -> tuple[int, int]:
    """Turn a hunk header's range into a slice's. An empty range names the line before it."""
    start = first - 1 if length else first
    return start, start + length


def renames(repo: Repo, old: str, new: str) -> list[tuple[str, str]]:
    """Return the old and new paths that a merge would pair between two trees."""
    options = ("-r", "-z", "-M", "-l0", "--name-status", "--diff-filter=R")
    # Without a blob that it needs, git pairs nothing, here or in a merge.
    fields = repo.text("diff-tree", *options, old, new, ok=None, needs=(old, new)).split("\0")
    return list(zip(fields[1::3], fields[2::3], strict=True))


def renamed_from(repo: Repo, old_tree: str, new_tree: str) -> dict[str, str]:
    """Map each renamed file's new path to its old one."""
    return {new: old for old, new in renames(repo, old_tree, new_tree)}


def tree_patches(repo: Repo, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return the patch between each pair of trees, for people to read."""
    if not pairs:
        return {}
    asked = "".join(f"{old} {new}\n" for old, new in dict.fromkeys(pairs))
    options = ["--stdin", "-r", "-p", "-M", "--histogram", "--no-ext-diff", "--no-textconv"]
    output = repo.text("-c", "core.quotePath=false", "diff-tree", *options, input=asked.encode())
    # Git repeats each pair before its patch, in which every line of content has a prefix.
    _, *parts = re.split(r"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64})$\n?", output)
    found = dict(zip(zip(parts[::3], parts[1::3], strict=True), parts[2::3], strict=True))
    return {pair: found.get(pair, "") for pair in pairs}
