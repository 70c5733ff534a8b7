"""What a hunk's heading says about its place, and what encloses each line of a file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_WORD = re.compile(rb"([ \t]*)[A-Za-z_$]")
_DEFINITION = re.compile(rb"[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+([\w\x80-\xff]+)")
_STATEMENT = re.compile(rb"([ \t]*)[^\s#)\]}]")
_STRING_OR_COMMENT = re.compile(rb"""#.*|\"\"\"|'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_GOTO_LABEL = re.compile(rb"\w+:\s*")
_RECORDED = re.compile(rb"(.*?) ?\[(only )?in (the file|[\w.\x80-\xff]+)\]")
_GIT_WIDTH, _DIFF_WIDTH = 80, 40
"""Where `git diff` and `diff -p` cut a heading."""


class Heading(NamedTuple):
    """The text after `@@`: git's part, and what portkit adds, as in `class K: [in K.one]`."""

    line: bytes
    name: bytes | None = None
    """The enclosing definition's full name; empty outside any, and None in other tools' hunks."""
    has_twins: bool = False
    """Whether the file held look-alikes of the hunk, so that no other place may stand in."""

    @classmethod
    def parse(cls, text: bytes) -> Heading:
        found = _RECORDED.fullmatch(text.strip())
        if not found:
            return cls(text.strip())
        return cls(found[1], b"" if found[3] == b"the file" else found[3], bool(found[2]))

    def render(self) -> bytes:
        only = b"only " if self.has_twins else b""
        return (b"%s [%sin %s]" % (self.line, only, self.name or b"the file")).lstrip()


class _Block(NamedTuple):
    """A line, which encloses those that follow until one is indented no further."""

    label: bytes
    indent: int
    outer: _Block | None


def defined_name(line: bytes) -> bytes | None:
    """The name that a `def` or `class` line defines."""
    found = _DEFINITION.match(line)
    return found[1] if found else None


def could_be_heading(line: bytes) -> bool:
    """Whether git takes the line for a heading by default, or it starts a definition."""
    found = _WORD.match(line)
    return found is not None and (not found[1] or defined_name(line) is not None)


def opens_block(heading: bytes) -> bool:
    """Whether a heading reads like the start of a function, class or table."""
    return any(mark in heading for mark in b"({[:")


def indent_of(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def spellings(line: bytes) -> tuple[bytes, bytes, bytes]:
    """The line as git's heading, as that of `diff -p`, and without its parameters."""
    line = line.strip()[:_GIT_WIDTH].rstrip()
    return line, line[:_DIFF_WIDTH].rstrip(), line.partition(b"(")[0].rstrip(b": ") + b"("


class Outline:
    """The blocks and definitions of a file. Each table is made in one pass, when first needed."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines

    def git_heading(self, index: int) -> bytes:
        """What git prints after `@@` by default for a hunk that starts at `index`."""
        outermost = (block for block in _outwards(self._blocks[index]) if not block.indent)
        return next((block.label[:_GIT_WIDTH].rstrip() for block in outermost), b"")

    def headings_at(self, index: int) -> set[bytes]:
        """Every heading that a diff tool might give a hunk that starts at `index`."""
        return {text for block in _outwards(self._blocks[index]) for text in spellings(block.label)}

    def name_at(self, index: int, indent: int) -> bytes:
        """The full name of the definition that would enclose a line put at `index`."""
        blocks = _outwards(self._definitions[index])
        return next((block.label for block in blocks if block.indent < indent), b"")

    @cached_property
    def headings(self) -> set[bytes]:
        return {text for block in self._blocks if block for text in spellings(block.label)}

    @cached_property
    def names(self) -> set[bytes]:
        return {block.label for block in self._definitions if block}

    @cached_property
    def _blocks(self) -> list[_Block | None]:
        """For each index, the last line above it that starts with a word."""
        block: _Block | None = None
        blocks = [block]
        for line in self._lines:
            if found := _WORD.match(line):
                indent = found.end(1)
                # Git's driver for C passes over `out:` and `public:`, which end no function.
                is_label = not indent and _GOTO_LABEL.fullmatch(line)
                while block and block.indent >= indent:
                    if is_label and not block.indent and not block.label.rstrip().endswith(b":"):
                        break
                    block = block.outer
                block = _Block(line, indent, block)
            blocks.append(block)
        return blocks

    @cached_property
    def _definitions(self) -> list[_Block | None]:
        """For each index, the innermost definition that is open above it."""
        block: _Block | None = None
        blocks = [block]
        quote = b""
        for line in self._lines:
            if not quote and (found := _STATEMENT.match(line)):
                indent = found.end(1)
                while block and block.indent >= indent:
                    block = block.outer
                if name := defined_name(line):
                    block = _Block(b"%s.%s" % (block.label, name) if block else name, indent, block)
            if b'"""' in line or b"'''" in line:
                quote = _open_quote(line, quote)
            blocks.append(block)
        return blocks


def _outwards(block: _Block | None) -> Iterator[_Block]:
    while block:
        yield block
        block = block.outer


def _open_quote(line: bytes, quote: bytes) -> bytes:
    """The triple quote that is open after the line, given the one open before it."""
    at = 0
    while True:
        if quote:
            if (at := line.find(quote, at)) < 0:
                return quote
            at += len(quote)
        if not (found := _STRING_OR_COMMENT.search(line, at)):
            return b""
        at, quote = found.end(), found[0] if found[0] in (b'"""', b"'''") else b""
