"""A replay that never stops: at each conflict it guesses, in the vendor's favour."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from portkit.conflicts.file import read_conflict
from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, Piece, merge_lines
from portkit.diff.weave import join_lines, pair_lines
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at
from portkit.model import Change, Entry, Merge
from portkit.python.abridge import SoundFunctions
from portkit.python.parse import is_python
from portkit.replay.loop import Resolve, replay_changes
from portkit.text import to_bytes, to_text

Guess = Callable[[str, list[Piece]], bytes]
"""Takes a conflicted text file's path and pieces, and returns content without markers."""


class Guessed(NamedTuple):
    """One change of a draft."""

    before: str
    after: str
    merge: Merge
    """What git and the resolvers made of it."""

    @property
    def conflict(self) -> Merge | None:
        """What was guessed at."""
        return None if self.merge.clean else self.merge

    @property
    def conflicted(self) -> list[str]:
        return [file.path for file in self.conflict.files] if self.conflict else []


def take_side(pieces: Iterable[Piece], side: Callable[[ConflictHunk], str]) -> str:
    """Return the file with `side` of each hunk."""
    return "".join(piece if isinstance(piece, str) else side(piece) for piece in pieces)


def vendor_side(path: str, pieces: list[Piece]) -> bytes:
    """Guess the vendor's side of each hunk."""
    return to_bytes(take_side(pieces, lambda hunk: hunk.theirs))


def vendor_edits(path: str, pieces: list[Piece]) -> bytes:
    """Guess upstream's side with the vendor's edits on top, unless that breaks the syntax."""
    edited = to_bytes(take_side(pieces, _edit_upstream))
    if not is_python(path) or edited == (whole := vendor_side(path, pieces)):
        return edited
    # A function that no hunk touches is the same in both guesses, and cannot decide between them.
    sound = SoundFunctions(to_bytes(take_side(pieces, lambda hunk: hunk.ours)))
    return whole if not sound.compiles(edited) and sound.compiles(whole) else edited


def _edit_upstream(hunk: ConflictHunk) -> str:
    """Make the vendor's edits to the lines that upstream has in place of the base's."""
    base, ours, theirs = ([to_bytes(line) for line in side] for side in hunk.lines())
    image = dict(pair_lines(base, ours))
    lines: list[bytes] = []
    done = 0
    for start, end, new_start, new_end in differences(base, theirs):
        replaced = [image[n] for n in range(start, end) if n in image]
        below = next((image[n] for n in range(end, len(base)) if n in image), len(ours))
        first, stop = (replaced[0], replaced[-1] + 1) if replaced else (below, below)
        lines += ours[done:first] + theirs[new_start:new_end]
        lines += [ours[n] for n in range(first, stop) if n not in replaced]
        done = stop
    return to_text(join_lines(lines + ours[done:]))


def draft_changes(
    repo: Repo,
    changes: Iterable[Change],
    tree: str,
    guess: Guess = vendor_edits,
    resolve: Resolve | None = None,
    *,
    revive: bool = True,
    merge_one: Callable[[Change, str], Merge] | None = None,
) -> Iterator[Guessed]:
    """Merge each change in turn, and guess at the conflicts that `resolve` leaves."""
    tried: list[Merge] = []

    def force(merge: Merge, change: Change, before: str) -> Merge:
        merge = resolve(merge, change, before) if resolve else merge
        tried.append(merge)
        return merge if merge.clean else Merge(guessed_tree(repo, merge, guess, revive=revive))

    for turn in replay_changes(repo, changes, tree, resolve=force, merge_one=merge_one):
        yield Guessed(turn.before, turn.after, tried.pop() if tried else turn.merge)


def guessed_tree(repo: Repo, merge: Merge, guess: Guess, *, revive: bool = True) -> str:
    """Return a conflicted merge's tree with `guess` for text, and else the vendor's file.

    Without `revive`, a file that upstream has deleted stays so, and each later edit conflicts.
    """
    known = repo.shared(_guesses)
    updates: dict[str, Entry | None] = {}
    for file in merge.files:
        marked = entry_at(repo, merge.tree, file.path)
        key = guess, file.path, file.base, file.ours, file.theirs, marked
        if key not in known and (text := read_conflict(repo, merge.tree, file)):
            content = guess(file.path, merge_lines(text.sides))
            known[key] = Entry(text.mode, repo.objects.write("blob", content))
        if key in known:
            updates[file.path] = known[key]
        elif file.base and not file.ours and not revive:
            updates[file.path] = None
        elif file.theirs or (file.base and file.ours):
            updates[file.path] = file.theirs
    with suppress(PortkitError):  # A file and a folder claim one path.
        return edit_tree(repo, merge.tree, updates)
    return merge.tree


def _guesses(repo: Repo) -> dict[object, Entry]:
    """Make the table, which `repo.shared` keeps, of what was guessed for conflicted files."""
    return {}
