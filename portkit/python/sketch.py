"""A module's outline at a fifth of the cost, from what stands outside its functions and classes."""

from __future__ import annotations

import re

from portkit.python.abridge import NOT_CODE
from portkit.python.outline import Outline, outline_of
from portkit.python.parse import parse

_DEFINITION = re.compile(
    rb"\n(?:@|(?:class|def|async def) (\w+)(?=[ (:\[]))"
    rb"(?:[^\n\"'#\\]+|\n(?=[ \t)\]]|[\f\r]*[\n#])|%s)*" % NOT_CODE
)
_DEFINITION_OR_NOT_CODE = re.compile(rb"(%s)|%s" % (_DEFINITION.pattern, NOT_CODE), re.S)
_NOT_CODE = re.compile(NOT_CODE, re.S)
_KEYWORD = re.compile(rb"import\b|global\b")
_STATEMENT = re.compile(
    rb"[ \t]*((?:from\b[^\n;:]*?)?\bimport\b(?:[ \t]*\([^)]*\)|[^\n;]*)|global\b[^\n;]*)"
)
_HOLDER = "_portkit_inner_statements"


def sketch(source: bytes) -> Outline | None:
    """The outline, or None if the layout is too odd for patterns or the rest does not parse.

    Its `imports` err to more, as they include those that a function or class guards, and their
    lines mean nothing.
    """
    if b"\ndel " in source or source.count(b"\r") != source.count(b"\r\n"):
        return None
    text = b"\n" + source
    names, parts, start = set(), [], 1
    for match in _DEFINITION_OR_NOT_CODE.finditer(text):
        if block := match[1]:
            parts.append(text[start : match.start()])
            start = match.end()
            if match[2]:
                names.add(match[2].decode())
            if b"import" in block or b"global" in block:
                parts += _statements(_NOT_CODE.sub(b" ", block))
    parts.append(text[start:])
    tree = parse(b"".join(parts))
    if tree is None:
        return None
    outline = outline_of(tree, source)
    outline.names = outline.names - {_HOLDER} | names
    return outline


def _statements(code: bytes) -> list[bytes]:
    """Each `import` and `global` of code that has no strings or comments, in a class of its own."""
    found, end = [], 0
    for keyword in _KEYWORD.finditer(code):
        at = keyword.start()
        if at >= end and not _continues_a_name(code[at - 1]):
            line = code.rfind(b"\n", end, at) + 1 or end
            start = max(line, code.rfind(b";", line, at) + 1, code.rfind(b":", line, at) + 1)
            if statement := _STATEMENT.match(code, start):
                found.append(statement[1])
                end = statement.end()
            else:
                found.append(b"?")  # It will not parse.
    return [b"\nclass %s:\n " % _HOLDER.encode() + b"\n ".join(found)] if found else []


def _continues_a_name(byte: int) -> bool:
    return byte > 127 or chr(byte).isalnum() or byte == ord("_")
