"""Resolvers that look inside lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit.conflicts.resolvers.compare_lines import WORD, indent_of, nonblank
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.diff.align import clusters, differences
from portkit.diff.three_way import ConflictHunk, Lines
from portkit_runtime._format.lines import split_lines

_TEXT = re.compile(rf"(\s*)({WORD.pattern})")
_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_VALUES = re.compile(rf"(\s*)({_STRING}|{WORD.pattern})")
_PLAIN_STRING = re.compile(r"""^'([^'"\\]*)'$""")
_CODE = re.compile(rf"((?:\s|\\\r?\n)*)(#.*|{_STRING}|{WORD.pattern})")
# What parts two values. Without it, two edits are to one name, path, address or sum.
_APART = re.compile(r"[\n,;=|()\[\]{}]|\s\w|\w\s")
_MOST_LINES = 30
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")


class _Word(NamedTuple):
    space: str
    text: str


def formatting(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Take the other side where one only rewrapped or respaced the lines."""
    base, ours, theirs = (_without_layout(lines, site) for lines in hunk.lines())
    if theirs in (base, ours):
        return split_lines(hunk.ours)
    return split_lines(hunk.theirs) if ours == base else None


def words(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Merge edits to separate values on the same lines."""
    return _merge_words(hunk, site, lists=False) if all(side.strip() for side in hunk) else None


def lists(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Keep the items that both sides add to one list, dict or parameter list."""
    if site.is_prose or not site.sides.base or not (hunk.ours.strip() and hunk.theirs.strip()):
        return None
    return _merge_words(hunk, site, lists=True)


def _merge_words(hunk: ConflictHunk, site: Site, *, lists: bool) -> Lines | None:
    if _is_restructured(hunk):
        return None
    sides = base, ours, theirs = [
        _scan(side, _VALUES if site.is_python else _TEXT) for side in hunk
    ]
    texts = [[word.text for word in side] for side in sides]
    found = clusters(*(differences(texts[0], side) for side in texts[1:]), touching=True)
    merged: list[_Word] = []
    at = [0, 0, 0]
    mine_alone, yours_alone = set(), set()
    last = None
    joined = False
    for cluster in found:
        merged += map(_respaced, base[at[0] : cluster.base.start], ours[at[1] :], theirs[at[2] :])
        old, mine, yours = (text[part] for text, part in zip(texts, cluster, strict=True))
        taken = theirs[cluster.theirs] if mine == old else ours[cluster.ours]
        if mine == old:
            yours_alone.update(yours)
        elif yours == old:
            mine_alone.update(mine)
        elif mine != yours:
            if not lists or old:
                return None
            runs = taken, theirs[cluster.theirs]
            # Upstream's callers may pass its new parameters by position.
            first, second = runs if _in_parentheses(hunk, site, merged) else runs[::-1]
            line_break = "" if merged else "\r\n" if "\r\n" in hunk.ours else "\n"
            taken, yours = _join_items(first, second, line_break), mine
            if not taken:
                return None
            joined = True
        if mine != yours:
            gap = "".join(map("".join, base[at[0] : cluster.base.start]))
            if last == (mine != old) and not _APART.search(gap + base[cluster.base.start].space):
                return None
            last = mine == old
        if taken and old:
            firsts = (side[part.start] for side, part in zip(sides, cluster, strict=True))
            taken[0] = _Word(_respaced(*firsts).space, taken[0].text)
        merged += taken
        at = [part.stop for part in cluster]
    if lists and not joined:  # That is a merge by `words`, which may be switched off.
        return None
    merged += map(_respaced, base[at[0] :], ours[at[1] :], theirs[at[2] :])
    # A new word from both sides in different places is one idea written two ways.
    if any(text[0].isalpha() for text in (mine_alone & yours_alone).difference(texts[0])):
        return None
    return split_lines("".join(word.space + word.text for word in merged))


def _is_restructured(hunk: ConflictHunk) -> bool:
    """Whether the hunk is too long to line up by words, or a side opens a new block in it."""
    base, *sides = map(nonblank, hunk.lines())
    depths = set(map(indent_of, base))
    return len(base) > _MOST_LINES or any(
        0 < len(base) < len(side)
        and not depths.issuperset(map(indent_of, side))
        and any(line.rstrip().endswith(":") for line in side if line not in base)
        for side in sides
    )


def _in_parentheses(hunk: ConflictHunk, site: Site, before: list[_Word]) -> bool:
    """Whether the bracket that is open after the hunk's words `before` may be a round one."""
    lines, start, _ = site.place_of(hunk) or ([], 0, 0)
    depth = 0
    for word in reversed(_scan("".join(lines[:start]), _CODE) + before):
        depth += (word.text in _CLOSING) - (word.text in _OPENING)
        if depth < 0:
            return word.text == "("
    return True


def _join_items(first: list[_Word], second: list[_Word], space: str) -> list[_Word]:
    """Join two runs of items by `space`; empty if they are not whole items, or disagree on one."""
    one, other = _items(first), _items(second)
    if not one or not other:
        return []
    if {re.split("[=:]", item)[0] for item in one} & {re.split("[=:]", item)[0] for item in other}:
        return first if one >= other else second if other >= one else []
    if first[0].text == second[0].text == ",":
        return first + (second[1:] if first[-1].text == "," else second)
    if first[-1].text == second[-1].text == "," and "," not in (first[0].text, second[0].text):
        return [*first, _Word(space + second[0].space or " ", second[0].text), *second[1:]]
    return []


def _items(run: list[_Word]) -> set[str] | None:
    """Return the items in a run of words, unquoted; None if the run leaves its brackets."""
    items, depth = [""], 0
    for word in run:
        depth += (word.text in _OPENING) - (word.text in _CLOSING)
        if depth < 0:
            return None
        if word.text == "," and not depth:
            items.append("")
        else:
            items[-1] += word.text.strip("'\"")
    return None if depth else set(items) - {""}


def _respaced(base: _Word, ours: _Word, theirs: _Word) -> _Word:
    return ours if theirs.space == base.space else theirs


def _scan(text: str, pattern: re.Pattern[str]) -> list[_Word]:
    """Split `text` into words, with an empty last one that carries the trailing spaces."""
    body = text.rstrip()
    return [*map(_Word._make, pattern.findall(body)), _Word(text[len(body) :], "")]


def _without_layout(lines: Lines, site: Site) -> list[str]:
    """Return the words of `lines` without the layout that a formatter may change."""
    if not site.is_python:
        return [re.sub(r"(?<=\S)\s+", " ", line.rstrip()) for line in nonblank(lines)]
    found = _scan("".join(["\n", *lines]), _CODE)[:-1]
    depths = [0]
    for word in found:
        depths.append(depths[-1] + (word.text in _OPENING) - (word.text in _CLOSING))
    # A hunk may start inside brackets: the shallowest depth is taken for statement level.
    outermost = min(depths)
    kept: list[str] = []
    for word, depth in zip(found, depths, strict=False):
        starts_line = "\n" in word.space and "\\" not in word.space
        if depth == outermost and starts_line and not word.text.startswith("#"):
            kept.append("\n" + word.space.rpartition("\n")[2])
        if word.text in _CLOSING and kept[-1:] == [","] and "\n" in word.space:
            kept.pop()
        kept.append(_PLAIN_STRING.sub(r'"\1"', word.text.rstrip()))
    return kept
