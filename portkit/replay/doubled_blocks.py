"""Noticing a clean merge that repeats lines which the target already had.

Git does that when both sides add one block and only the whitespace around it differs.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from portkit.diff.align import differences
from portkit.git.merge.trees import merged_apart
from portkit.git.object_reader import MissingObjectError
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.model import Change, Edit, Entry, Result
from portkit.text import printable, to_text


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
    for path, versions in _merged_files(repo, edits, before, after):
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
    repo: Repo, edits: list[Edit], before: str, after: str
) -> Iterator[tuple[str, list[Entry]]]:
    """Yield each file that both sides edited, with its base, ours, theirs and merged version."""
    apart = repo.shared(merged_apart)
    for path, old, new in edits:
        if not old or not new or (ours := lookup(repo, before, path)) == old:
            continue
        pairs = [Edit(path, ours, lookup(repo, after, path))]
        if ours is None:  # Upstream has renamed it, to one of the other files that changed.
            named = {edit.path for edit in edits}
            pairs = [edit for edit in diff_trees(repo, before, after) if edit.path not in named]
        for name, held, merged in pairs:
            if held and merged and merged not in (held, new) and merged.oid not in apart:
                versions = [old, held, new, merged]
                if all(entry.is_file for entry in versions):
                    yield name, versions


def _doubled(base: bytes, ours: bytes, theirs: bytes, merged: bytes) -> bytes | None:
    """Return the first line of a block that both sides add at one place, and `merged` repeats."""
    old, mine, other = map(_squeezed, (base, ours, theirs))
    added = _insertions(old, other)
    held, offered, result = map(_joined, (mine, other, _squeezed(merged)))
    for at, lines in _insertions(old, mine).items():
        block = _joined(added.get(at, []))
        shared = re.search(rb"\w", block) and block in _joined(lines)
        if shared and result.count(block) > max(held.count(block), offered.count(block)):
            rows = theirs.split(b"\n")
            return next(row.strip() for row in rows if _squeezed(row) == added[at][:1])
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
