"""Telling the faults that a file has gained from those that it had."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar


class Placed(Protocol):
    """A fault on a line, with a key that identifies it in any version of its file."""

    @property
    def key(self) -> Hashable: ...

    @property
    def line(self) -> int: ...


F = TypeVar("F", bound=Placed)


def surplus(
    faults: Sequence[F], old: Sequence[F], lines: list[bytes], old_lines: list[bytes]
) -> list[F]:
    """The faults that `old` does not account for.

    Each old one cancels one with its key, on a line that reads the same if there is one.
    """
    remaining = defaultdict(list)
    for fault in faults:
        remaining[fault.key].append(fault)
    unmatched = []
    for fault in old:
        text = old_lines[fault.line - 1 : fault.line]
        alike = remaining[fault.key]
        if same := next((f for f in alike if lines[f.line - 1 : f.line] == text), None):
            alike.remove(same)
        else:
            unmatched.append(fault)
    for fault in unmatched:
        del remaining[fault.key][:1]
    return [fault for fault in faults if fault in remaining[fault.key]]
