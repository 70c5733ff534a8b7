"""Applying diffs to a tree by exact context. What does not fit is a conflict, with markers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from portkit.diff.three_way import ConflictHunk, mark_conflict
from portkit.errors import PortkitError
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, list_files, lookup, parent_folders
from portkit.model import ConflictFile, Entry, Merge
from portkit.text import to_bytes, to_text
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.placement import Placer
from portkit_runtime._format.source_change import apply_diff, apply_diffs

SYMLINK = "120000"


def content_of(repo: Repo, entry: Entry | None) -> bytes | None:
    """Return an entry's content as a diff shows it; a submodule is a line naming its commit."""
    if entry is None or entry.is_tree:
        return None
    if entry.mode == SUBMODULE:
        return f"Subproject commit {entry.oid}\n".encode()
    return repo.objects.read(entry.oid)


def entry_for(repo: Repo, mode: str, content: bytes, earlier: Entry | None = None) -> Entry:
    """Store `content`, an edit of `earlier`, and return its entry: the inverse of `content_of`."""
    if mode != SUBMODULE:
        return Entry(mode, repo.objects.write("blob", content, earlier.oid if earlier else None))
    found = re.fullmatch(
        rb"Subproject commit ([0-9a-f]{%d})\n" % (2 * repo.objects.oid_size), content
    )
    if not found:
        raise PortkitError("a patch gives a submodule no commit id", "Make the patch again.")
    return Entry(mode, found[1].decode())


def patch_tree(repo: Repo, tree: str, diffs: list[FileDiff], source: str) -> Merge:
    """Apply `diffs` to `tree`. `source` names the patch in markers and messages."""
    merge = Merge(tree)
    misfits: list[FileDiff] = []

    def apply(diff: FileDiff, old: bytes | None, there: bytes | None) -> bytes:
        try:
            return apply_diff(diff, old, there, merge.warnings.append)
        except Misfit as error:
            merge.messages.append(error.message)
            misfits.append(diff)
            return b""

    olds = (lookup(repo, tree, diff.old_path) for diff in diffs if diff.old_path)
    repo.objects.read_ahead(entry.oid for entry in olds if entry and entry.is_file)
    contents = apply_diffs(diffs, lambda path: content_of(repo, lookup(repo, tree, path)), apply)
    modes = {diff.new_path: _mode(repo, tree, diff) for diff in diffs if diff.new_path}
    unfit = {path for diff in misfits for path in diff.paths}
    updates: dict[str, Entry | None] = {path: None for path in contents if path not in unfit}
    for path in updates:
        if (content := contents[path]) is not None:
            updates[path] = entry_for(repo, modes[path], content, entry_at(repo, tree, path))
    for diff in misfits:
        merge.files.append(_conflict(repo, tree, diff, updates, source))
    for path in [path for path, entry in updates.items() if entry]:
        if obstacle := _in_the_way(repo, tree, path, updates, source):
            merge.messages.append(f"{path}: cannot be added, because {obstacle}")
            del updates[path]
    merge.tree = edit_tree(repo, tree, updates)
    merge.clean = not merge.messages
    return merge


def _mode(repo: Repo, tree: str, diff: FileDiff) -> str:
    """Return the file's new mode: the target's, unless the diff changes it."""
    if diff.new_mode and diff.new_mode != diff.old_mode:
        return diff.new_mode
    for path in diff.paths:
        if entry := entry_at(repo, tree, path):
            return entry.mode
    return diff.new_mode or "100644"


def _in_the_way(
    repo: Repo, tree: str, path: str, updates: Mapping[str, Entry | None], source: str
) -> str | None:
    for folder in parent_folders(path):
        entry = updates[folder] if folder in updates else lookup(repo, tree, folder)
        if entry and entry.mode in (SYMLINK, SUBMODULE):
            raise PortkitError(
                f"{source}: the path {path!r} leaves the tree, through the link {folder!r}",
                "Name the file by its real path.",
            )
        if entry and not entry.is_tree:
            return f"{folder} is a file"
    entry = lookup(repo, tree, path)
    if entry and entry.is_tree:
        inside = (name for name, _ in list_files(repo, entry.oid, f"{path}/"))
        if any(updates.get(name, entry) for name in inside):
            return "it is a directory"
    return None


def _conflict(
    repo: Repo, tree: str, diff: FileDiff, updates: dict[str, Entry | None], source: str
) -> ConflictFile:
    """Describe the conflict, and put a text file with markers in `updates`."""
    found = ((path, entry_at(repo, tree, path)) for path in diff.paths)
    path, ours = next(((path, entry) for path, entry in found if entry), (diff.path, None))
    if diff.binary or not diff.new_path or not diff.hunks or (ours and not ours.is_file):
        return ConflictFile(path, ours=ours)
    lines = split_lines(content_of(repo, ours) or b"")
    if diff.old_path:
        marked, base, theirs = _mark_hunks(lines, diff.hunks, source)
    else:
        base, theirs = [], diff.hunks[0].new
        marked = _markers(lines, theirs, source)
    mode = ours.mode if ours else "100644"
    updates[path] = None
    updates[diff.new_path] = entry_for(repo, mode, b"".join(marked))
    before = entry_for(repo, mode, b"".join(base)) if diff.old_path else None
    return ConflictFile(diff.new_path, before, ours, entry_for(repo, mode, b"".join(theirs)))


def _mark_hunks(
    lines: list[bytes], hunks: Sequence[Hunk], source: str
) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """Return the file with markers, as the patch expected it, and as the patch would leave it."""
    marked: list[bytes] = []
    base: list[bytes] = []
    theirs: list[bytes] = []
    done = 0
    placer = Placer(lines, hunks)
    for hunk in hunks:
        try:
            start, applied, warning = placer.place(hunk)
            fits = not warning
        except Misfit:
            start, applied, fits = placer.likeliest(hunk), False, False
        if applied:
            continue
        end = min(start + len(hunk.old), len(lines))
        marked += lines[done:start]
        marked += hunk.new if fits else _markers(lines[start:end], hunk.new, source)
        base += lines[done:start] + hunk.old
        theirs += lines[done:start] + hunk.new
        done = end
    return marked + lines[done:], base + lines[done:], theirs + lines[done:]


def _markers(ours: list[bytes], theirs: list[bytes], source: str) -> list[bytes]:
    shortest = min(len(ours), len(theirs))
    head = next((n for n in range(shortest) if ours[n] != theirs[n]), shortest)
    tail = next((n for n in range(shortest - head) if ours[~n] != theirs[~n]), shortest - head)
    first, second = (to_text(b"".join(side[head : len(side) - tail])) for side in (ours, theirs))
    block = mark_conflict(ConflictHunk("", first, second), closing=f">>>>>>> {source}\n")
    return [*ours[:head], to_bytes(block), *ours[len(ours) - tail :]]
