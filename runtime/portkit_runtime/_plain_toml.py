"""The TOML that most manifests keep to, read without the time that importing `tomllib` takes.

That is bare keys at the top level, holding whole numbers, booleans, strings with no escapes, and
lists of those. All else, mistakes included, is left to the real parser.
"""

from __future__ import annotations

from portkit_runtime._typing import Any

_KEY_LETTERS = "abcdefghijklmnopqrstuvwxyz_"
_MAX_LENGTH = 20_000


def read_plain(text: str) -> dict[str, Any] | None:
    """None if the text is anything but plain."""
    if len(text) > _MAX_LENGTH or "\\" in text or not text.replace("\n", "").isprintable():
        return None
    table: dict[str, Any] = {}
    try:
        while text := _past_comments(text):
            key, equals, text = text.partition("=")
            key = key.rstrip(" ")
            if not key or not equals or key.strip(_KEY_LETTERS) or key in table:
                return None
            text = text.lstrip(" ")
            table[key], text = _list(text[1:]) if text.startswith("[") else _scalar(text)
            if text.lstrip(" ")[:1] not in ("", "\n", "#"):
                return None
    except ValueError:
        return None
    return table


def _past_comments(text: str) -> str:
    while (text := text.lstrip(" \n")).startswith("#"):
        text = text.partition("\n")[2]
    return text


def _list(text: str) -> tuple[list[Any], str]:
    items = []
    while not (text := _past_comments(text)).startswith("]"):
        item, text = _scalar(text)
        items.append(item)
        text = _past_comments(text)
        if text[:1] not in (",", "]"):
            raise ValueError
        text = text.removeprefix(",")
    return items, text[1:]


def _scalar(text: str) -> tuple[Any, str]:
    """A value and the text after it. The caller refuses what must not follow, as in `1.5`."""
    for quote in ('"""', "'''", '"', "'"):
        if text.startswith(quote):
            value, rest = text[len(quote) :].split(quote, 1)
            if len(quote) == 1 and "\n" in value:
                raise ValueError
            return value.removeprefix("\n"), rest
    for word, truth in (("true", True), ("false", False)):
        if text.startswith(word):
            return truth, text[len(word) :]
    rest = text.lstrip("0123456789")
    digits = text[: len(text) - len(rest)]
    if digits.startswith("0") and digits != "0":
        raise ValueError
    return int(digits), rest
