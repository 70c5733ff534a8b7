"""Placing hunks by their exact context. There is no fuzz, and no guessing between equal places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.lines import split_lines

_PLUS, _MINUS = b"+-"
_HEADING_STARTS = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$")


class Hunk(NamedTuple):
    """One `@@` section of a unified diff."""

    old_start: int
    new_start: int
    lines: tuple[bytes, ...]
    """Each with its space, `-` or `+`, and with its line end if the file has one there."""
    heading: bytes = b""

    @property
    def old(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != _PLUS]

    @property
    def new(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != _MINUS]

    def reversed(self) -> Hunk:
        signs = {b"+": b"-", b"-": b"+", b" ": b" "}
        lines = tuple(signs[line[:1]] + line[1:] for line in self.lines)
        return Hunk(self.new_start, self.old_start, lines, self.heading)


def heading_at(lines: Sequence[bytes], index: int) -> bytes:
    """What git prints after `@@` by default: the last line before `index` that starts a word."""
    for number in range(index - 1, -1, -1):
        if lines[number][0] in _HEADING_STARTS:
            return lines[number][:80].rstrip()
    return b""


def places(lines: list[bytes], hunk: Hunk, start: int = 0) -> list[int]:
    """Every index from `start` at which the hunk's old lines stand."""
    old = hunk.old
    if not old:
        return [] if lines else [0]
    found = []
    # The longest line is likely the rarest, so few places need comparing.
    offset = old.index(max(old, key=len))
    try:
        while True:
            start = lines.index(old[offset], start + offset) - offset
            if lines[start : start + len(old)] == old:
                found.append(start)
            start += 1
    except ValueError:
        pass
    # Context on one side only means that the change was at that end of the file.
    if any(line.startswith(b" ") for line in hunk.lines):
        if not hunk.lines[0].startswith(b" ") and hunk.old_start <= 1:
            found = [index for index in found if index == 0]
        if not hunk.lines[-1].startswith(b" "):
            found = [index for index in found if index + len(old) == len(lines)]
    return found


def place(lines: list[bytes], hunk: Hunk, start: int, trust_numbers: bool) -> int:
    """The one index at which the hunk belongs."""
    old = hunk.old
    stated = hunk.old_start - bool(old)
    if trust_numbers and start <= stated <= len(lines) and lines[stated : stated + len(old)] == old:
        return stated
    found = places(lines, hunk, start)
    if len(found) == 1:
        return found[0]
    if not found:
        raise Misfit(f"the hunk for line {hunk.old_start} does not fit")
    if hunk.heading and len(found) < 100:
        headed = [index for index in found if heading_at(lines, index) == hunk.heading]
        if len(headed) == 1:
            return headed[0]
    numbers = ", ".join(str(index + 1) for index in found[:10])
    raise Misfit(f"the hunk for line {hunk.old_start} fits equally at lines {numbers}")


def apply_hunks(data: bytes, hunks: Sequence[Hunk], trust_numbers: bool = False) -> bytes:
    """The patched data. With `trust_numbers`, a hunk that fits at its stated line goes there."""
    lines = split_lines(data)
    result: list[bytes] = []
    done = 0
    for hunk in hunks:
        index = place(lines, hunk, done, trust_numbers)
        result += lines[done:index] + hunk.new
        done = index + len(hunk.old)
    return b"".join(result + lines[done:])


def hunk_is_applied(lines: list[bytes], hunk: Hunk) -> bool:
    """Whether the hunk's result is there, and no likelier place still awaits the hunk."""
    after = places(lines, hunk.reversed())
    if not after:
        return False
    before = places(lines, hunk)
    if not before:
        return True
    # Both forms are present, as among identical blocks; only the heading tells them apart.
    return (
        len(before) + len(after) < 100
        and any(heading_at(lines, index) == hunk.heading for index in after)
        and all(heading_at(lines, index) != hunk.heading for index in before)
    )
