"""Remove trailing whitespace from chosen lines, wherever that cannot change what they mean."""

from __future__ import annotations

import re
import tokenize
import warnings
from collections.abc import Collection

from portkit.python.parse import same_program
from portkit_runtime._format.lines import split_lines

_TRAILING = re.compile(rb"[ \t]+(?=\r?\n?\Z)")
_ENDINGS = (b" \n", b"\t\n", b" \r\n", b"\t\r\n")
_PYTHON = (".py", ".pyi", ".pyw", ".pyx", ".pxd", ".pxi", ".bzl", ".ipy")
_PATCHES = (".patch", ".diff")


def has_trailing_whitespace(data: bytes) -> bool:
    """Whether a line ends in a blank, or the file in a blank line. Cheaper than a diff."""
    last = (b" ", b"\t", b"\n\n", b"\n\r\n")
    return data.endswith(last) or any(ending in data for ending in _ENDINGS)


def strip_lines(
    path: str, data: bytes, added: Collection[int], *, at_eol: bool = True, at_eof: bool = True
) -> bytes:
    """Clean the lines whose indices are in `added`.

    `at_eof` drops added blank lines that end the file, which git counts as trailing whitespace.
    """
    if path.endswith(_PATCHES):  # A patch's trailing spaces are its content.
        return data
    lines = split_lines(data)
    python = path.endswith(_PYTHON) or bool(re.match(rb"#!.*python", data))
    kept = _lines_ending_in_strings(lines) if python else set()
    while at_eof and lines and not lines[-1].strip(b" \t\r\n"):
        if len(lines) - 1 not in added or len(lines) - 1 in kept:
            break
        lines.pop()
    for index in added if at_eol else ():
        if index < len(lines) and index not in kept:
            line = lines[index]
            bare = line.rstrip(b"\r\n").rstrip(b" \t")
            # In a shell, C or make, a backslash left at the end would join the next line on.
            if (python or not bare.endswith(b"\\")) and (end := _TRAILING.match(line, len(bare))):
                lines[index] = bare + line[end.end() :]
    cleaned = b"".join(lines)
    if python and cleaned != data and same_program(data, cleaned) is False:
        return data
    return cleaned


def _lines_ending_in_strings(lines: list[bytes]) -> set[int]:
    """The indices of the lines that end inside a string, and of all that cannot be tokenized."""
    texts = (line.decode("utf-8-sig", "replace") for line in lines)
    inside: set[int] = set()
    opened: list[int] = []
    reached = 1
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for token in tokenize.generate_tokens(lambda: next(texts, "")):
                kind = tokenize.tok_name[token.type]
                if kind.endswith("STRING_START"):  # From Python 3.12, f-strings come in pieces.
                    opened.append(token.start[0])
                elif kind in ("STRING", "ERRORTOKEN") or kind.endswith("STRING_END"):
                    start = opened.pop() if kind.endswith("_END") else token.start[0]
                    inside.update(range(start - 1, token.end[0] - 1))
                reached = token.end[0]
    except (tokenize.TokenError, SyntaxError, ValueError, SystemError):
        inside.update(range(min([reached, *opened]) - 1, len(lines)))
    return inside
