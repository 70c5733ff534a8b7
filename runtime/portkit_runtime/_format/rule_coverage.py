"""Finding the code in a match that its pattern does not account for.

ast-grep lets a node have more than the pattern shows: further children at its end, comments, and
keywords such as `async`. A rewrite replaces the whole node, and would delete them.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_WILDCARD = re.compile(r"(\$\$\$|\$\$?(?=[A-Z_]))([A-Z_][A-Z0-9_]*)?")
_TOKEN = re.compile(r"\w+|[^\s,;\\]")
"""Separators are left out: a trailing comma is no code of its own."""


def unmatched(node: SgNode, match: Mapping[str, Any], rewrite: str) -> str:
    """What the node has beyond the rule's patterns and rewrite. A `kind` alone takes it whole."""
    tokens = list(_TOKEN.finditer(node.text()))
    surplus = []
    for pattern in _patterns(match):
        if (covered := _covered(node, pattern, rewrite)) is None:
            continue
        left = Counter(_TOKEN.findall(covered))
        extra = []
        for token in tokens:
            left[token[0]] -= 1
            if left[token[0]] < 0:
                extra.append(token)
        surplus.append(node.text()[extra[0].start() : extra[-1].end()] if extra else "")
    return min(surplus, key=len, default="")


def _patterns(match: Mapping[str, Any]) -> Iterator[str | dict[str, Any]]:
    """The patterns that the matched node itself may fit."""
    if "pattern" in match:
        yield match["pattern"]
    for part in (*match.get("all", ()), *match.get("any", ())):
        yield from _patterns(part)


def _covered(node: SgNode, pattern: str | dict[str, Any], rewrite: str) -> str | None:
    """The pattern with what it captures written in, or None if the node does not fit it."""
    numbers = itertools.count()

    def capturing(wildcard: re.Match[str]) -> str:
        is_named = wildcard[2] and not wildcard[2].startswith("_")
        return wildcard[0] if is_named else f"{wildcard[1]}UNNAMED{next(numbers)}"

    code = _WILDCARD.sub(capturing, pattern if isinstance(pattern, str) else pattern["context"])
    rule: Any = {"pattern": code if isinstance(pattern, str) else {**pattern, "context": code}}
    found = node.find({"rule": rule})
    if found is None or found.text() != node.text():
        return None
    # A `has` may capture the rest for the rewrite.
    others = {name for _, name in set(_WILDCARD.findall(rewrite)) - set(_WILDCARD.findall(code))}
    rest = " ".join(_captured(node, name) for name in others)
    return _WILDCARD.sub(lambda wildcard: _captured(found, wildcard[2]), code) + " " + rest


def _captured(node: SgNode, name: str) -> str:
    single = node.get_match(name)
    return " ".join(
        part.text() for part in ([single] if single else node.get_multiple_matches(name))
    )
