"""Remember how a person resolved a conflict, for `reuse` to do the same when it comes back.

Git's rerere does not serve: it needs a worktree, knows only conflicts with markers, forgets edits
to other files, and keys a file by all of its hunks at once.
"""

from __future__ import annotations

import base64
import time
from collections.abc import Collection

from portkit.conflicts.file import read_conflict, stage_contents, text_of
from portkit.conflicts.memory.anchored_edits import find_splices
from portkit.conflicts.memory.storage import (
    Memo,
    Replacement,
    TextEdit,
    memo_id,
    save_memo,
)
from portkit.diff.three_way import decode_lines, has_markers, hunks_in, merge_lines
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, entry_at
from portkit.model import ConflictFile, Edit, Entry, Merge

_MAX_CONTENT_BYTES = 16 << 20


def remember(
    repo: Repo,
    merge: Merge,
    resolved_tree: str,
    subject: str,
    *,
    pending: Collection[str] = (),
) -> None:
    """Store how each conflicted file of `merge` stands in `resolved_tree`.

    A file that still holds markers is passed over. So is a `pending` path, which the person has
    not marked as resolved, unless it has been changed.
    """
    conflicted = {file.path for file in merge.files}
    edits = diff_trees(repo, merge.tree, resolved_tree)
    elsewhere = [_other_edit(repo, edit) for edit in edits if edit.path not in conflicted]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    for file in merge.files:
        left, entry = (entry_at(repo, tree, file.path) for tree in (merge.tree, resolved_tree))
        if file.path in pending and entry == left:
            continue
        content = repo.objects.read(entry.oid) if entry and entry.is_file else b""
        if has_markers(content, *stage_contents(repo, file)):
            continue
        name, resolution = _resolution(repo, merge.tree, file, entry)
        save_memo(repo, name, Memo(now, resolution, elsewhere, subject))


def _resolution(
    repo: Repo, tree: str, file: ConflictFile, entry: Entry | None
) -> tuple[str, TextEdit | Replacement]:
    stages = [file.base, file.ours, file.theirs]
    conflict = read_conflict(repo, tree, file)
    pieces = merge_lines(conflict.sides) if conflict else []
    name = memo_id(file.path, hunks_in(pieces) or stages)
    result = text_of(repo, entry)
    if not conflict or not hunks_in(pieces) or entry is None or result is None:
        return name, _replacement(repo, file.path, stages, entry)
    mode = entry.mode if entry.mode != conflict.mode else None
    return name, TextEdit(file.path, find_splices(pieces, decode_lines(result)), mode)


def _other_edit(repo: Repo, edit: Edit) -> TextEdit | Replacement:
    old, new = text_of(repo, edit.old), text_of(repo, edit.new)
    if not edit.old or not edit.new or old is None or new is None:
        return _replacement(repo, edit.path, [edit.old], edit.new)
    mode = edit.new.mode if edit.new.mode != edit.old.mode else None
    return TextEdit(edit.path, find_splices(decode_lines(old), decode_lines(new)), mode)


def _replacement(
    repo: Repo, path: str, when: list[Entry | None], entry: Entry | None
) -> Replacement:
    if entry is None or entry.mode == SUBMODULE or entry in when:
        return Replacement(path, when, entry)
    data = repo.objects.read(entry.oid)
    content = base64.b64encode(data).decode() if len(data) <= _MAX_CONTENT_BYTES else None
    return Replacement(path, when, entry, content)
