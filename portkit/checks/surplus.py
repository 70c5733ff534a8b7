"""Telling the faults that a file has gained from those that it had."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar


class Placed(Protocol):
    """A fault on a line, with a key that identifies it in any version of its file."""

    @property
    def key(self) -> Hashable: ...

    @property
    def line(self) -> int: ...


F = TypeVar("F", bound=Placed)
K = TypeVar("K", bound=Hashable)


def surplus(
    faults: Sequence[F], old: Sequence[F], lines: list[bytes], old_lines: list[bytes]
) -> list[F]:
    """The faults that `old` does not account for.

    Each old one cancels one with its key, on a line that reads the same if there is one.
    """

    def text(fault: F, source: list[bytes]) -> tuple[Hashable, ...]:
        return fault.key, *source[fault.line - 1 : fault.line]

    same = Counter(text(fault, old_lines) for fault in old)
    left = [fault for fault in faults if not _take(same, text(fault, lines))]
    alike = Counter(key for key, *_ in same.elements())
    return [fault for fault in left if not _take(alike, fault.key)]


def _take(stock: Counter[K], key: K) -> bool:
    """Take one from the stock, if it has one."""
    stock[key] -= 1
    return stock[key] >= 0
