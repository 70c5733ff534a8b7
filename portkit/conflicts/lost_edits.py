"""Edits that merged cleanly, and that a skip or a resolution would throw away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from portkit.conflicts.choose import choose_sides, chosen_entries
from portkit.conflicts.file import read_conflict, text_of
from portkit.conflicts.open_hunks import open_hunks
from portkit.diff.align import differences, edits_meeting
from portkit.diff.markers import marked_blocks, replace_blocks
from portkit.diff.three_way import Lines, decode_lines
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.model import Conflict, Merge
from portkit.text import plural
from portkit_runtime._format.lines import split_lines


def lost_by_skipping(repo: Repo, conflict: Conflict) -> list[str]:
    """Return the files in which the change has edits outside the conflict that the target lacks."""
    merge = conflict.merge
    entries = {edit.path: edit.new for edit in diff_trees(repo, conflict.onto_tree, merge.tree)}
    hunks = open_hunks(repo, merge)
    for hunk in hunks:
        entries.pop(hunk.path, None)
    choices = choose_sides(merge, [hunk for hunk in hunks if hunk.block], "upstream")
    entries |= chosen_entries(repo, merge.tree, choices)
    return sorted(p for p, entry in entries.items() if entry != lookup(repo, conflict.onto_tree, p))


def undone_work(repo: Repo, merge: Merge, resolved: str) -> Iterator[str]:
    """Yield a warning for each file in which `resolved` takes back edits that merged cleanly.

    `git checkout --ours` and `--theirs` do that: they take one side's whole file.
    """
    for file in merge.files:
        conflict = read_conflict(repo, merge.tree, file)
        text = text_of(repo, lookup(repo, resolved, file.path))
        if conflict is None or text is None:
            continue
        base, ours, theirs = conflict.sides.lines()
        marked, result = decode_lines(conflict.marked), decode_lines(text)
        blocks = marked_blocks(marked, conflict.sides)
        # Whatever is made of the hunks alone has each line between so few and so many times.
        fewest = Counter(split_lines(replace_blocks(marked, [(block, "") for block in blocks])))
        most = fewest + Counter(
            line
            for block in blocks
            for text in (block.ours, block.theirs)
            for line in split_lines(text)
        )
        for whose, side, other in (("the target's", ours, theirs), ("the change's", theirs, ours)):
            if count := _count_undone(base, side, other, result, fewest, most):
                yield (
                    f"the resolution of {file.path} also undoes {plural(count, 'line')} of "
                    f"{whose} edits outside the conflict"
                )


def _count_undone(
    base: Lines, side: Lines, other: Lines, result: Lines, fewest: Counter[str], most: Counter[str]
) -> int:
    """Count the lines of `side`'s clean edits at which `result` is the base again."""
    others, kept = differences(base, other), differences(base, result)
    in_side, in_result = Counter(side), Counter(result)
    count = 0
    for edit in differences(base, side):
        if any(edits_meeting(edits, edit.start, edit.end) for edits in (others, kept)):
            continue
        old, new = base[edit.start : edit.end], side[edit.new_start : edit.new_end]
        # The same edit may only have been lined up at another place.
        is_missing = any(in_result[line] < min(in_side[line], fewest[line]) for line in new)
        is_back = any(in_result[line] > max(in_side[line], most[line]) for line in old)
        if is_missing or is_back:
            count += max(len(old), len(new))
    return count
