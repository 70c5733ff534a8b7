"""Keep what both sides added at one place."""

from __future__ import annotations

from portkit.port.hunks import Hunk, Lines
from portkit.port.resolvers.edits import Site, likeness, words_of


def additions(hunk: Hunk, site: Site) -> Lines | None:
    """Both sides add unrelated lines at one place: the target's go first."""
    base, ours, theirs = hunk.lines()
    if base or not site.sides.base:
        return None
    if likeness(words_of(ours), words_of(theirs)) > 0.8:
        return None
    return [*ours, *theirs]
