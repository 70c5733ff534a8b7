"""Printing. Everything passes through here, so that users' text cannot steer the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from portkit.text import printable


class Styled(str):
    """Text that `styled` has already made safe."""

    __slots__ = ()


def styled(text: str, color: str | None = None, *, bold: bool = False, dim: bool = False) -> Styled:
    return Styled(click.style(printable(text), fg=color, bold=bold or None, dim=dim or None))


def echo(*parts: str, err: bool = False) -> None:
    """Print the parts as one line, with no separator. Plain strings are escaped."""
    line = "".join(part if isinstance(part, Styled) else printable(part) for part in parts)
    stream = sys.stderr if err else sys.stdout
    if os.environ.get("NO_COLOR") or not (stream.isatty() or os.environ.get("FORCE_COLOR")):
        line = click.unstyle(line)
    # Git's text is UTF-8, whatever the locale says.
    click.echo(line.encode(), file=stream)


def echo_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Print aligned columns, a row to a line, never cut or wrapped."""
    cells = [[c if isinstance(c, Styled) else printable(c, "") for c in row] for row in rows]
    sizes = [[_width(cell) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    lines = []
    for row, size in zip(cells, sizes, strict=True):
        padded = (c + " " * (w - s) for c, s, w in zip(row, size, widths, strict=True))
        lines.append((indent + "  ".join(padded)).rstrip(" "))
    if lines:
        echo(Styled("\n".join(lines)))


def _width(cell: str) -> int:
    text = click.unstyle(cell)
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def warn(*messages: str) -> None:
    for message in messages:
        echo(styled("warning: ", "yellow", bold=True), message, err=True)


def print_json(payload: dict[str, Any]) -> None:
    import json

    click.echo(json.dumps({"format": 1, **payload}))


def print_error(message: str, hint: str, as_json: bool) -> None:
    if as_json:
        print_json({"status": "error", "error": {"message": message, "hint": hint}})
    echo(styled("error: ", "red", bold=True), message, err=True)
    if hint:
        echo(styled("hint: ", "cyan"), hint, err=True)
