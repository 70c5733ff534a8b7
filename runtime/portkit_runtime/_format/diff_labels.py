"""The names on a diff's `---`, `+++` and `diff --git` lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit_runtime._format.diff import NO_FILE

_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_STAMP = re.compile(
    rb" (?:\d{4}[-/]\d\d[-/]\d\d(?: +\d\d:\d\d|\s*$)|[A-Z][a-z]{2},? [A-Z][a-z]{2} +\d\d? \d"
    rb"|\d\d? [A-Z][a-z]{2} \d{4} \d|\((?:revision \d+|working copy|nonexistent|original)\))"
)
_NEVER = re.compile(
    rb"1970[-/]01[-/]01|1969[-/]12[-/]31|(?:Jan +0?1|Dec 31) [\d:]+ .*19(?:70|69)"
    rb"|\b0?1 Jan 1970|31 Dec 1969|\(nonexis"
)


class Label(NamedTuple):
    """One side of a file's header."""

    name: str
    """As written, with its leading folders. Empty for `/dev/null`."""
    absent: bool
    """Whether the file is marked as not there: by that name, or by the date of the epoch."""


def read_label(line: bytes) -> Label:
    """The label of a `---`, `+++` or `***` line. A tab or a date ends the name."""
    text = line[4:].strip()
    if quoted := re.match(_QUOTED, text):
        end = quoted.end()
    else:
        end = len(text.partition(b"\t")[0])
        if end == len(text) and (stamp := _STAMP.search(text)):
            end = stamp.start()
    name = text[:end].rstrip()
    if b"\t" in line[4:] and line.startswith((b"a/", b"b/"), 4) and not text[end:]:
        name = line[4:].partition(b"\t")[0]  # Git's tab, after a name that may end in a space.
    if name.split()[:1] == [NO_FILE]:
        return Label("", True)
    return Label(unquote(name), bool(_NEVER.search(text, end)))


def git_names(text: bytes) -> tuple[str, str] | None:
    """The two names of a `diff --git` line, if they are one path. They may hold spaces."""
    middle = len(text) // 2
    for old, new in ((text[:middle], text[middle + 1 :]), text.partition(b" ")[::2]):
        names = unquote(old), unquote(new)
        tails = {name.partition("/")[2] for name in names}
        if old and (old == new or (len(tails) == 1 and "" not in tails)):
            return names
    return None


def unquote(name: bytes) -> str:
    """A name as text, without git's quotes and escapes."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])

    if re.fullmatch(_QUOTED, name):
        name = re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, name[1:-1])
    return name.decode(errors="surrogateescape")
