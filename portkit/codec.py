"""Dataclasses to and from JSON or TOML data, checked against their annotations."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Collection
from functools import cache
from typing import Any, Literal, TypeVar, Union

from portkit.errors import PortkitError

T = TypeVar("T")

_WORDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


class DecodeError(ValueError):
    """The data does not fit; the message says where."""


def encode(value: Any) -> Any:
    """Return plain data for `json.dump`, without the fields that are at their default of None."""
    if dataclasses.is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {f.name: encode(v) for f, v in pairs if v is not None or f.default is not None}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value


def decode(
    kind: type[T], data: Any, hidden: Collection[str] = (), *, ignore_unknown: bool = False
) -> T:
    """Build the dataclass `kind`. Fields in `hidden` may not be given.

    With `ignore_unknown`, keys that a later version may have added are dropped at every depth.
    """
    value: T = _record(kind, data, "", ignore_unknown, hidden)
    return value


def check_format(
    version: object, supported: int, path: str, hint: str = "Upgrade portkit."
) -> None:
    """Raise PortkitError for a newer portkit's format, and DecodeError for any other wrong one."""
    if type(version) is int and version > supported:
        raise PortkitError(f"{path} has format {version}, from a newer portkit", hint)
    if version is None:
        raise DecodeError("it has no format number")
    if version != supported:
        raise DecodeError(f"it has format {version!r}, not {supported}")


@cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _record(kind: Any, data: Any, where: str, lenient: bool, hidden: Collection[str] = ()) -> Any:
    if not isinstance(data, dict):
        raise DecodeError(f"{where or 'the top level'} must be a table")
    hints = {name: hint for name, hint in _hints(kind).items() if name not in hidden}
    prefix = f"{where}." if where else ""
    if lenient:
        data = {key: item for key, item in data.items() if key in hints}
    for key in data.keys() - hints.keys():
        from portkit_runtime._format.errors import closest

        near = closest(key, hints)
        advice = f"did you mean {near!r}?" if near else f"the keys are {', '.join(hints)}"
        raise DecodeError(f"unknown key {prefix + key!r}; {advice}")
    for field in dataclasses.fields(kind):
        if field.name not in data and field.default is field.default_factory is dataclasses.MISSING:
            raise DecodeError(f"{prefix}{field.name} is missing")
    return kind(
        **{key: _value(hints[key], item, prefix + key, lenient) for key, item in data.items()}
    )


def _value(kind: Any, data: Any, where: str, lenient: bool) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (Union, types.UnionType):
        return _first_fit(arguments, data, where, lenient)
    if dataclasses.is_dataclass(kind):
        return _record(kind, data, where, lenient)
    if origin is list and isinstance(data, list):
        return [_value(arguments[0], item, f"{where}[{n}]", lenient) for n, item in enumerate(data)]
    if hasattr(kind, "_fields") and isinstance(data, list) and len(data) == len(kind._fields):
        hints = _hints(kind).values()
        return kind(
            *(_value(hint, item, where, lenient) for hint, item in zip(hints, data, strict=True))
        )
    if origin is Literal and data in arguments:
        return data
    if type(data) is (origin or kind) or (kind is float and type(data) is int):
        return data
    raise DecodeError(f"{where} must be {'a list' if origin is list else _WORDS.get(kind, kind)}")


def _first_fit(kinds: tuple[Any, ...], data: Any, where: str, lenient: bool) -> Any:
    errors = []
    for kind in kinds:
        try:
            return _value(kind, data, where, lenient)
        except DecodeError as error:
            errors.append(error)
    raise errors[0]
