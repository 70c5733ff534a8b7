"""Refuse a resolution that breaks something which both sides had right."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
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
    merged, base, ours, theirs = (
        {word for word in set(re.findall(r"\w+", version)) if _COMPOUND.search(word)}
        for version in (text, *site.sides)
    )
    return bool(merged & base - (ours & theirs))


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
    versions = (text, whole.ours, whole.theirs)
    sources = [to_bytes(version) for version in versions]
    tree, ours, theirs = map(parse, sources)
    if tree is None or ours is None or theirs is None or not compiles(tree):
        return False
    problems = _problems(tree, sources[0], path)
    if problems and problems - _problems(ours, sources[1], path):
        return False
    unset = [_unset_attributes(version) for version in versions]
    if unset[0] - unset[1] - unset[2]:
        return False
    dead_code = _count_dead_code(tree)
    if dead_code and dead_code > max(_count_dead_code(ours), _count_dead_code(theirs)):
        return False
    return _stay_in_place(*map(_enclosing_blocks, (tree, ours, theirs), sources))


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


def _problems(tree: ast.Module, source: bytes, path: str) -> set[tuple[str, str]]:
    return {(problem.kind, problem.name) for problem in find_problems(tree, source, path)}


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
