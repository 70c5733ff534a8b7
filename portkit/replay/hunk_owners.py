"""Finding which changes wrote the vendor's side of a conflict hunk."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk
from portkit.git.repo import Repo
from portkit.model import Change, ConflictFile, Record
from portkit.replay.loop import change_edits
from portkit.replay.patching import content_of
from portkit.replay.recipes import recipe_diffs
from portkit.text import to_bytes
from portkit_runtime._format.lines import split_lines


def hunk_owners(
    repo: Repo,
    records: Sequence[Record],
    indexes: Sequence[int],
    file: ConflictFile,
    hunk: ConflictHunk,
) -> list[int]:
    """Return those of `indexes` whose records make the hunk's edits; all, if none is known to."""
    if len(indexes) < 2:
        return list(indexes)
    wanted = _signed_lines(to_bytes(hunk.base), to_bytes(hunk.theirs))
    known = repo.shared(_new_cache)
    authors: dict[bytes, list[int]] = {}
    for index in indexes:
        if change := records[index].change:
            key = change.base, change.tree, change.message, file.path
            if key not in known:
                known[key] = _edited_lines(repo, change, file.path)
            for line in known[key] & wanted:
                authors.setdefault(line, []).append(index)
    # A line that several changes have, such as `else:`, says little beside one that only one has.
    sure = {found[0] for found in authors.values() if len(found) == 1}
    return sorted(sure or {index for found in authors.values() for index in found} or indexes)


def _new_cache(repo: Repo) -> dict[tuple[str | None, ...], set[bytes]]:
    return {}


def _edited_lines(repo: Repo, change: Change, path: str) -> set[bytes]:
    """Return what a change adds and removes in `path`, or anywhere if upstream has renamed it."""
    if change.recipe:
        hunks = (hunk for diff in recipe_diffs(change) if path in diff.paths for hunk in diff.hunks)
        return {line for hunk in hunks for line in hunk.lines}
    edits = change_edits(repo, change)
    edits = [edit for edit in edits if edit.path == path] or [edit for edit in edits if edit.old]
    versions = ((content_of(repo, edit.old), content_of(repo, edit.new)) for edit in edits)
    return {line for old, new in versions for line in _signed_lines(old or b"", new or b"")}


def _signed_lines(before: bytes, after: bytes) -> set[bytes]:
    """Return the lines that differ and are not blank, each after a diff's `-` or `+`."""
    old, new = split_lines(before), split_lines(after)
    lines = set()
    for start, end, new_start, new_end in differences(old, new):
        lines |= {b"-" + line for line in old[start:end] if line.strip()}
        lines |= {b"+" + line for line in new[new_start:new_end] if line.strip()}
    return lines
