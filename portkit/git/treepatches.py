"""Patches between pairs of trees, for people to read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from portkit.git.repo import Repo


def tree_patches(repo: Repo, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Each pair's patch, from one git process."""
    if not pairs:
        return {}
    asked = "".join(f"{old} {new}\n" for old, new in dict.fromkeys(pairs))
    options = ["--stdin", "-r", "-p", "-M", "--histogram", "--no-ext-diff", "--no-textconv"]
    output = repo.text("-c", "core.quotePath=false", "diff-tree", *options, input=asked.encode())
    # Git repeats each pair before its patch, in which every line of content has a prefix.
    _, *parts = re.split(r"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64})$\n?", output)
    found = dict(zip(zip(parts[::3], parts[1::3], strict=True), parts[2::3], strict=True))
    return {pair: found.get(pair, "") for pair in pairs}
