"""Cut function bodies out of a source before it is parsed.

Nearly all of a file, and of the cost of analysing it, is inside functions. They are found by a
pattern, which odd layout can mislead; then the result is refused and the caller parses the whole.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

from portkit.python.outline import FUNCTIONS, nested_statements
from portkit.python.parse import compiles, parse

# Once a match has begun no part of it can fail, so the pattern never backtracks.
NOT_CODE = (
    rb'"""(?:[^"\\]+|\\.|"(?!""))*(?:""")?|"(?:[^"\\\n]+|\\\r?.)*"?|'
    rb"'''(?:[^'\\]+|\\.|'(?!''))*(?:''')?|'(?:[^'\\\n]+|\\\r?.)*'?|"
    rb"#[^\n]*|\\\r?."
)
_NEXT_LINE_IS_INSIDE = rb"\n(?=\2[ \t)\]]|[ \t\f\r]*[\n#])"
_HEADER = rb"(?:[^\n\"'#\\:]+|:(?![ \t\r]*[\n#])|%s|%s)*" % (_NEXT_LINE_IS_INSIDE, NOT_CODE)
_BODY = rb"(?:[^\n\"'#\\]+|%s|%s)*" % (_NEXT_LINE_IS_INSIDE, NOT_CODE)
_FUNCTION = re.compile(
    rb"\n(([ \t]*)(?:async[ \t]+)?def[ \t]+([^\s(\[]+)%s)(:%s)?|%s" % (_HEADER, _BODY, NOT_CODE),
    re.S,
)
_EVALUATES_NOTHING = re.compile(rb"(?:async )?def \w+\([\w\s,*/]*\)")
_WORD = re.compile(rb"\w+")


class Abridged(NamedTuple):
    """A source with some function bodies cut out, and its syntax tree."""

    text: bytes
    """Its lines keep their numbers."""
    tree: ast.Module
    absent: set[str]
    """Top-level functions that were left out altogether, as nothing in `tree` names them."""


class Functions:
    """A source and the text of each of its outermost functions."""

    def __init__(self, source: bytes) -> None:
        self._source = b"\n" + source
        self._found = [match for match in _FUNCTION.finditer(self._source) if match[4]]
        self.texts = [match[0].rstrip() for match in self._found]

    def without_bodies(self) -> bytes:
        """The source less the bodies of its unindented functions. It is not checked by a parse."""
        cut = [match.span(4) for match in self._found if not match[2] and _is_whole(match[1])]
        ends = [0, *(end for span in cut for end in span), len(self._source)]
        return b"".join(self._source[a:b] for a, b in zip(ends[::2], ends[1::2], strict=True))

    def abridge(self, keep: Callable[[bytes], object], *, drop: bool = True) -> Abridged | None:
        """Parse the source, with a body for only those `texts` that `keep` accepts.

        Without `drop`, every function keeps its header.
        """
        source = self._source
        if source.count(b"\r") != source.count(b"\r\n"):
            return None
        cut = [match for match, text in zip(self._found, self.texts, strict=True) if not keep(text)]
        starts = [0, *(match.end() for match in cut)]
        gaps = [source[start : match.start()] for start, match in zip(starts, cut, strict=False)]
        last = source[starts[-1] :]
        absent = _unmentioned(cut, gaps, last) if drop else set()
        text, lines, line = bytearray(), set(), 0
        for gap, match in zip(gaps, cut, strict=True):
            text += gap
            line += gap.count(b"\n")
            if match[3] in absent:
                text += b"\n" * match[0].count(b"\n")
            else:
                text += b"\n%s: pass%s" % (match[1], b"\n" * match[4].count(b"\n"))
                lines.add(line + 1)
            line += match[0].count(b"\n")
        abridged = bytes(text + last)[1:]
        tree = parse(abridged)
        if tree is None or not lines.issubset(_function_lines(tree.body)):
            return None
        return Abridged(abridged, tree, set(map(bytes.decode, absent)))

    def with_stubs(self, texts: Container[bytes]) -> bytes:
        """Return the source with an empty function in place of each of `texts`."""
        source = self._source
        if source.count(b"\r") != source.count(b"\r\n"):
            return source[1:]
        parts: list[bytes] = []
        done = 0
        for match, text in zip(self._found, self.texts, strict=True):
            if text in texts:
                parts += source[done : match.start()], b"\n%sdef %s(): pass" % (match[2], match[3])
                done = match.end()
        return b"".join([*parts, source[done:]])[1:]


class SoundFunctions:
    """The functions of some versions of a file, which are taken to compile in other versions."""

    def __init__(self, *sources: bytes) -> None:
        self._texts = {text for source in sources for text in Functions(source).texts}

    def compiles(self, source: bytes) -> bool:
        """Whether the rest of `source` compiles."""
        functions = Functions(source)
        # Odd layout can spoil the shorter text, so only the whole can show a fault.
        if not (compiles(functions.with_stubs(self._texts)) or compiles(source)):
            return False
        self._texts.update(functions.texts)
        return True


def lines_ending_in_strings(source: bytes) -> Iterator[int]:
    """The indices of the lines that seem to end inside a string."""
    line = counted = 0
    for match in re.finditer(NOT_CODE, source, re.S):
        if breaks := match[0].count(b"\n"):
            line += source.count(b"\n", counted, match.start())
            counted = match.start()
            yield from range(line, line + breaks)


def _is_whole(header: bytes) -> bool:
    """Whether a header has all its parameters. A line may also end in the colon of one of them."""
    code = re.sub(NOT_CODE, b"", header, flags=re.S)
    return code.count(b"(") == code.count(b")")


def _unmentioned(cut: list[re.Match[bytes]], gaps: list[bytes], last: bytes) -> set[bytes]:
    """The names of cut functions that nothing else names, and whose headers evaluate nothing."""
    plain: set[bytes] = set()
    rest = [*gaps, last]
    for gap, match in zip(gaps, cut, strict=True):
        if b"@" in gap or match[3] in plain or not _EVALUATES_NOTHING.fullmatch(match[1]):
            rest.append(match[1])
        else:
            plain.add(match[3])
    return plain and plain.difference(_WORD.findall(b" ".join(rest)))


def _function_lines(body: Sequence[ast.AST]) -> Iterator[int]:
    for statement in body:
        if isinstance(statement, FUNCTIONS):
            yield statement.lineno
        else:
            yield from _function_lines(nested_statements(statement))
