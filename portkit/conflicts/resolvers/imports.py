"""Merge Python imports by the names that they bind."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from portkit.conflicts.resolvers.compare_lines import indent_of
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.diff.three_way import ConflictHunk, Lines, Piece, hunks_in
from portkit.python.parse import parse
from portkit.text import to_bytes

_OPEN = re.compile(r"^[ \t]*from [\w.]+ import \([\w\s,]*\Z", re.MULTILINE)
_FROM = re.compile(r"^[ \t]*from ([\w.]+) import ", re.MULTILINE)
_LINE_LENGTH = 79


class _Item(NamedTuple):
    """An import statement, or a comment or blank line between two."""

    lines: Lines
    names: tuple[str, ...] = ()


class _Key(NamedTuple):
    head: str
    """`from module`, `import module`, or the comment or blank line itself."""
    repeat: int


_Block = dict[_Key, _Item]
T = TypeVar("T")


def whole_imports(pieces: Sequence[Piece]) -> list[Piece]:
    """Widen each hunk that cuts through a bracketed import to the whole statement."""
    widened: list[Piece] = []
    statement: list[Piece] = []
    for piece in pieces:
        statement.append(piece)
        if not hunks_in(statement):
            if not _is_open(_side(statement, 0)):
                widened += statement
                statement = []
            continue
        hunk = ConflictHunk(*(_side(statement, side) for side in range(3)))
        if not any(map(_is_open, hunk)):
            widened.append(hunk)
            statement = []
    return widened + statement


def imports(hunk: ConflictHunk, site: Site) -> Lines | None:
    """Add and remove the names that the change did, keeping the target's comments and order."""
    if not site.is_python:
        return None
    base, ours, theirs = (_read(lines) for lines in _follow_moves(hunk, site).lines())
    if base is None or ours is None or theirs is None:
        return None
    items = [item for block in (base, ours, theirs) for item in block.values() if item.names]
    if len({indent_of(item.lines[0]) for item in items}) != 1:
        return None
    merged = []
    for key in _ordered(list(ours), list(theirs), _statement_order):
        lines = _merge_item(key.head, base.get(key), ours.get(key), theirs.get(key))
        if lines is None:
            return None
        merged += lines
    return merged


@lru_cache(maxsize=1)
def _moved_modules(base: str, ours: str) -> dict[str, str]:
    """Map each module that the base imports from to its new name. Every hunk of a file asks."""
    before, after = (set(_FROM.findall(text)) for text in (base, ours))
    moves = {}
    for old in before - after:
        homes = [new for new in after - before if new.split(".")[-1] == old.split(".")[-1] != ""]
        if len(homes) == 1:
            moves[old] = homes[0]
    return moves


def _follow_moves(hunk: ConflictHunk, site: Site) -> ConflictHunk:
    """Respell the base's and the change's imports from a module that the target has moved.

    It has moved if the file now imports from one of the same name in another package instead.
    """
    moves = _moved_modules(site.sides.base, site.sides.ours)

    def respell(text: str) -> str:
        return _FROM.sub(lambda m: m[0].replace(f" {m[1]} ", f" {moves.get(m[1], m[1])} ", 1), text)

    return ConflictHunk(respell(hunk.base), hunk.ours, respell(hunk.theirs))


def _side(pieces: list[Piece], side: int) -> str:
    return "".join(piece if isinstance(piece, str) else piece[side] for piece in pieces)


def _is_open(text: str) -> bool:
    return "import" in text and bool(_OPEN.search(re.sub(r"#.*", "", text)))


def _read(lines: Lines) -> _Block | None:
    """Parse `lines` into items; None unless all are imports, comments or blank."""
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
        block[_Key(key, sum(other.head == key for other in block))] = item
        at += len(item.lines)
    return block


def _ordered(ours: list[T], theirs: list[T], rank: Callable[[T], tuple[int, str]]) -> list[T]:
    """Merge two lists in the target's order, each new item after its neighbour in the change."""
    merged = list(ours)
    at = 0
    for item in theirs:
        if item in merged:
            at = merged.index(item) + 1
            continue
        # What only the target has at that place stays first if it sorts first.
        while at < len(merged) and merged[at] not in theirs and rank(merged[at]) < rank(item):
            at += 1
        merged.insert(at, item)
        at += 1
    return merged


def _statement_order(key: _Key) -> tuple[int, str]:
    """Return a sort key: `import x`, then `from x`, then a comment or blank line."""
    return {"import": 0, "from": 1}.get(key.head.partition(" ")[0], 2), key.head.lower()


def _name_order(name: str) -> tuple[int, str]:
    """Return isort's sort key: constants, classes, then the rest."""
    return (0 if name.isupper() else 1 if name[0].isupper() else 2), name.lower()


def _merge_item(
    head: str, base: _Item | None, ours: _Item | None, theirs: _Item | None
) -> Lines | None:
    if theirs in (base, ours):
        return ours.lines if ours else []
    if ours == base:
        return theirs.lines if theirs else []
    old, mine, yours = (list(item.names) if item else [] for item in (base, ours, theirs))
    names = [
        name
        for name in _ordered(mine, yours, _name_order)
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
    return _write(head, names, [item.lines for item in sides])


def _write(head: str, names: list[str], models: list[Lines]) -> Lines:
    """Format an import statement in the layout of the statements `models`."""
    first = models[0][0]
    indent, ending = indent_of(first), "\r\n" if first.endswith("\r\n") else "\n"
    width = max(_LINE_LENGTH, *(len(line.rstrip()) for model in models for line in model))
    start = f"{indent}{head} import "
    hanging = [model[0].rstrip().endswith("(") for model in models]
    if len(start + ", ".join(names)) <= width and not hanging[0]:
        lines = [start + ", ".join(names)]
    elif any(hanging) or all(len(model) == 1 for model in models):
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
