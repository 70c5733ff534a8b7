"""Try the resolvers in turn on each hunk of a file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from portkit.conflicts.file import text_of
from portkit.conflicts.resolvers import imports, lines, words
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.conflicts.resolvers.soundness import is_sound
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.align import differences
from portkit.diff.three_way import ConflictHunk, Piece, decode_lines, hunks_in
from portkit.git.repo import Repo
from portkit.model import ConflictFile, ResolveMode

Resolver = Callable[[ConflictHunk, Site], Sequence[Piece] | None]
"""Gives merged lines and smaller hunks for the chain to go on with, or None to pass."""

ABSENT_FILE, ABSENT_LINES, OUTDATED = "absent-file", "absent-lines", "outdated"
CHAIN: list[tuple[str, Resolver]] = [
    ("imports", imports.imports),
    ("included", lines.included),
    ("formatting", words.formatting),
    ("neighbours", lines.neighbours),
    ("words", words.words),
    ("neighbours", lines.reworded_neighbours),
    (OUTDATED, lines.outdated),
    (ABSENT_LINES, lines.absent_lines),
    ("additions", lines.additions),
]
RESOLVERS = (*dict(CHAIN), ABSENT_FILE)
SAFE = ("imports", "included", "formatting")

_CONTEXT = 3
# These interleave two sides' work, which a large change to a file rarely survives unadapted.
_BLENDING, _MOST_LINES = ("neighbours", "words", "additions"), 50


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

    def deletes_outdated(self, file: ConflictFile) -> bool:
        """Whether the change deletes a file of which the target only has an earlier version."""
        if OUTDATED in self._skip or file.theirs:
            return False
        base, ours = text_of(self._repo, file.base), text_of(self._repo, file.ours)
        if base is None or ours is None:
            return False
        return self._target.is_behind(file.path, decode_lines(ours), decode_lines(base))

    def leaves_absent(self, file: ConflictFile) -> bool:
        """Whether the change edits a file that the target never had, under any name."""
        if ABSENT_FILE in self._skip or file.ours:
            return False
        base, theirs = text_of(self._repo, file.base), text_of(self._repo, file.theirs)
        if not base or theirs is None or not self._target.never_had_file(file.path):
            return False
        old = decode_lines(base)
        edited = [
            old[max(0, edit.start - _CONTEXT) : edit.end + _CONTEXT]
            for edit in differences(old, decode_lines(theirs))
        ]
        return bool(edited) and not any(
            self._target.gained_elsewhere(part, file.path) for part in edited
        )


def resolve_text(
    pieces: Sequence[Piece], site: Site, skip: Collection[str] = ()
) -> tuple[list[Piece], list[str]] | None:
    """Return the resolved lines and the resolvers used; None if a hunk is left or it is unsound."""
    base, _, theirs = site.sides.lines()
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
    if any(name in skip for name in used) or not is_sound(merged, site):
        return None
    return list(merged), list(dict.fromkeys(used))
