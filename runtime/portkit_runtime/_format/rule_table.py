"""A manifest's `[[rules]]` tables. `rules.py` applies them."""

from __future__ import annotations

from collections import namedtuple

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path
from portkit_runtime._format.manifest_values import HINT, check_keys, text_at, texts_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KEYS = ("paths", "pattern", "match", "rewrite", "count", "language", "done")


class Rule(
    namedtuple(
        "Rule",
        "paths match rewrite expected or_more language done",
        defaults=(1, False, None, None),
    )
):
    """A `[[rules]]` table. `match` and `done` are ast-grep rule objects."""

    paths: tuple[str, ...]
    match: dict[str, Any]
    rewrite: str
    expected: int
    or_more: bool
    language: str | None
    done: dict[str, Any] | None


def read_rules(tables: Any, manifest: str, top_keys: tuple[str, ...]) -> tuple[Rule, ...]:
    """The rules of a manifest, whose own keys are `top_keys`."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise PatchError(f"{manifest}: write each rule as a [[rules]] table", HINT)
    return tuple(
        _rule(table, f"{manifest}: rule {n}", top_keys) for n, table in enumerate(tables, 1)
    )


def _rule(table: dict[str, Any], source: str, top_keys: tuple[str, ...]) -> Rule:
    if misplaced := next((key for key in table if key in top_keys), None):
        raise PatchError(
            f"{source}: unknown key {misplaced!r}", "Move it above the first [[rules]] table."
        )
    check_keys(table, _KEYS, source)
    paths = texts_at(table, "paths", source)
    rewrite = table.get("rewrite")
    if not paths or not isinstance(rewrite, str) or ("pattern" in table) == ("match" in table):
        raise PatchError(f"{source}: needs `paths`, `rewrite`, and `pattern` or `match`", HINT)
    for glob in paths:
        check_path(glob.removeprefix("!"), source)
    count = table.get("count", 1)
    digits = str(count).removesuffix("+")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10 and int(digits) > 0):
        raise PatchError(f'{source}: `count` must be a number above 0, or like "1+"', HINT)
    return Rule(
        paths,
        _matcher(table.get("match", table.get("pattern")), source),
        rewrite,
        int(digits),
        str(count).endswith("+"),
        text_at(table, "language", source) or None,
        _matcher(table["done"], source) if "done" in table else None,
    )


def _matcher(value: Any, source: str) -> dict[str, Any]:
    if isinstance(value, str) and value.strip():
        return {"pattern": value.strip()}
    if isinstance(value, dict) and value:
        return value
    raise PatchError(f"{source}: a pattern must be code, or a table of ast-grep's rule keys", HINT)
