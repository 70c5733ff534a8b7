"""Refusing to set a field's default, which its class copied when it was defined."""

from __future__ import annotations

import sys
from typing import Any

from portkit_runtime._format.errors import PatchError

_OVERLAY = "deliver the change as an overlay."


def refuse_default(owner: Any, name: str) -> None:
    """Raise if `name` is a field of the class `owner`."""
    if not isinstance(owner, type) or not (kind := _kind_of_field(owner, name)):
        return
    has_init = kind not in ("a msgspec", "a named tuple's")
    raise PatchError(
        f"is {kind} field, and {'__init__' if has_init else 'the class'} has its own copy of the "
        "default",
        f"Wrap __init__, or {_OVERLAY}" if has_init else f"Hook its callers, or {_OVERLAY}",
    )


def _kind_of_field(owner: type, name: str) -> str | None:
    def table(attribute: str) -> Any:
        return getattr(owner, attribute, None) or ()

    if name in (table("__pydantic_fields__") or table("model_fields") or table("__fields__")):
        return "a pydantic"
    if name in table("__struct_fields__"):
        return "a msgspec"
    if any(field.name == name for field in table("__attrs_attrs__")):
        return "an attrs"
    if issubclass(owner, tuple) and name in table("_fields"):
        return "a named tuple's"
    dataclasses = sys.modules.get("dataclasses")  # Slow to import, and loaded if `owner` is one.
    fields = dataclasses.fields(owner) if dataclasses and dataclasses.is_dataclass(owner) else ()
    return "a dataclass" if any(field.name == name and field.init for field in fields) else None
