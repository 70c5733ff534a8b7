"""Resolvers that look inside lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit.port.align import clusters, differences
from portkit.port.hunks import Hunk, Lines, split_lines
from portkit.port.resolvers.edits import Site, filled

# A version or a decimal is one word: half of each side's would be a number nobody wrote.
_WORD = r"\w*\d(?:\.\d\w*)+|\w+|[-+*/<>=!:&|%]+|\S"
_TEXT = re.compile(rf"(\s*)({_WORD})")
_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_CODE = re.compile(rf"((?:\s|\\\r?\n)*)(#.*|{_STRING}|{_WORD})")
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_END = ""


class _Word(NamedTuple):
    space: str
    text: str


def formatting(hunk: Hunk, site: Site) -> Lines | None:
    """One side only rewrapped or respaced the lines, or both mean the same."""
    base, ours, theirs = (_meaning(lines, site) for lines in hunk.lines())
    if theirs in (base, ours):
        return split_lines(hunk.ours)
    return split_lines(hunk.theirs) if ours == base else None


def words(hunk: Hunk, site: Site) -> Lines | None:
    """The sides changed different words of the same lines."""
    if not all(filled(lines) for lines in hunk.lines()):
        return None
    base, ours, theirs = (_scan(lines, _TEXT) for lines in hunk.lines())
    texts = [[word.text for word in side] for side in (base, ours, theirs)]
    merged: list[_Word] = []
    at = [0, 0, 0]
    found = clusters(differences(texts[0], texts[1]), differences(texts[0], texts[2]))
    for cluster in [*found, None]:
        stop = cluster.base.start if cluster else len(base)
        for step in range(stop - at[0]):
            old, one, other = base[at[0] + step], ours[at[1] + step], theirs[at[2] + step]
            merged.append(_Word(_space(old.space, one.space, other.space), old.text))
        if cluster is None:
            break
        before, mine, yours = (text[part] for text, part in zip(texts, cluster, strict=True))
        if mine == before:
            taken, left = theirs[cluster.theirs], ours[cluster.ours.start]
        elif yours in (before, mine):
            taken, left = ours[cluster.ours], theirs[cluster.theirs.start]
        else:
            return None
        if taken and before:
            space = _space(base[cluster.base.start].space, left.space, taken[0].space)
            taken[0] = _Word(space, taken[0].text)
        merged += taken
        at = [part.stop for part in cluster]
    return split_lines("".join(word.space + word.text for word in merged))


def _space(base: str, ours: str, theirs: str) -> str:
    return ours if theirs == base else theirs


def _scan(lines: Lines, pattern: re.Pattern[str]) -> list[_Word]:
    """The words of `lines`, then an empty one that carries the last spaces."""
    text = "".join(lines)
    body = text.rstrip()
    return [*map(_Word._make, pattern.findall(body)), _Word(text[len(body) :], _END)]


def _meaning(lines: Lines, site: Site) -> list[str]:
    """What is left of `lines` when the layout that a formatter may change is taken away."""
    if not site.is_python:
        return [re.sub(r"(?<=\S)\s+", " ", line.rstrip()) for line in filled(lines)]
    found = _scan(["\n", *lines], _CODE)[:-1]
    depths = [0]
    for word in found:
        depths.append(depths[-1] + (word.text in _OPENING) - (word.text in _CLOSING))
    # A hunk may start inside brackets: the shallowest depth is taken for statement level.
    outermost = min(depths)
    kept: list[str] = []
    for word, depth in zip(found, depths, strict=False):
        if depth == outermost and "\n" in word.space and "\\" not in word.space:
            kept.append("\n" + word.space.rpartition("\n")[2])
        if word.text in _CLOSING and kept[-1:] == [","] and "\n" in word.space:
            kept.pop()
        kept.append(word.text.rstrip())
    return kept
