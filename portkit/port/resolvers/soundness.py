"""Refuse a resolution that breaks something which both sides had right."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from portkit.checks.pynames import PARSE_ERRORS, find_problems, parse
from portkit.git.process import to_bytes, to_text
from portkit.port.hunks import Lines
from portkit.port.resolvers.edits import Site, alike
from portkit.port.resolvers.moves import telling

_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class _Place(NamedTuple):
    """The block that a statement is in. One side's new `def` or `if` can capture the other's."""

    header: str
    branch: str

    def is_like(self, other: _Place) -> bool:
        return self.branch == other.branch and (
            self.header.partition("(")[0] == other.header.partition("(")[0]
            or alike([self.header], [other.header])
        )


def is_sound(lines: Lines, site: Site) -> bool:
    text = "".join(lines)
    # A side whose last line has no ending would be run into the line put after it.
    if any(not line.endswith("\n") for line in lines[:-1]) or _doubles_a_line(lines, site):
        return False
    if site.is_python:
        return _is_sound_python(text, site)
    return _data_parses(text, site.path) or not _data_parses(site.sides.ours, site.path)


def _doubles_a_line(lines: Lines, site: Site) -> bool:
    """Both sides made the same addition, a little apart."""
    base, ours, theirs = (telling(side) for side in site.sides.lines())
    counts = [Counter(map(str.strip, side)) for side in (lines, *site.sides.lines()[1:])]
    doubled = [
        line for line in ours & theirs - base if counts[0][line] > max(c[line] for c in counts[1:])
    ]
    return 2 * len(doubled) >= min(len(ours - base), len(theirs - base)) > 0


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


def _is_sound_python(text: str, site: Site) -> bool:
    versions = (text, site.sides.ours, site.sides.theirs)
    sources = [to_bytes(version) for version in versions]
    tree, ours, theirs = map(parse, sources)
    if tree is None or ours is None or theirs is None or not _compiles(tree):
        return False
    problems = _problems(tree, sources[0], site.path)
    if problems and problems - _problems(ours, sources[1], site.path):
        return False
    unset = [_unset_attributes(version) for version in versions]
    if unset[0] - unset[1] - unset[2]:
        return False
    slips = _slips(tree)
    if slips and slips > max(_slips(ours), _slips(theirs)):
        return False
    places, *sides = map(_places, (tree, ours, theirs), sources)
    return all(
        any(place.is_like(side[line]) for side in sides if line in side)
        for line, place in places.items()
        if any(line in side for side in sides)
    )


def _compiles(tree: ast.Module) -> bool:
    """The parser lets a repeated argument and a stray `return` through."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(tree, "merged", "exec", dont_inherit=True)
    except PARSE_ERRORS:
        return False
    return True


def _problems(tree: ast.Module, source: bytes, path: str) -> set[tuple[str, str]]:
    return {(problem.kind, problem.name) for problem in find_problems(tree, source, path)}


def _unset_attributes(text: str) -> set[str]:
    """What is read from `self` but not defined in the file, as is usual for what is inherited."""
    defined = re.findall(r"(?:self\.|^[ \t]+)(\w+) ?(?::|=(?!=))|\bdef (\w+)", text, re.MULTILINE)
    return set(re.findall(r"\bself\.(\w+)", text)).difference(*defined)


def _slips(tree: ast.Module) -> int:
    """Count what is valid but never meant: code after a `return`, and repeated keys."""
    count = sum(isinstance(node, _JUMPS) for _, _, block in _blocks(tree) for node in block[:-1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            keys = [ast.dump(key) for key in node.keys if key]
            count += len(keys) - len(set(keys))
    return count


def _blocks(tree: ast.Module) -> Iterator[tuple[ast.AST, str, list[ast.stmt]]]:
    """Each list of statements, with the node and the field that hold it."""
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        todo += getattr(node, "handlers", []) + getattr(node, "cases", [])
        for branch in ("body", "orelse", "finalbody"):
            if block := getattr(node, branch, None):
                todo += block
                yield node, branch, block


def _places(tree: ast.Module, source: bytes) -> dict[str, _Place]:
    """Where each statement stands, for those that their first line identifies."""
    lines = ["", *(to_text(line.strip()) for line in source.splitlines())]
    counts = Counter(lines)
    return {
        line: _Place(lines[getattr(node, "lineno", 0)], branch)
        for node, branch, block in _blocks(tree)
        for statement in block
        if counts[line := lines[statement.lineno]] == 1
    }
