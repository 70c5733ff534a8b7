"""What a hunk's heading says about its place, and what encloses each line of a file."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

_LETTER = re.compile(rb"[A-Za-z_$]")
_WORD = re.compile(rb"([ \t]*)" + _LETTER.pattern)
_DEFINITION = re.compile(rb"[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+([\w\x80-\xff]+)")
_STATEMENT = re.compile(rb"([ \t]*)[^\s#)\]}]")
_STRING_OR_COMMENT = re.compile(rb"""#.*|\"\"\"|'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_TRIPLE_QUOTES = re.compile(b'"""'), re.compile(b"'''")
_GOTO_LABEL = re.compile(rb"\w+:\s*")
_RECORDED = re.compile(rb"(.*?) ?\[(only )?in (the file|[\w.\x80-\xff]+)\]")
_GIT_WIDTH, _DIFF_WIDTH = 80, 40
"""Where `git diff` and `diff -p` cut a heading."""
_STRIDE = 64
"""A search upwards is remembered at every so many lines, so that none passes them twice."""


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
    """The blocks and definitions of a file. Only what is asked about is read."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self._found_above: dict[tuple[int, int], int] = {}

    def git_heading(self, index: int) -> bytes:
        """What git prints after `@@` by default for a hunk that starts at `index`."""
        above = bisect_left(self._unindented, index)
        return self._lines[self._unindented[above - 1]][:_GIT_WIDTH].rstrip() if above else b""

    def headings_at(self, index: int) -> set[bytes]:
        """Every heading that a diff tool might give a hunk that starts at `index`."""
        return {text for block in _outwards(self._blocks[index]) for text in spellings(block.label)}

    def name_at(self, index: int, indent: int) -> bytes:
        """The full name of the definition that would enclose a line put at `index`."""
        names = []
        while indent and (index := self._statement_above(index, indent)) >= 0:
            indent = indent_of(self._lines[index])
            if name := defined_name(self._lines[index]):
                names.append(name)
        return b".".join(reversed(names))

    @cached_property
    def headings(self) -> set[bytes]:
        return {text for block in self._blocks if block for text in spellings(block.label)}

    @cached_property
    def names(self) -> set[bytes]:
        return {
            self.name_at(index + 1, indent_of(line) + 1)
            for index, line in enumerate(self._lines)
            if _DEFINITION.match(line) and not self._is_quoted(index)
        }

    def _statement_above(self, index: int, indent: int) -> int:
        """The last statement above `index` that is indented less than `indent`, or -1."""
        lines, deeper = self._lines, b" " * indent
        passed = []
        found = -1
        while index > 0 and found < 0:
            if (index, indent) in self._found_above:
                found = self._found_above[index, indent]
                break
            passed.append((index, indent))
            start = (index - 1) // _STRIDE * _STRIDE
            for at in range(index - 1, start - 1, -1):
                if lines[at].startswith(deeper) or not (statement := _STATEMENT.match(lines[at])):
                    continue
                if statement.end(1) < indent and not self._is_quoted(at):
                    found = at
                    break
            index = start
        self._found_above.update(dict.fromkeys(passed, found))
        return found

    def _is_quoted(self, index: int) -> bool:
        """Whether the line starts inside a triple-quoted string."""
        return bisect_left(self._quote_edges, index) % 2 == 1

    @cached_property
    def _quote_edges(self) -> list[int]:
        """The lines on which strings of several lines open and close, by turns."""
        data = b"".join(self._lines)
        edges = []
        quote = b""
        offsets = sorted(found.start() for kind in _TRIPLE_QUOTES for found in kind.finditer(data))
        steps = (data.count(b"\n", *span) for span in pairwise([0, *offsets]))
        for index in dict.fromkeys(accumulate(steps)):
            was_open, quote = bool(quote), _open_quote(self._lines[index], quote)
            if was_open != bool(quote):
                edges.append(index)
        return edges

    @cached_property
    def _unindented(self) -> list[int]:
        """The lines that start with a letter."""
        firsts = bytes(map(itemgetter(0), self._lines))
        return [found.start() for found in _LETTER.finditer(firsts)]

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
