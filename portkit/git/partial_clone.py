"""Partial clones, in which git fetches each absent file when it is first read."""

from __future__ import annotations

from collections.abc import Iterable

from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry


def prefetch(repo: Repo, entries: Iterable[Entry | None]) -> None:
    """Fetch these files in one request. In a whole clone, `entries` is not even read."""
    if not any(key.endswith((".promisor", ".partialclone")) for key in repo.config):
        return
    files = {entry for entry in entries if entry and entry.is_file}
    tree = edit_tree(repo, None, {str(number): entry for number, entry in enumerate(files)})
    # A diff asks for all that it lacks at once. A failure shows later, if the file is needed.
    repo.run("diff-tree", "--shortstat", "--no-renames", repo.empty_tree, tree, ok=None)
