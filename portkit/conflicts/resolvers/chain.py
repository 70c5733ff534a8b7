"""Try the resolvers in turn on each hunk of a file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from portkit.conflicts.resolvers import imports, later_base, lines, words
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.conflicts.resolvers.soundness import is_sound
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.conflicts.resolvers.whole_files import (
    ABSENT_FILE,
    DELETED_UPSTREAM,
    OUTDATED,
    STAYS_DELETED,
    remove_file,
)
from portkit.diff.three_way import ConflictHunk, Lines, Piece, hunks_in
from portkit.git.repo import Repo
from portkit.model import ConflictFile, Resolution, ResolveMode

Resolver = Callable[[ConflictHunk, Site], Sequence[Piece] | None]
"""Gives merged lines and smaller hunks for the chain to go on with, or None to pass."""

ABSENT_LINES = "absent-lines"
CHAIN: list[tuple[str, Resolver]] = [
    ("imports", imports.imports),
    ("included", lines.included),
    ("formatting", words.formatting),
    ("landed", later_base.landed),
    ("nearest", later_base.nearest),
    ("neighbours", lines.neighbours),
    ("words", words.words),
    ("neighbours", lines.reworded_neighbours),
    (OUTDATED, lines.outdated),
    (ABSENT_LINES, lines.absent_lines),
    ("additions", lines.additions),
    ("lists", words.lists),
]
RESOLVERS = (*dict(CHAIN), ABSENT_FILE, DELETED_UPSTREAM, STAYS_DELETED)
SAFE = ("imports", "included", "formatting", DELETED_UPSTREAM, STAYS_DELETED)
DROPPING = (ABSENT_FILE, ABSENT_LINES, DELETED_UPSTREAM)
"""These drop an edit of the change's that the target never took."""

# These interleave two sides' work, which a large change to a file rarely survives unadapted.
_BLENDING, _MOST_LINES = ("neighbours", "words", "additions", "lists"), 50


def switched_off(mode: ResolveMode, skip: Collection[str]) -> set[str]:
    """Return the resolvers not to try: those in `skip`, and in the safe mode all but `SAFE`."""
    return {*skip, *(name for name in RESOLVERS if mode == "safe" and name not in SAFE)}


class Resolvers:
    """The resolvers that are switched on, for one merge into `target`."""

    def __init__(self, repo: Repo, target: TargetHistory, skip: Collection[str]) -> None:
        self._repo = repo
        self._target = target
        self._skip = skip

    def merge(
        self, file: ConflictFile, sides: ConflictHunk, pieces: Sequence[Piece]
    ) -> tuple[list[Piece], list[str]] | None:
        """Resolve a text file as `resolve_text` does, unless both sides added it in two modes."""
        if not file.base and file.ours and file.theirs and file.ours.mode != file.theirs.mode:
            return None
        return resolve_text(pieces, Site(file.path, sides, self._target), self._skip)

    def remove(self, file: ConflictFile) -> Resolution | None:
        """Settle a file that one side edits and the other lacks, as `remove_file` does."""
        return remove_file(self._repo, file, self._target, self._skip)


def resolve_text(
    pieces: Sequence[Piece], site: Site, skip: Collection[str] = ()
) -> tuple[list[Piece], list[str]] | None:
    """Return the resolved lines and the resolvers used; None if a hunk is left or it is unsound."""
    found = run_chain(pieces, site, skip)
    return (list(found[0]), found[1]) if found and is_sound(found[0], site) else None


def run_chain(
    pieces: Sequence[Piece], site: Site, skip: Collection[str]
) -> tuple[Lines, list[str]] | None:
    """As `resolve_text`, without the soundness checks."""
    base, _, theirs = site.lines
    if len({*base} ^ {*theirs}) > _MOST_LINES:
        skip = [*skip, *_BLENDING]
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
    return None if any(name in skip for name in used) else (merged, list(dict.fromkeys(used)))
