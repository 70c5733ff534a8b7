"""Try the resolvers in turn on each hunk of a file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from portkit.git.repo import Repo
from portkit.model import ConflictFile
from portkit.port.align import differences
from portkit.port.conflicted import text_of
from portkit.port.hunks import Hunk, Piece, decode_lines, hunks_in
from portkit.port.resolvers import additions, imports, lines, words
from portkit.port.resolvers.edits import Site
from portkit.port.resolvers.moves import Moves
from portkit.port.resolvers.soundness import is_sound

Resolver = Callable[[Hunk, Site], Sequence[Piece] | None]
"""Gives merged lines and smaller hunks for the chain to go on with, or None to pass."""

ABSENT_FILE, ABSENT_LINES = "absent-file", "absent-lines"
CHAIN: list[tuple[str, Resolver]] = [
    ("imports", imports.imports),
    ("included", lines.included),
    ("formatting", words.formatting),
    ("neighbours", lines.neighbours),
    ("words", words.words),
    ("neighbours", lines.reworded_neighbours),
    ("removed", lines.removed),
    (ABSENT_LINES, lines.absent_lines),
    ("additions", additions.additions),
]
RESOLVERS = (*dict(CHAIN), ABSENT_FILE)

_CONTEXT = 3


class Resolvers:
    """The chain, for the merge of a change made on tree `base` into tree `onto`."""

    def __init__(self, repo: Repo, base: str | None, onto: str, skip: Collection[str]) -> None:
        self._repo = repo
        self._moves = Moves(repo, base, onto)
        self._skip = skip

    def merge(
        self, file: ConflictFile, sides: Hunk, pieces: Sequence[Piece]
    ) -> tuple[list[Piece], list[str]] | None:
        if not file.base and file.ours and file.theirs and file.ours.mode != file.theirs.mode:
            return None
        site = Site(file.path, sides, lambda gone: self._moves.holds(gone, file.path))
        return resolve_text(pieces, site, self._skip)

    def leaves_absent(self, file: ConflictFile) -> bool:
        """Whether the change edits a file that the target lacks, under any name."""
        if ABSENT_FILE in self._skip or file.ours:
            return False
        base, theirs = text_of(self._repo, file.base), text_of(self._repo, file.theirs)
        if base is None or theirs is None:
            return False
        old = decode_lines(base)
        edited = [
            old[max(0, span.start - _CONTEXT) : span.end + _CONTEXT]
            for span in differences(old, decode_lines(theirs))
        ]
        return bool(edited) and not any(self._moves.holds(part, file.path) for part in edited)


def resolve_text(
    pieces: Sequence[Piece], site: Site, skip: Collection[str] = ()
) -> tuple[list[Piece], list[str]] | None:
    """The file's lines and the resolvers that took part, if they leave it whole and sound."""
    chain = [(name, resolver) for name, resolver in CHAIN if name not in skip]
    # Lined up another way than git's, the edits may not even touch.
    used = [] if hunks_in(pieces) else ["neighbours"]
    if site.is_python and "imports" not in skip:
        pieces = imports.whole_imports(pieces)
    merged: list[str] = []
    todo = list(reversed(pieces))
    while todo:
        piece = todo.pop()
        if isinstance(piece, str):
            merged.append(piece)
            continue
        for name, resolver in chain:
            if (parts := resolver(piece, site)) is not None:
                used.append(name)
                todo += reversed(parts)
                break
        else:
            return None
    if any(name in skip for name in used) or not is_sound(merged, site):
        return None
    return list(merged), list(dict.fromkeys(used))
