"""Noticing a clean merge that repeats lines which the target already had.

Git does that when both sides add one block and only the whitespace around it differs.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from portkit.diff.align import differences
from portkit.git.diff import renames
from portkit.git.merge.trees import merged_apart
from portkit.git.object_reader import MissingObjectError
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.model import Change, Edit, Entry, Result
from portkit.text import printable, to_text

_MOST_UNPAIRED = 4
"""With so few renamed files, trying each is quicker than asking git which is which."""


def warn_of_doubling(repo: Repo, plan: Result, known: Collection[int]) -> None:
    """Add the warnings of each replayed record whose index is not among those `known`."""
    before = repo.objects.tree_of(plan.onto)
    for index, record in enumerate(plan.commits):
        if record.tree and record.change and index not in known:
            plan.warnings += doubling_warnings(repo, record.change, before, record.tree)
        before = record.tree or before


def doubling_warnings(repo: Repo, change: Change, before: str, after: str) -> Iterator[str]:
    """Yield a warning for each file in which the step from `before` to `after` doubles a block."""
    if not change.base or not change.tree or before in (change.base, after):
        return
    edits = diff_trees(repo, change.base, change.tree) if change.edits is None else change.edits
    for path, versions in _merged_files(repo, edits, change.base, before, after):
        try:
            block = _doubled(*repo.objects.read_many(entry.oid for entry in versions))
        except MissingObjectError:  # Git cannot have merged lines that it does not have.
            continue
        if block:
            subject = change.message.lstrip("\n").partition("\n")[0]
            yield printable(
                f"{subject}: {path} already had the lines from `{to_text(block)[:60]}`, but for "
                "whitespace, and now has them twice; delete one copy, or leave the change out"
            )


def _merged_files(
    repo: Repo, edits: list[Edit], base: str, before: str, after: str
) -> Iterator[tuple[str, list[Entry]]]:
    """Yield each file that both sides edited, with its base, ours, theirs and merged version."""
    apart = repo.shared(merged_apart)
    renamed: dict[str, list[Edit]] | None = None
    for path, old, new in edits:
        if not old or not new or (ours := lookup(repo, before, path)) == old:
            continue
        pairs = [Edit(path, ours, lookup(repo, after, path))]
        if ours is None:
            if renamed is None:
                renamed = _renamed_files(repo, edits, base, before, after)
            pairs = renamed.get(path, [])
        for name, held, merged in pairs:
            if held and merged and merged not in (held, new) and merged.oid not in apart:
                versions = [old, held, new, merged]
                if all(entry.is_file for entry in versions):
                    yield name, versions


def _renamed_files(
    repo: Repo, edits: list[Edit], base: str, before: str, after: str
) -> dict[str, list[Edit]]:
    """Map edited paths to the other files that changed, to which upstream may have renamed them."""
    named, apart = {edit.path for edit in edits}, repo.shared(merged_apart)
    others = {
        edit.path: edit
        for edit in diff_trees(repo, before, after)
        if edit.path not in named and edit.new and edit.new.oid not in apart
    }
    if len(others) <= _MOST_UNPAIRED:
        return {path: list(others.values()) for path in named}
    return {old: [others[new]] for old, new in renames(repo, base, before) if new in others}


def _doubled(base: bytes, ours: bytes, theirs: bytes, merged: bytes) -> bytes | None:
    """Return the first line of a block that both sides add at one place, and `merged` repeats."""
    old, mine, other = map(_squeezed, (base, ours, theirs))
    added = _insertions(old, other)
    blocks = [
        block
        for at, lines in _insertions(old, mine).items()
        if re.search(rb"\w", text := _joined(block := added.get(at, []))) and text in _joined(lines)
    ]
    if not blocks:
        return None
    # Few merges get this far, and importing it loads the whole run time.
    from portkit_runtime._format.line_index import LineIndex

    indexes = [LineIndex(lines) for lines in (mine, other, _squeezed(merged))]
    for block in blocks:
        held, offered, result = (len(index.find(block)) for index in indexes)
        if result > max(held, offered):
            rows = theirs.split(b"\n")
            return next(row.strip() for row in rows if _squeezed(row) == block[:1])
    return None


def _insertions(old: list[bytes], new: list[bytes]) -> dict[int, list[bytes]]:
    """Map each place in `old` to the lines that `new` puts there."""
    found = differences(old, new)
    return {d.start: new[d.new_start : d.new_end] for d in found if d.new_end > d.new_start}


def _squeezed(data: bytes) -> list[bytes]:
    """Return the lines that are not blank, without their whitespace."""
    return data.translate(None, b" \t\r\f\v").split()


def _joined(lines: list[bytes]) -> bytes:
    return b"\n" + b"\n\n".join(lines) + b"\n"
