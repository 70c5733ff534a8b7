"""Reading a hunk of a context diff, which `diff -c` writes."""

from __future__ import annotations

import re

from portkit_runtime._format.hunks import Hunk

HUNK_START = b"***************"
_OLD_RANGE = re.compile(rb"\*\*\* (\d{1,9})(?:,(\d{1,9}))? \*{4}")
_NEW_RANGE = re.compile(rb"--- (\d{1,9})(?:,(\d{1,9}))? -{4}")


def read_context_hunk(lines: list[bytes], at: int) -> tuple[Hunk, int]:
    """The hunk whose row of stars is at `at`, and the index after it.

    Raises `ValueError` if it is damaged.
    """
    heading = lines[at][len(HUNK_START) :].strip()
    old_start, old_size, old, at = _read_side(lines, at + 1, _OLD_RANGE, b" -!")
    new_start, new_size, new, at = _read_side(lines, at, _NEW_RANGE, b" +!")
    # A side with no change of its own is left out.
    old = old or [line for line in new if line.startswith(b" ")]
    new = new or [line for line in old if line.startswith(b" ")]
    changed = [any(line.startswith(b"!") for line in side) for side in (old, new)]
    if changed[0] != changed[1] or (len(old) or 1, len(new) or 1) != (old_size, new_size):
        raise ValueError
    body: list[bytes] = []
    old.reverse()
    new.reverse()
    while old or new:
        for sign, side in ((b"-", old), (b"+", new)):
            while side and not side[-1].startswith(b" "):
                body.append(sign + side.pop()[1:])
        if old[-1:] != new[-1:]:
            raise ValueError
        if old:
            body.append(old.pop())
            new.pop()
    return Hunk(old_start, new_start, tuple(body), heading), at


def _read_side(
    lines: list[bytes], at: int, header: re.Pattern[bytes], signs: bytes
) -> tuple[int, int, list[bytes], int]:
    """A side's first line number, stated size and signed lines, and the index after it."""
    found = header.match(lines[at]) if at < len(lines) else None
    if not found:
        raise ValueError
    start = int(found[1])
    size = int(found[2] or start) - start + 1
    side: list[bytes] = []
    at += 1
    while len(side) < size and at < len(lines):
        line = lines[at]
        if line[0] not in signs or line[1:2] not in b" \t\r\n":
            if line.strip() or not (side or _goes_on(lines, at, signs)):
                break
            line = b"  " + line
        if not line.endswith(b"\n"):
            raise ValueError
        # Editors strip the space after the sign of a blank line.
        line = line[:1] + line[2 if line[1:2] in b" \t" else 1 :]
        at += 1
        if at < len(lines) and lines[at].startswith(b"\\"):
            line = line[:-1]
            at += 1
        side.append(line)
    return start, size, side, at


def _goes_on(lines: list[bytes], at: int, signs: bytes) -> bool:
    """Whether the blank line at `at` starts a side, rather than following the hunk."""
    text = next((lines[n] for n in range(at, len(lines)) if lines[n].strip()), b"\n")
    return text[0] in signs and text[1:2] == b" "
