"""Tracing each fragment of a net diff to the commits that wrote it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, partial

from portkit.errors import GitError
from portkit.git.repo import Repo
from portkit.history.consolidate.blame import blame
from portkit.history.consolidate.split import Fragment, SplitFile
from portkit.history.fingerprints import delta
from portkit.history.fork import Fork
from portkit.history.steps import Step
from portkit.model import Edit, Progress


def attribute(repo: Repo, fork: Fork, splits: Sequence[SplitFile], progress: Progress) -> None:
    """Fill in each fragment's commits and owner."""
    touches: dict[str, list[tuple[Step, Edit]]] = defaultdict(list)
    for step in fork.steps:
        for edit in step.edits:
            touches[edit.path].append((step, edit))
    # A line that a revert put back is its first author's.
    order = {step.oid: n for n, step in enumerate(fork.steps) if step.kind != "reverted"}
    progress("Tracing lines to commits", 0, 0)
    try:
        blamed = blame(repo, fork, (split.edit.path for split in splits if split.new))
    except GitError:
        # A partial clone lacks some version. Searching by a line's text still works.
        blamed = {}
    for split in splits:
        path, _, new = split.edit
        writers = dict(enumerate(blamed.get((path, new.oid), []))) if new else {}
        history = _History(repo, touches[path], fork.tip)
        for fragment in split.fragments:
            _credit(split, fragment, writers, history, order)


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
        """Return the commit that added the line, for a sign of 1, or removed it, for -1."""
        for step, edit in self._touches:
            if self._delta((edit,)).get((edit.path, line.removesuffix(b"\n")), 0) * sign > 0:
                return step.oid
        return None

    def produced(self, net: Edit) -> str:
        """Return the commit that gave the path its last content."""
        exact = (step.oid for step, edit in self._touches if edit.new == net.new)
        return next(exact, self._touches[0][0].oid if self._touches else self._tip)


def _credit(
    split: SplitFile,
    fragment: Fragment,
    blamed: dict[int, str | None],
    history: _History,
    order: dict[str, int],
) -> None:
    start, end, new_start, new_end = fragment.hunk
    added = _nonblank(split.new, new_start, new_end)
    writers = [
        blamed[n] if blamed.get(n) in order else history.changed(split.new[n], 1) for n in added
    ]
    if not any(writers):
        writers = [history.changed(split.old[n], -1) for n in _nonblank(split.old, start, end)]
    fragment.commits = Counter(filter(None, writers)) or Counter([history.produced(split.edit)])
    fragment.owner, most = fragment.commits.most_common(1)[0]
    if start == end:
        # New text belongs with the commit that introduced it, if a fair part of that is left.
        shares = (oid for oid, lines in fragment.commits.items() if lines * 4 >= most)
        fragment.owner = min(shares, key=lambda oid: order.get(oid, 0))


def _nonblank(lines: list[bytes], start: int, end: int) -> Sequence[int]:
    """The lines that are not blank, if there are any."""
    return [n for n in range(start, end) if not lines[n].isspace()] or range(start, end)
