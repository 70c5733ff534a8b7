"""Merging all of a plan's changes as one.

Changes that follow from each other are joined, and git merges them as it would their branch.
Rules, patches with no base and changes from other bases cannot be joined. They are made in their
turn on the vendor's side of the conflicts so far, which are carried along.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

from portkit.conflicts.file import read_conflict, text_of
from portkit.diff.three_way import ConflictHunk, hunks_in, merge_lines
from portkit.git.merge.messages import conflict_messages
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, lookup, parent_folders
from portkit.model import Change, ConflictFile, Entry, Merge, Result
from portkit.port.at_once.draft import Guessed, draft_changes, take_side, vendor_side
from portkit.port.at_once.markers import show_base, write_with_base
from portkit.replay.loop import change_edits
from portkit.replay.recipes import rewrite_file
from portkit.text import to_bytes, to_text

_SIDE = "vendor"
"""What git's messages call the joined changes."""


@dataclass
class _OpenFile:
    """A conflicted file, while later changes are made."""

    stages: ConflictFile
    shown: Entry | None
    """What the worktree is to hold."""
    sides: ConflictHunk | None
    """For text, three versions that differ only in the conflicts."""
    may_close: bool
    """Whether later changes can end the conflict, which git alone has found."""


def merge_whole(repo: Repo, plan: Result) -> tuple[Merge, Change]:
    """Return the merge of all the changes into the target, and the one that conflicts most."""
    changes = list(_joined(repo, plan))
    tree = repo.objects.tree_of(plan.onto)
    steps = list(draft_changes(repo, changes, tree, vendor_side))
    for change, step in zip(changes, steps, strict=True):
        if step.conflict:
            step.conflict.tree = show_base(repo, step.conflict, change, step.before)
    _, worst = max(zip(steps, changes, strict=True), key=lambda pair: len(pair[0].conflicted))
    if len(steps) == 1:
        return steps[0].conflict or Merge(steps[0].after), worst
    files: dict[str, _OpenFile] = {}
    for change, step in zip(changes, steps, strict=True):
        _carry(repo, files, change, step)
    messages = [
        message.text
        for step in steps
        if step.conflict
        for message in conflict_messages(step.conflict)
        if not (message.type and message.paths) or files.keys() & message.paths
    ]
    tree = edit_tree(repo, steps[-1].after, {path: file.shown for path, file in files.items()})
    stages = [files[path].stages for path in sorted(files)]
    return Merge(tree, stages, list(dict.fromkeys(messages)), not files and not messages), worst


def _joined(repo: Repo, plan: Result) -> Iterator[Change]:
    """Yield the plan's changes, with each run that follows from one base as a single change."""
    records, run = plan.commits, None
    if net := plan.net_change:
        end = [record.source for record in records].index(net.picked_from)
        records, run = records[end + 1 :], Change(_SIDE, None, net.base, net.tree)
        run.parent = net.parent
    for change in (record.change for record in records if record.change):
        if run and (tree := _extend(repo, run, change)):
            run.tree = tree
            continue
        if run:
            yield run
        if change.recipe:
            run = None
            yield change
        else:
            run = Change(_SIDE, None, change.base, change.tree, parent=change.parent)
    if run:
        yield run


def _extend(repo: Repo, run: Change, change: Change) -> str | None:
    """Return the run's tree with `change` made, if the change starts from the same files."""
    if change.base is None or run.tree is None:
        return None
    if change.base == run.tree:
        return change.tree
    edits = change_edits(repo, change)
    for path, old, _ in edits:
        if lookup(repo, run.tree, path) != old:
            return None
        for folder in parent_folders(path):
            here, there = (lookup(repo, tree, folder) for tree in (run.tree, change.base))
            if (here and here.mode) != (there and there.mode):
                return None
    return edit_tree(repo, run.tree, {edit.path: edit.new for edit in edits})


def _carry(repo: Repo, files: dict[str, _OpenFile], change: Change, step: Guessed) -> None:
    """Bring the open files past a step, and add those in which it conflicts."""
    fresh, from_git = {}, change.recipe is None
    if merge := step.conflict:
        fresh = {file.path: _open(repo, merge, file, from_git) for file in merge.files}
    for path, file in list(files.items()):
        before, after = (entry_at(repo, tree, path) for tree in (step.before, step.after))
        again = fresh.pop(path, None)
        if _run_rules(change, path, file) or again or before != after:
            file.may_close &= from_git or not again
            if not _update(repo, file, after, again.sides if again else None) and file.may_close:
                del files[path]
    files |= fresh


def _run_rules(change: Change, path: str, file: _OpenFile) -> bool:
    """Rewrite every side of an open file, as any may be chosen. Return whether one changed."""
    old = file.sides
    if old and change.recipe:
        texts = (rewrite_file(change, path, to_bytes(side))[0] for side in old)
        file.sides = ConflictHunk(*map(to_text, texts))
    return file.sides != old


def _open(repo: Repo, merge: Merge, file: ConflictFile, from_git: bool) -> _OpenFile:
    sides = None
    if text := read_conflict(repo, merge.tree, file):
        pieces = merge_lines(text.sides)
        sides = ConflictHunk(*(take_side(pieces, itemgetter(side)) for side in range(3)))
    # Where only git sees a conflict, merging the sides here cannot show that it has ended.
    may_close = from_git and (sides is None or sides.ours != sides.theirs)
    return _OpenFile(file, entry_at(repo, merge.tree, file.path), sides, may_close)


def _update(repo: Repo, file: _OpenFile, entry: Entry | None, more: ConflictHunk | None) -> bool:
    """Make `entry` the vendor's side, with the conflicts `more`. Return whether any are left."""
    content, stages = text_of(repo, entry), file.stages
    if entry is None or content is None or file.sides is None:
        if more and content is not None:
            file.sides = more._replace(theirs=more.ours)
            return _update(repo, file, entry, more)
        # A conflict without a vendor's side, such as a rule's, only needs to be looked at.
        file.stages = replace(stages, theirs=entry) if stages.theirs or stages.base else stages
        file.shown, file.sides = entry or stages.ours, None
        return entry != stages.ours

    def store(data: bytes) -> Entry:
        return Entry(entry.mode, repo.objects.write("blob", data))

    old, vendor = file.sides, to_text(content)
    new = more or ConflictHunk(vendor, vendor, vendor)
    base, ours = (_edit_around(old.theirs, old[side], new[side]) for side in (0, 1))
    file.sides = ConflictHunk(base, ours, vendor)
    pieces = merge_lines(file.sides)
    file.stages = ConflictFile(stages.path, *(store(to_bytes(side)) for side in file.sides))
    file.shown = store(write_with_base(pieces))
    return bool(hunks_in(pieces)) or file.shown != entry


def _edit_around(vendor: str, side: str, edited: str) -> str:
    """Return `side` with the edits from `vendor` to `edited` that lie outside its conflicts."""
    pieces = merge_lines(ConflictHunk(vendor, side, edited), touching=False)
    return take_side(pieces, lambda hunk: hunk.ours)
