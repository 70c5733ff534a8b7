"""Telling a change that upstream took and went on editing from one that it took out again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from portkit.diff.align import differences
from portkit.git.diff import renames
from portkit.git.log import commits_touching
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.history.classified_commits import Step, read_steps
from portkit.history.fingerprints import delta, lines_of
from portkit.model import Edit, Entry
from portkit.text import to_text

_WORD = re.compile(rb"\w")
_ALIKE = 0.7
_MOST_LINES_LIKENED = 50
_MOST_COMMITS = 100_000
_MOST_PATHS = 1000


class _Swap(NamedTuple):
    """Lines that a change took out of one place, and those it put there; empty if wordless."""

    old: bytes
    new: bytes


def find_revert(
    repo: Repo, edits: Sequence[Edit], later: Iterable[Step], target: str
) -> Step | None:
    """Return the last commit that took back a part of `edits` which `target` lacks.

    `later` is oldest first.
    """
    names = {edit.path: edit for edit in edits}
    history: list[tuple[Step, Edit, Edit]] = []
    for step in later:
        touched = [edit for edit in step.edits if edit.path in names]
        moved = _moved(repo, step, touched)
        for edit in touched:
            ours = names[edit.path]
            if edit.path in moved:
                entry = lookup(repo, step.commit.tree, moved[edit.path])
                history.append((step, ours, Edit(edit.path, edit.old, entry)))
                names[moved[edit.path]] = names.pop(edit.path)
            # To delete a whole file is no verdict on one change to it.
            elif edit.new or ours.old is None:
                history.append((step, ours, edit))
    lost = {
        ours.path: list(_lost(repo, ours, lookup(repo, target, n))) for n, ours in names.items()
    }
    for step, ours, edit in reversed(history):
        if swaps := lost.get(ours.path):
            before, after = _text(repo, edit.old), _text(repo, edit.new)
            for old, new in swaps:
                if new and after.count(new) >= before.count(new):
                    continue
                if after.count(old) > before.count(old) if old else _drops(repo, step, new):
                    return step
    return None


def find_revert_since(repo: Repo, edits: Sequence[Edit], commit: str, onto: str) -> Step | None:
    """Like `find_revert`, for edits that came into the history of `onto` with `commit`."""
    paths: set[str] = set()
    later: list[Step] = []
    more = {edit.path for edit in edits}
    while more - paths:
        paths |= more
        limit = sorted(paths) if len(paths) <= _MOST_PATHS else []
        later = read_steps(repo, commits_touching(repo, onto, [commit], limit, _MOST_COMMITS))
        for step in later:
            more.update(_moved(repo, step, [e for e in step.edits if e.path in paths]).values())
    return find_revert(repo, edits, reversed(later), repo.objects.tree_of(onto))


def _moved(repo: Repo, step: Step, edits: list[Edit]) -> dict[str, str]:
    """Map the paths of those `edits` that are one half of a rename to their new names."""
    gone = {edit.path for edit in edits if edit.new is None}
    if not gone or all(edit.old for edit in step.edits):
        return {}
    known = repo.shared(_known_renames)
    if step.oid not in known:
        known[step.oid] = renames(repo, step.base, step.commit.tree)
    return {old: new for old, new in known[step.oid] if old in gone}


def _known_renames(repo: Repo) -> dict[str, list[tuple[str, str]]]:
    return {}


def _lost(repo: Repo, edit: Edit, entry: Entry | None) -> Iterator[_Swap]:
    """Yield the swaps of `edit` whose result may not be in `entry`, the target's version."""
    if entry == edit.new:
        return
    before, after = lines_of(repo, edit.old), lines_of(repo, edit.new)
    then, now = _join(after), _text(repo, entry)
    for start, end, new_start, new_end in differences(before, after):
        old, new = _join(before[start:end]), _join(after[new_start:new_end])
        if new:
            in_doubt = now.count(new) < then.count(new)
        else:  # Deleted lines may have come back, and been edited since.
            in_doubt = old not in then or now.count(old) > then.count(old)
        if in_doubt:
            yield _Swap(old, new)


def _drops(repo: Repo, step: Step, block: bytes) -> bool:
    """Whether `step` removes every line of `block`, and neither moves nor rewrites any."""
    lines = {line.strip() for line in block.split(b"\n") if _WORD.search(line)}
    change = delta(repo, step.edits).items()
    if not lines <= {line.strip() for (_, line), more in change if more < 0}:
        return False
    added = {line.strip() for (_, line), more in change if more > 0}
    if lines & added:
        return False
    from difflib import get_close_matches

    candidates = list(map(to_text, added))
    sample = sorted(lines, key=lambda line: (-len(line), line))[:_MOST_LINES_LIKENED]
    return not any(get_close_matches(to_text(line), candidates, 1, _ALIKE) for line in sample)


def _text(repo: Repo, entry: Entry | None) -> bytes:
    return _join(lines_of(repo, entry))


def _join(lines: list[bytes]) -> bytes:
    """Put a newline on both sides of each line, so that `count` finds only whole lines."""
    text = b"\n" + b"\n\n".join(lines) + b"\n"
    return text if _WORD.search(text) else b""
