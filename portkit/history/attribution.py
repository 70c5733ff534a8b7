"""Tracing each piece of a net diff to the commits that wrote it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from portkit.git.lines import blame
from portkit.git.repo import Repo
from portkit.history.content import delta
from portkit.history.fork import Fork
from portkit.history.pieces import Cut, Piece
from portkit.history.steps import Step
from portkit.model import Edit, Progress

_MOST_BLAMES_AT_ONCE = 4


def attribute(repo: Repo, fork: Fork, tip: str, cuts: Sequence[Cut], progress: Progress) -> None:
    """Fill in each piece's commits and owner. `tip` is a commit that holds the cuts' new text."""
    touches: dict[str, list[tuple[Step, Edit]]] = defaultdict(list)
    for step in fork.steps:
        for edit in step.edits:
            touches[edit.path].append((step, edit))
    # A line that a revert put back is its first author's.
    order = {step.oid: n for n, step in enumerate(fork.steps) if step.kind != "reverted"}

    def blamed(cut: Cut) -> dict[int, str]:
        if (
            len(history := touches[cut.edit.path]) == 1
            and history[0][1] == cut.edit
            and cut.edit.old
        ):
            return dict.fromkeys(range(len(cut.new)), history[0][0].oid)
        return blame(repo, tip, fork.base, cut.edit.path) if cut.new else {}

    # The threads only run git, and find nothing left to flush.
    repo.objects.flush()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_BLAMES_AT_ONCE))
    try:
        for done, (cut, lines) in enumerate(zip(cuts, pool.map(blamed, cuts), strict=True)):
            progress("Tracing lines to commits", done, len(cuts))
            history = _History(repo, touches[cut.edit.path], fork.tip)
            for piece in cut.pieces:
                _credit(cut, piece, lines, history, order)
    finally:
        pool.shutdown(cancel_futures=True)


class _History:
    """The commits that touched one path, for what blame cannot tell: who removed a line."""

    def __init__(self, repo: Repo, touches: list[tuple[Step, Edit]], tip: str) -> None:
        plain = [pair for pair in touches if pair[0].kind in ("vendor", "upstream")]
        others = [pair for pair in touches if pair[0].kind in ("merge", "sync")]
        # A merge repeats what it brings in, so it is the answer only when no plain commit is.
        self._touches = [*reversed(plain), *others]
        self._delta = cache(partial(delta, repo))
        self._tip = tip

    def changed(self, line: bytes, sign: int) -> str | None:
        """Who added the line, for a sign of 1, or removed it, for -1."""
        for step, edit in self._touches:
            if self._delta((edit,)).get((edit.path, line.removesuffix(b"\n")), 0) * sign > 0:
                return step.oid
        return None

    def produced(self, net: Edit) -> str:
        """Who gave the path its last content."""
        exact = (step.oid for step, edit in self._touches if edit.new == net.new)
        return next(exact, self._touches[0][0].oid if self._touches else self._tip)


def _credit(
    cut: Cut, piece: Piece, blamed: dict[int, str], history: _History, order: dict[str, int]
) -> None:
    start, end, new_start, new_end = piece.hunk
    added = _worded(cut.new, new_start, new_end)
    writers = [
        blamed[n] if blamed.get(n) in order else history.changed(cut.new[n], 1) for n in added
    ]
    if not any(writers):
        writers = [history.changed(cut.old[n], -1) for n in _worded(cut.old, start, end)]
    piece.commits = Counter(filter(None, writers)) or Counter([history.produced(cut.edit)])
    if start == end:
        # New text belongs with the commit that introduced it, not with a later touch-up.
        piece.owner = min(piece.commits, key=lambda oid: order.get(oid, 0))
    else:
        piece.owner = piece.commits.most_common(1)[0][0]


def _worded(lines: list[bytes], start: int, end: int) -> Sequence[int]:
    """The lines that are not blank, if there are any."""
    return [n for n in range(start, end) if not lines[n].isspace()] or range(start, end)
