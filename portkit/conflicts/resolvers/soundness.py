"""Refuse a resolution that breaks something which both sides had right."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from portkit.conflicts.moved_code import distinctive_lines
from portkit.conflicts.resolvers.compare_lines import alike, indent_of, nonblank
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.diff.three_way import ConflictHunk, Lines
from portkit.python.parse import compiles, parse
from portkit.python.pyflakes import find_problems
from portkit.text import to_bytes, to_text

_COMPOUND = re.compile(r"[^\W_]_\w|[a-z][A-Z]")
_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class _Block(NamedTuple):
    """The block that a statement is in, which the other side's new `def` or `if` may change."""

    header: str
    branch: str

    def is_like(self, other: _Block) -> bool:
        return self.branch == other.branch and (
            self.header.partition("(")[0] == other.header.partition("(")[0]
            or alike([self.header], [other.header])
        )


def is_sound(lines: Lines, site: Site) -> bool:
    """Whether the resolved `lines` are free of faults that neither side had."""
    text = "".join(lines)
    # A side whose last line has no ending would be run into the line put after it.
    if any(not line.endswith("\n") for line in lines[:-1]) or _doubles_a_line(lines, site):
        return False
    if site.is_prose:
        return True
    if _keeps_a_retired_name(text, site):
        return False
    if site.is_python:
        return _is_sound_python(text, site.path, site.sides)
    if not _stay_in_place(*map(_indented_blocks, (lines, *site.sides.lines()[1:]))):
        return False
    return _data_parses(text, site.path) or not _data_parses(site.sides.ours, site.path)


def _doubles_a_line(lines: Lines, site: Site) -> bool:
    """Whether the result holds twice an addition that both sides made, a little apart."""
    base, ours, theirs = (distinctive_lines(side) for side in site.sides.lines())
    counts = [Counter(map(str.strip, side)) for side in (lines, *site.sides.lines()[1:])]
    doubled = [
        line for line in ours & theirs - base if counts[0][line] > max(c[line] for c in counts[1:])
    ]
    return 2 * len(doubled) >= min(len(ours - base), len(theirs - base)) > 0


def _keeps_a_retired_name(text: str, site: Site) -> bool:
    """Whether the result uses a name, such as an option, that one side removed everywhere."""
    retired = _retired_names(site.sides)
    return bool(retired) and not retired.isdisjoint(re.findall(r"\w+", text))


@lru_cache(maxsize=1)
def _retired_names(sides: ConflictHunk) -> set[str]:
    base, ours, theirs = (set(re.findall(r"\w+", version)) for version in sides)
    return set(filter(_COMPOUND.search, base - (ours & theirs)))


def _data_parses(text: str, path: str) -> bool:
    try:
        if path.endswith((".json", ".ipynb")):
            json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_refuse_repeats)
        elif path.endswith(".toml"):
            import tomlkit

            tomlkit.parse(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError, KeyError):
        return False
    return True


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")


# A forecast's search meets the same conflict on many commits.
@lru_cache(maxsize=64)
def _is_sound_python(text: str, path: str, whole: ConflictHunk) -> bool:
    merged, ours, theirs = (_version(side, path) for side in (text, whole.ours, whole.theirs))
    if merged is None or ours is None or theirs is None or not compiles(merged.tree):
        return False
    if merged.problems and merged.problems - ours.problems:
        return False
    if merged.unset - ours.unset - theirs.unset:
        return False
    if merged.dead_code and merged.dead_code > max(ours.dead_code, theirs.dead_code):
        return False
    return _stay_in_place(merged.blocks, ours.blocks, theirs.blocks)


class _PythonVersion:
    """One version of a Python file. Each fact is worked out when it is first needed."""

    def __init__(self, text: str, path: str, tree: ast.Module) -> None:
        self._text, self._path, self.tree = text, path, tree

    @cached_property
    def problems(self) -> set[tuple[str, str]]:
        found = find_problems(self.tree, to_bytes(self._text), self._path)
        return {(problem.kind, problem.name) for problem in found}

    @cached_property
    def unset(self) -> set[str]:
        return _unset_attributes(self._text)

    @cached_property
    def dead_code(self) -> int:
        return _count_dead_code(self.tree)

    @cached_property
    def blocks(self) -> dict[str, _Block]:
        return _enclosing_blocks(self.tree, to_bytes(self._text))


# Each hunk's suggestion is judged against the same two sides.
@lru_cache(maxsize=4)
def _version(text: str, path: str) -> _PythonVersion | None:
    tree = parse(to_bytes(text))
    return None if tree is None else _PythonVersion(text, path, tree)


def _stay_in_place(places: dict[str, _Block], *sides: dict[str, _Block]) -> bool:
    """Whether each line is in the block that one of the sides has it in."""

    def stays(line: str, side: dict[str, _Block]) -> bool:
        place, before = places[line], side[line]
        # A header that this side has too is another block's, however alike the two read.
        return place == before or (place.header not in side and place.is_like(before))

    return all(
        any(stays(line, side) for side in sides if line in side)
        for line in places
        if any(line in side for side in sides)
    )


def _unset_attributes(text: str) -> set[str]:
    """Return the attributes that are read from `self` but not defined in the file."""
    defined = re.findall(r"(?:self\.|^[ \t]+)(\w+) ?(?::|=(?!=))|\bdef (\w+)", text, re.MULTILINE)
    return set(re.findall(r"\bself\.(\w+)", text)).difference(*defined)


def _count_dead_code(tree: ast.Module) -> int:
    """Count what is valid but never meant: code after a `return`, and repeated keys."""
    count = sum(isinstance(node, _JUMPS) for _, _, block in _blocks(tree) for node in block[:-1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            keys = [ast.dump(key) for key in node.keys if key]
            count += len(keys) - len(set(keys))
    return count


def _blocks(tree: ast.Module) -> Iterator[tuple[ast.AST, str, list[ast.stmt]]]:
    """Yield each list of statements, with the node and the field that hold it."""
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        todo += getattr(node, "handlers", []) + getattr(node, "cases", [])
        for branch in ("body", "orelse", "finalbody"):
            if block := getattr(node, branch, None):
                todo += block
                yield node, branch, block


def _enclosing_blocks(tree: ast.Module, source: bytes) -> dict[str, _Block]:
    """Map the first line of each statement to its block, where that line is unique."""
    lines = ["", *(to_text(line.strip()) for line in source.splitlines())]
    counts = Counter(lines)
    return {
        line: _Block(lines[getattr(node, "lineno", 0)], branch)
        for node, branch, block in _blocks(tree)
        for statement in block
        if counts[line := lines[statement.lineno]] == 1
    }


def _indented_blocks(lines: Lines) -> dict[str, _Block]:
    """As `_enclosing_blocks`, for a language of which only the indentation is understood."""
    counts = Counter(map(str.strip, lines))
    places = {}
    above = [(-1, "")]
    for line in nonblank(lines):
        depth, text = len(indent_of(line)), line.strip()
        if text.startswith(("#", "//")):
            continue
        while above[-1][0] >= depth:
            above.pop()
        if counts[text] == 1:
            places[text] = _Block(above[-1][1], "body")
        above.append((depth, text))
    return places
