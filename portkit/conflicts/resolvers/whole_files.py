"""Resolvers for a file that one side edits and the other lacks. Each leaves the file out."""

from __future__ import annotations

from collections.abc import Collection

from portkit.conflicts.file import review_diff, text_of
from portkit.conflicts.moved_code import MovedCode
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.align import differences
from portkit.diff.three_way import Lines, decode_lines
from portkit.git.repo import Repo
from portkit.model import ConflictFile, Entry, Resolution

ABSENT_FILE, OUTDATED = "absent-file", "outdated"
DELETED_UPSTREAM, STAYS_DELETED = "deleted-upstream", "stays-deleted"
_CONTEXT = 3
_FEWEST_MOVED_LINES = 2


def remove_file(
    repo: Repo, file: ConflictFile, target: TargetHistory, skip: Collection[str]
) -> Resolution | None:
    """Settle a modify/delete conflict by leaving the file out; None if a person must decide."""
    if not file.base or bool(file.ours) == bool(file.theirs):
        return None
    if file.ours and OUTDATED not in skip and _is_outdated(repo, file, target):
        return Resolution(file.path, OUTDATED, review_diff(repo, file.path, file.ours, None))
    if file.ours and STAYS_DELETED not in skip:
        note = "the change deletes it, so upstream's edit is dropped"
        return _drop(repo, file, STAYS_DELETED, note, target.moved_by_change, [])
    if file.theirs and DELETED_UPSTREAM not in skip and target.deleted(file.path):
        note = "upstream deleted it, so the change's edit is dropped"
        return _drop(
            repo, file, DELETED_UPSTREAM, note, target.moved, target.last_commits(file.path)
        )
    if file.theirs and ABSENT_FILE not in skip and _is_absent(repo, file, target):
        return Resolution(
            file.path, ABSENT_FILE, review_diff(repo, file.path, file.theirs, file.base)
        )
    return None


def _drop(
    repo: Repo, file: ConflictFile, by: str, note: str, moved: MovedCode, removers: list[str]
) -> Resolution:
    """Drop the edit to a deleted file, saying its size and where the file's code is now."""
    edited = file.ours or file.theirs
    old, new = _lines(repo, file.base), _lines(repo, edited)
    if edits := differences(old, new):
        added = sum(edit.new_end - edit.new_start for edit in edits)
        note += f" (+{added} -{sum(edit.end - edit.start for edit in edits)})"
    around = [line for part in _edited_parts(old, new) for line in part]
    for what, lines in (("the edited code", around), ("most of its code", old)):
        if found := moved.find(file.path, lines, _FEWEST_MOVED_LINES, removers):
            note += f"; {what} went to {found.path}:{found.line}"
            break
    return Resolution(file.path, by, review_diff(repo, file.path, edited, file.base), note)


def _is_outdated(repo: Repo, file: ConflictFile, target: TargetHistory) -> bool:
    """Whether the target only has an earlier version of the file that the change deletes."""
    base, ours = text_of(repo, file.base), text_of(repo, file.ours)
    if base is None or ours is None:
        return False
    return target.is_behind(file.path, decode_lines(ours), decode_lines(base))


def _is_absent(repo: Repo, file: ConflictFile, target: TargetHistory) -> bool:
    """Whether the change edits a file that the target never had, under any name."""
    base, theirs = text_of(repo, file.base), text_of(repo, file.theirs)
    if not base or theirs is None or not target.never_had_file(file.path):
        return False
    parts = _edited_parts(decode_lines(base), decode_lines(theirs))
    return bool(parts) and not any(target.moved.find(file.path, part) for part in parts)


def _edited_parts(old: Lines, new: Lines) -> list[Lines]:
    """Return the old lines in and around each edit."""
    return [
        old[max(0, edit.start - _CONTEXT) : edit.end + _CONTEXT] for edit in differences(old, new)
    ]


def _lines(repo: Repo, entry: Entry | None) -> Lines:
    return decode_lines(text_of(repo, entry) or b"")
