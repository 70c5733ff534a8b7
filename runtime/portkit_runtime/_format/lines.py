"""Telling text from binary content and splitting it into lines, as git does."""

from __future__ import annotations

import io
from typing import AnyStr

GIT_PROBE = 8000
"""How many leading bytes git searches for a NUL before it takes a file for text."""


def is_binary(data: bytes, probe: int | None = None) -> bool:
    """Whether there is a NUL byte: anywhere, or within the first `probe` bytes."""
    return data.find(b"\0", 0, probe) >= 0


def split_lines(content: AnyStr) -> list[AnyStr]:
    """The lines with their endings. Only a line feed ends one, never a lone carriage return."""
    if isinstance(content, str):
        return io.StringIO(content, newline="\n").readlines()
    return io.BytesIO(content).readlines()
