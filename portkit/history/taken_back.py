"""Telling a change that upstream took and went on editing from one that it took out again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from portkit.diff.align import differences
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
    """Return the commit among `later` that took back a part of `edits` which `target` lacks."""
    lost = {edit.path: swaps for edit in edits if (swaps := list(_lost(repo, edit, target)))}
    made = {edit.path for edit in edits if edit.old is None}
    for step in later:
        for edit in step.edits if step.paths & lost.keys() else ():
            # To delete a whole file is no verdict on one change to it.
            if edit.path in lost and (edit.new or edit.path in made):
                before, after = _text(repo, edit.old), _text(repo, edit.new)
                for old, new in lost[edit.path]:
                    if new and after.count(new) >= before.count(new):
                        continue
                    if after.count(old) > before.count(old) if old else _drops(repo, step, new):
                        return step
    return None


def find_revert_since(repo: Repo, edits: Sequence[Edit], commit: str, onto: str) -> Step | None:
    """Like `find_revert`, for edits that came into the history of `onto` with `commit`."""
    paths = [edit.path for edit in edits] if len(edits) <= _MOST_PATHS else []
    later = read_steps(repo, commits_touching(repo, onto, [commit], paths, _MOST_COMMITS))
    return find_revert(repo, edits, later, repo.objects.tree_of(onto))


def _lost(repo: Repo, edit: Edit, target: str) -> Iterator[_Swap]:
    """Yield the swaps of `edit` whose result may not be in `target`."""
    entry = lookup(repo, target, edit.path)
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
    candidates = list(map(to_text, added))
    sample = sorted(lines, key=lambda line: (-len(line), line))[:_MOST_LINES_LIKENED]
    return not any(get_close_matches(to_text(line), candidates, 1, _ALIKE) for line in sample)


def _text(repo: Repo, entry: Entry | None) -> bytes:
    return _join(lines_of(repo, entry))


def _join(lines: list[bytes]) -> bytes:
    """Put a newline on both sides of each line, so that `count` finds only whole lines."""
    text = b"\n" + b"\n\n".join(lines) + b"\n"
    return text if _WORD.search(text) else b""
