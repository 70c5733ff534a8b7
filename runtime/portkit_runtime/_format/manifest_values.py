"""Taking keys and values of the right type from a table of a manifest."""

from __future__ import annotations

from portkit_runtime._format.errors import PatchError, nearest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HINT = "The manifest's keys are listed in docs/module-format.md."


def check_keys(table: dict[str, Any], keys: tuple[str, ...], source: str) -> None:
    for key in table:
        if key not in keys:
            raise PatchError(f"{source}: unknown key {key!r}", nearest(key, list(keys)) or HINT)


def text_at(table: dict[str, Any], key: str, source: str) -> str:
    value = table.get(key, "")
    if not isinstance(value, str) or "\0" in value:
        raise PatchError(f"{source}: `{key}` must be a string", HINT)
    return value.strip()


def texts_at(table: dict[str, Any], key: str, source: str) -> tuple[str, ...]:
    value = table.get(key, [])
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise PatchError(f"{source}: `{key}` must be a list of strings", HINT)
    return tuple(items)
