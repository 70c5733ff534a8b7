"""Cheap comparisons of changes by their lines, wherever in a file those lines are.

These only nominate candidates: they ignore order, so a merge has the last word.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from portkit.git.object_reader import MissingObjectError
from portkit.git.objects import SUBMODULE
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.model import Edit, Entry

_FILES_A_SECOND = 5000

Delta = dict[tuple[str, bytes], int]
"""How many more times each (path, line) occurs after a change than before it."""


def read_blob(repo: Repo, entry: Entry | None) -> bytes | None:
    """Return a file's content; None if absent, a submodule, or missing from a partial clone."""
    if entry is None or entry.mode == SUBMODULE or entry.is_tree:
        return None
    try:
        return repo.objects.read(entry.oid)
    except MissingObjectError:
        return None


def lines_of(repo: Repo, entry: Entry | None) -> list[bytes]:
    """Return an entry's lines, after one that stands for its mode."""
    if entry is None:
        return []
    data = read_blob(repo, entry)
    body = [entry.oid.encode()] if data is None else data.split(b"\n")
    return [b"\n" + entry.mode.encode(), *body]


def delta(repo: Repo, edits: Iterable[Edit]) -> Delta:
    """Count the lines that `edits` add and remove."""
    found = {}
    for edit in edits:
        before, after = Counter(lines_of(repo, edit.old)), Counter(lines_of(repo, edit.new))
        for line, _ in before.items() ^ after.items():
            found[edit.path, line] = after[line] - before[line]
    return found


def size(change: Delta) -> int:
    """Return the number of lines added and removed."""
    return sum(map(abs, change.values()))


class Fingerprints:
    """Hashes changes so that a revert gives the negative number, and a squash the sum."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._known: dict[Entry | None, int] = {}

    def of(self, edits: Iterable[Edit]) -> int:
        """Return the fingerprint of a change."""
        return sum(hash(e.path) * (self._entry(e.new) - self._entry(e.old)) for e in edits)

    def load(self, edits: Iterable[Edit]) -> None:
        """Get ready to fingerprint many edits, which is quicker than reading each file in turn."""
        sides = (entry for edit in sorted(edits, key=lambda edit: edit.path) for entry in edit[1:])
        entries = [entry for entry in dict.fromkeys(sides) if entry and entry not in self._known]
        if not entries:
            return
        prefetch(self._repo, entries)

        def numbers(run: Sequence[Entry]) -> list[int]:
            self._repo.objects.read_ahead(entry.oid for entry in run if entry.is_file)
            return [self._entry(entry) for entry in run]

        from portkit.parallel import spread_runs

        found = spread_runs(numbers, entries, len(entries) / _FILES_A_SECOND)
        self._known.update(zip(entries, found, strict=True))

    def _entry(self, entry: Entry | None) -> int:
        if entry not in self._known:
            self._known[entry] = sum(map(hash, lines_of(self._repo, entry)))
        return self._known[entry]


def runs(numbers: Sequence[int], wanted: int) -> Iterator[slice]:
    """Yield the runs of fingerprints that add up to `wanted`."""
    starts, total = {0: 0}, 0
    for end, number in enumerate(numbers, 1):
        total += number
        if total - wanted in starts:
            yield slice(starts[total - wanted], end)
        starts[total] = end
