"""How each ported commit differs from its source."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from portkit.diff.align import differences
from portkit.diff.unified import with_context
from portkit.git.diff import tree_patches
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.model import Record

_Trees = tuple[str, str]


class SourceComparison(NamedTuple):
    """A ported commit's patch, and how it differs from its source's."""

    verdict: str = ""
    patch: str = ""
    interdiff: str = ""
    """A diff of the source's patch against the ported one, when their edits differ."""


def compare_with_sources(repo: Repo | None, records: Sequence[Record]) -> list[SourceComparison]:
    if repo is None:
        return [SourceComparison() for _ in records]
    steps = [(_source_step(repo, record), _step_of(repo, record.ported)) for record in records]
    patches = tree_patches(repo, [step for pair in steps for step in pair if step])
    return [
        _compare(patches[source] if source else None, patches[ported])
        if ported
        else SourceComparison()
        for source, ported in steps
    ]


def _source_step(repo: Repo, record: Record) -> _Trees | None:
    if change := record.change:
        return (change.base, change.tree) if change.base and change.tree else None
    # In saved results, only a plain commit's id says what the whole source was.
    return None if record.pull_request or record.sources else _step_of(repo, record.source)


def _step_of(repo: Repo, oid: str | None) -> _Trees | None:
    if not oid or not (found := find_commit(repo, oid)):
        return None
    commit = repo.objects.commit(found)
    parent = find_commit(repo, commit.parents[0]) if commit.parents else None
    return repo.objects.tree_of(parent) if parent else repo.empty_tree, commit.tree


def _compare(source: str | None, ported: str) -> SourceComparison:
    if source is None:
        return SourceComparison(patch=ported)
    old, new = _without_positions(source), _without_positions(ported)
    if old == new:
        return SourceComparison("same as its source", ported)
    if _edits(old) == _edits(new):
        return SourceComparison("same edits, other context", ported)
    return SourceComparison("differs from its source", ported, _interdiff(old, new))


def _without_positions(patch: str) -> list[str]:
    patch = re.sub(r"(?m)^(index|similarity index) .*\n|^--- .*\n\+\+\+ .*\n(?=@@)", "", patch)
    return re.sub(r"(?m)^@@ .*", "@@", patch).rstrip("\n").split("\n")


def _edits(lines: list[str]) -> list[str]:
    return [line for line in lines if line and not line.startswith((" ", "@@"))]


def _interdiff(old: list[str], new: list[str]) -> str:
    """The hunks between two patches, each headed by the file that it is in, or else by `@@`."""
    shown, done = [], 0
    for covered, signed in with_context(old, new, differences(old, new)):
        if skipped := old[done : covered.start]:
            files = [line for line in skipped if line.startswith("diff --git ")]
            shown.append(files[-1] if files else "@@")
        for sign, line in signed:
            is_heading = sign == " " and line.startswith("diff --git ")
            shown.append(line if is_heading else sign + line)
        done = covered.end
    return "\n".join(shown)
