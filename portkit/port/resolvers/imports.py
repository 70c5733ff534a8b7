"""Merge Python imports by the names that they bind."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from portkit.checks.pynames import parse
from portkit.git.process import to_bytes
from portkit.port.hunks import Hunk, Lines, Piece, split_lines
from portkit.port.resolvers.edits import Site, indent_of

_OPENS = re.compile(r"\s*from\s+\S+\s+import\s*\([^)]*$")
_LINE_LENGTH = 79


class _Item(NamedTuple):
    """An import statement, or a comment or blank line between two."""

    lines: Lines
    names: tuple[str, ...] = ()


_Block = dict[tuple[str, int], _Item]
"""Items in order, under their module or text and the number of earlier items with that key."""


def whole_imports(pieces: Sequence[Piece]) -> list[Piece]:
    """Widen each hunk that cuts through a bracketed import to the whole statement."""
    widened: list[Piece] = []
    statement: list[Piece] = []
    for piece in pieces:
        statement.append(piece)
        if any(_is_open(_side(statement, at)) for at in range(3)):
            continue
        if any(isinstance(part, Hunk) for part in statement):
            widened.append(Hunk(*("".join(_side(statement, at)) for at in range(3))))
        else:
            widened += statement
        statement = []
    return widened + statement


def imports(hunk: Hunk, site: Site) -> list[Piece] | None:
    """Add and remove the names that the change did, keeping the target's comments and order."""
    if not site.is_python:
        return None
    base, ours, theirs = (_read(lines) for lines in hunk.lines())
    if base is None or ours is None or theirs is None:
        return None
    items = [item for block in (base, ours, theirs) for item in block.values() if item.names]
    if len({indent_of(item.lines[0]) for item in items}) != 1:
        return None
    pieces: list[Piece] = []
    for key in _ordered(list(ours), list(theirs), list(base)):
        lines = _merge_item(key[0], base.get(key), ours.get(key), theirs.get(key), site)
        if lines is None:
            return None
        pieces += lines
    return pieces


def _side(pieces: list[Piece], side: int) -> Lines:
    return split_lines("".join(p if isinstance(p, str) else p[side] for p in pieces))


def _is_open(lines: Lines) -> bool:
    for line in reversed(lines):
        code = line.partition("#")[0]
        if _OPENS.match(code):
            return True
        if not re.fullmatch(r"[\w\s,]*", code):
            break
    return False


def _read(lines: Lines) -> _Block | None:
    """None unless `lines` are nothing but imports, comments and blank lines."""
    tree = parse(to_bytes(textwrap.dedent("".join(lines))))
    if tree is None:
        return None
    starts = {node.lineno - 1: node for node in tree.body}
    if len(starts) != len(tree.body):
        return None
    block: _Block = {}
    at = 0
    while at < len(lines):
        node = starts.get(at)
        if node is None:
            key, item = lines[at], _Item(lines[at : at + 1])
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = tuple(ast.unparse(alias) for alias in node.names)
            item = _Item(lines[at : node.end_lineno], names)
            key = ast.unparse(node)
            key = key.partition(" import ")[0] if isinstance(node, ast.ImportFrom) else key
        else:
            return None
        block[key, sum(other == key for other, _ in block)] = item
        at += len(item.lines)
    return block


def _ordered(ours: list, theirs: list, base: list) -> list:
    """The target's order, with each new item after the one that it follows in the change."""
    merged = list(ours)
    at = 0
    for item in theirs:
        if item in merged:
            at = merged.index(item) + 1
            continue
        # Past what only the target has there, for as long as that keeps the list sorted.
        while at < len(merged) and merged[at] not in theirs and _sorts_before(merged[at], item):
            at += 1
        merged.insert(at, item)
        at += 1
    return merged


def _sorts_before(one, other) -> bool:
    if isinstance(one, tuple):
        a, b = one[0], other[0]
        if not a.startswith(("from ", "import ")) or not b.startswith(("from ", "import ")):
            return bool(a.strip()) and False
        return (a.startswith("from "), a.lower()) < (b.startswith("from "), b.lower())
    return (not one.isupper(), not one[0].isupper(), one.lower()) < (
        not other.isupper(),
        not other[0].isupper(),
        other.lower(),
    )


def _merge_item(
    head: str, base: _Item | None, ours: _Item | None, theirs: _Item | None, site: Site
) -> Lines | None:
    if theirs in (base, ours):
        return ours.lines if ours else []
    if ours == base:
        return theirs.lines if theirs else []
    old, mine, yours = (list(item.names) if item else [] for item in (base, ours, theirs))
    names = [
        name
        for name in _ordered(mine, yours, old)
        if name not in old or (name in mine and name in yours)
    ]
    sides = [item for item in (ours, theirs) if item]
    comments = [re.findall(r"#.*\S", "".join(item.lines)) for item in sides]
    if not names:
        return []
    for item, own in zip(sides, comments, strict=True):
        if set(names) == set(item.names) and all(not other or other == own for other in comments):
            return item.lines
    if any(comments):
        return None
    return _write(head, names, [item.lines for item in sides], site)


def _write(head: str, names: list[str], models: list[Lines], site: Site) -> Lines:
    """Lay the statement out as its `models` are."""
    first = models[0][0]
    indent, ending = indent_of(first), "\r\n" if first.endswith("\r\n") else "\n"
    width = max(_LINE_LENGTH, *(len(line.rstrip()) for model in models for line in model))
    start = f"{indent}{head} import "
    hanging = any(model[0].rstrip().endswith("(") for model in models)
    if len(start + ", ".join(names)) <= width and not models[0][0].rstrip().endswith("("):
        lines = [start + ", ".join(names)]
    elif hanging or all(len(model) == 1 for model in models):
        lines = [f"{start}(", *(f"{indent}    {name}," for name in names), f"{indent})"]
    else:
        lines = [f"{start}({names[0]}"]
        for name in names[1:]:
            if len(f"{lines[-1]}, {name},") <= width:
                lines[-1] += f", {name}"
            else:
                lines[-1:] = [f"{lines[-1]},", " " * (len(start) + 1) + name]
        lines[-1] += ")"
    return [line + ending for line in lines]
