"""Small helpers for putting values into sentences."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Control characters, direction overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "\n\t") -> str:
    """Return `text` with control characters escaped, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda m: m[0] if m[0] in keep else _escape(ord(m[0])), text)


def _escape(code: int) -> str:
    if 0xDC80 <= code <= 0xDCFF:
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def short(oid: str | None) -> str:
    """Abbreviate an object id."""
    return (oid or "")[:10]


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int) -> str:
    """Join the first `most` items with commas, and count the rest."""
    rest = f" and {len(items) - most} more" if items[most:] else ""
    return ", ".join(items[:most]) + rest


def to_text(data: bytes) -> str:
    """Decode UTF-8 so that `to_bytes` gives any bytes back."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
