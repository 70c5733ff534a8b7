"""Settling hunks by choosing a side, for `take` and for the `[[keep]]` setting."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from portkit.conflicts.file import review_diff
from portkit.conflicts.open_hunks import OpenHunk, file_lines, is_marked, open_hunks
from portkit.diff.markers import MarkedBlock, replace_blocks
from portkit.errors import PortkitError
from portkit.git.merge.messages import conflict_messages, conflict_types
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, entry_at
from portkit.model import Entry, Merge, Resolution
from portkit.settings import Keep
from portkit.text import to_bytes

Side = Literal["upstream", "vendor", "both"]
KEEP = "keep"

_BY_HAND = "Make the file as it should be, then run `git add` or `git rm` on it in the worktree."


class Choice(NamedTuple):
    """What a hunk becomes: text for marked lines, and an entry or None for a whole file."""

    hunk: OpenHunk
    outcome: str | Entry | None


def choose_sides(merge: Merge, hunks: Sequence[OpenHunk], side: Side) -> list[Choice]:
    """Return the choice of `side` for each hunk, or raise if one has no such side."""
    types = conflict_types(merge)
    return [_choose_side(hunk, side, types[hunk.path]) for hunk in hunks]


def _choose_side(hunk: OpenHunk, side: Side, types: set[str | None]) -> Choice:
    if hunk.block is None:
        return Choice(hunk, _whole_side(hunk, side, types))
    _, ours, theirs = hunk.sides
    if side != "both":
        return Choice(hunk, ours if side == "upstream" else theirs)
    if ours and theirs and not ours.endswith("\n"):
        ours += "\r\n" if "\r\n" in ours + theirs else "\n"
    return Choice(hunk, ours + theirs)


def _whole_side(hunk: OpenHunk, side: Side, types: set[str | None]) -> Entry | None:
    file = hunk.file
    if side == "both":
        raise PortkitError(
            f"{file.path} conflicts as a whole file, so it cannot have both sides",
            "Take `upstream` or `vendor` for it.",
        )
    entry = file.ours if side == "upstream" else file.theirs
    if entry and types & {"file/directory", "distinct types"}:
        raise PortkitError(f"{file.path} was put aside, as something else has its name", _BY_HAND)
    # Only git's own merges have a type. A patch without its base knows a few lines of the file.
    if side == "vendor" and not any(types):
        raise PortkitError(
            f"the vendor's whole version of {file.path} is not known, only a patch to it", _BY_HAND
        )
    return entry


def chosen_entries(repo: Repo, tree: str, choices: Sequence[Choice]) -> dict[str, Entry | None]:
    """Return what each file of `tree` becomes. Lines outside the chosen hunks stay as they are."""
    entries: dict[str, Entry | None] = {}
    texts: dict[str, list[tuple[MarkedBlock, str]]] = {}
    for hunk, outcome in choices:
        if not isinstance(outcome, str):
            entries[hunk.path] = outcome
        elif hunk.block:
            texts.setdefault(hunk.path, []).append((hunk.block, outcome))
    for path, chosen in texts.items():
        if entry := entry_at(repo, tree, path):
            text = replace_blocks(file_lines(repo, entry), sorted(chosen))
            entries[path] = Entry(entry.mode, repo.objects.write("blob", to_bytes(text)))
    return entries


def keep_sides(repo: Repo, merge: Merge, rules: Sequence[Keep]) -> Merge:
    """Settle the files that a `[[keep]]` table names. The first table that matches decides."""
    from portkit_runtime._format.globs import matches_group_glob

    entries: dict[str, Entry | None] = {}
    types = conflict_types(merge)
    for file in merge.files:
        sides = (r.side for r in rules if any(matches_group_glob(file.path, g) for g in r.paths))
        if side := next(sides, None):
            hunks = open_hunks(repo, replace(merge, files=[file]))
            try:
                choices = [_choose_side(hunk, side, types[file.path]) for hunk in hunks]
            except PortkitError:
                continue
            for path, entry in chosen_entries(repo, merge.tree, choices).items():
                if not is_marked(repo, file, entry):
                    entries[path] = entry
    if not entries:
        return merge
    return settled_merge(repo, merge, edit_tree(repo, merge.tree, entries), entries, KEEP)


def settled_merge(repo: Repo, merge: Merge, tree: str, paths: Collection[str], by: str) -> Merge:
    """Return what is left of `merge` once `tree` settles `paths`, with each edit marked as `by`."""
    edited = [edit.path for edit in diff_trees(repo, merge.tree, tree)]
    resolved = []
    for path in dict.fromkeys([*paths, *edited]):
        old, new = (entry_at(repo, version, path) for version in (merge.tree, tree))
        resolved.append(Resolution(path, by, review_diff(repo, path, old, new)))
    files = [file for file in merge.files if file.path not in paths]
    messages = [
        message.text
        for message in conflict_messages(merge)
        if not message.paths or any(path not in paths for path in message.paths)
    ]
    clean, resolved = not files and not messages, merge.resolved + resolved
    return replace(merge, tree=tree, files=files, messages=messages, clean=clean, resolved=resolved)
