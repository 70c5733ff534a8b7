"""Refuse a resolution that breaks something which both sides had right."""

from __future__ import annotations

import ast
import json
from collections import Counter
from collections.abc import Iterator

from portkit.checks.pynames import PARSE_ERRORS, find_problems, parse
from portkit.git.process import to_bytes
from portkit.port.hunks import Lines
from portkit.port.resolvers.edits import Site, alike
from portkit.port.resolvers.moves import telling

_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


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
    sources = [to_bytes(version) for version in (text, site.sides.ours, site.sides.theirs)]
    tree, ours, theirs = map(parse, sources)
    if tree is None or ours is None or theirs is None or not _compiles(tree):
        return False
    if problems := _problems(tree, sources[0], site.path):
        if problems - _problems(ours, sources[1], site.path):
            return False
    if _slips(tree) - _slips(ours) - _slips(theirs):
        return False
    places = [_places(*pair) for pair in zip((tree, ours, theirs), sources, strict=True)]
    return all(
        any(_same_place(place, side[line]) for side in places[1:] if line in side)
        for line, place in places[0].items()
        if line in places[1] or line in places[2]
    )


def _compiles(tree: ast.Module) -> bool:
    """The parser lets a repeated argument and a stray `return` through."""
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(tree, "merged", "exec", dont_inherit=True)
    except PARSE_ERRORS:
        return False
    return True


def _problems(tree: ast.Module, source: bytes, path: str) -> set[tuple[str, str]]:
    found = find_problems(tree, source, path)
    return {(problem.kind, problem.name) for problem in found if problem.kind != "starred"}


def _slips(tree: ast.Module) -> Counter[str]:
    """Valid Python that two edits can make by accident."""
    slips: Counter[str] = Counter()
    bound, used = set(), set()
    for node in ast.walk(tree):
        for _, block in _blocks(node):
            slips["unreachable"] += sum(isinstance(first, _JUMPS) for first in block[:-1])
        if isinstance(node, ast.Dict):
            keys = [ast.dump(key) for key in node.keys if key]
            slips["repeated key"] += len(keys) - len(set(keys))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            bound.add(node.name)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            (bound if isinstance(node.ctx, ast.Store) else used).add(node.attr)
    return slips + Counter(f"self.{name} is never set" for name in used - bound)


def _blocks(node: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    for name in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, name, None), list):
            yield name, block


def _places(tree: ast.Module, source: bytes) -> dict[bytes, tuple[str, bytes]]:
    """For each statement that its first line identifies, the branch and header that it is under."""
    lines = [line.strip() for line in source.splitlines()]
    counts = Counter(lines)
    return {
        line: (branch, lines[node.lineno - 1] if hasattr(node, "lineno") else b"")
        for node in ast.walk(tree)
        for branch, block in _blocks(node)
        for statement in block
        if counts[line := lines[statement.lineno - 1]] == 1
    }


def _same_place(one: tuple[str, bytes], other: tuple[str, bytes]) -> bool:
    if one == other:
        return True
    a, b = ([x[1].decode(errors="replace")] for x in (one, other))
    return one[0] == other[0] and (alike(a, b) or a[0].split("(")[0] == b[0].split("(")[0])
