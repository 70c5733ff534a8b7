"""The three-way merge that `git cherry-pick` would make.

Most changes edit files that are still where they were, or have plainly moved. Those merge here, in
process. Whenever another rename, an attribute or a close edit could matter, git decides.
"""

from __future__ import annotations

from collections.abc import Sequence

from portkit.diff.histogram import merge_text
from portkit.git.attributes import changes_text_merges, may_merge_specially
from portkit.git.merge.renames import Renames
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, lookup, parent_folders
from portkit.model import Edit, Entry, Merge


def merge_trees(
    repo: Repo,
    base: str,
    ours: str,
    theirs: str,
    edits: Sequence[Edit] | None = None,
    label: str = "change",
    renames: Renames | None = None,
) -> Merge:
    """Merge the step from tree `base` to tree `theirs` into tree `ours`.

    `edits` is that step, if already known. Conflict markers name `HEAD` and `label`.
    `renames` saves time over a run of merges.
    """
    if base == ours:
        return Merge(theirs)
    if theirs in (base, ours):
        return Merge(ours)
    if edits is None:
        edits = diff_trees(repo, base, theirs)
    updates = _plain_updates(repo, base, ours, theirs, edits, renames)
    if updates is not None:
        return Merge(edit_tree(repo, ours, updates) if updates else ours)
    from portkit.git.merge.ort import merge_with_git

    return merge_with_git(repo, base, ours, theirs, label)


def already_contains(repo: Repo, target: str, base: str, tree: str) -> bool:
    """Whether merging the change from `base` to `tree` into `target` changes nothing."""
    merge = merge_trees(repo, base, target, tree)
    return merge.clean and merge.tree == target


def _plain_updates(
    repo: Repo, base: str, ours: str, theirs: str, edits: Sequence[Edit], renames: Renames | None
) -> dict[str, Entry | None] | None:
    """Return the entries to change in `ours`, or None if git must do the merge."""
    updates: dict[str, Entry | None] = {}
    deletes = any(edit.new is None for edit in edits)
    for path, old, new in edits:
        current = lookup(repo, ours, path)
        if current == new and new is not None and (old is not None or not deletes):
            continue
        if current == old:
            if old is None and not _has_room(repo, base, ours, path):
                return None
            if new is None and _empties_busy_folder(repo, base, ours, theirs, path):
                return None
            updates[path] = new
            continue
        if old is None or new is None:
            return None
        # A change that deletes may itself rename, and then the two sides' renames interact.
        if current is None and renames and not deletes:
            moved = renames.follow(base, ours, path)
            if moved is None or lookup(repo, theirs, moved):
                return None
            path, current = moved, lookup(repo, ours, moved)
        if not current or not (merged := _merge_file(repo, ours, path, old, current, new)):
            return None
        updates[path] = merged
    return updates


def _has_room(repo: Repo, base: str, ours: str, path: str) -> bool:
    """Whether `path` can be added: no file is in the way, and no folder above it has gone."""
    for folder in parent_folders(path):
        if entry := lookup(repo, ours, folder):
            return entry.is_tree
        if lookup(repo, base, folder):
            return False
    return True


def _empties_busy_folder(repo: Repo, base: str, ours: str, theirs: str, path: str) -> bool:
    """Whether the change removes, and so may have moved, a folder that the target changed."""
    for folder in parent_folders(path):
        entry = lookup(repo, theirs, folder)
        if entry and entry.is_tree:
            return False
        if lookup(repo, base, folder) != lookup(repo, ours, folder):
            return True
    return False


def _merge_file(
    repo: Repo, tree: str, path: str, base: Entry, ours: Entry, theirs: Entry
) -> Entry | None:
    if not (base.is_file and ours.is_file and theirs.is_file):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if ours.oid == base.oid:
        return Entry(mode, theirs.oid)
    if theirs.oid in (base.oid, ours.oid):
        return Entry(mode, ours.oid)
    if changes_text_merges(repo) or may_merge_specially(repo, tree, path):
        return None
    known, sides = repo.shared(_text_merges), (base.oid, ours.oid, theirs.oid)
    if sides not in known:
        merged = merge_text(*repo.objects.read_many(sides))
        known[sides] = None if merged is None else repo.objects.write("blob", merged, ours.oid)
    if (oid := known[sides]) is None:
        return None
    repo.shared(merged_apart).add(oid)
    return Entry(mode, oid)


def _text_merges(repo: Repo) -> dict[tuple[str, str, str], str | None]:
    """Make the table, which `repo.shared` keeps, of what three blobs merge to in process."""
    return {}


def merged_apart(repo: Repo) -> set[str]:
    """Make the set, which `repo.shared` keeps, of blobs merged from edits at separate places."""
    return set()
