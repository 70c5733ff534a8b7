"""Trailers at the end of a commit message, by git's rules."""

from __future__ import annotations

import re
from collections.abc import Sequence

SOURCE_TRAILER = "Portkit-Source"
"""Names the module's patch that a commit was made from."""
EMPTIED_TRAILER = "Portkit-Emptied"
"""Names, in the same way, a patch that has no commit because resolving left nothing of it."""

_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:")
_WRITTEN_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")


def cherry_pick_line(commit: str) -> str:
    return f"(cherry picked from commit {commit})"


def trailer_block(message: str) -> list[str]:
    """Return the lines of the last paragraph, if git would read it as trailers."""
    _, *paragraphs = re.split(r"\n(?:[ \t\r]*\n)+", message.strip())
    lines = paragraphs[-1].split("\n") if paragraphs else []
    own = [line for line in lines if not line.startswith((" ", "\t", "#"))]
    trailers = sum(line.startswith(_WRITTEN_BY_GIT) or bool(_TRAILER.match(line)) for line in own)
    trusted = any(line.startswith(_WRITTEN_BY_GIT) for line in own)
    # Beside a trailer that git wrote, a quarter of the lines is enough.
    needed = len(own) / 4 if trusted else len(own)
    return lines if trailers and trailers >= needed else []


def add_trailers(message: str, lines: Sequence[str]) -> str:
    """Append `lines` to the message's trailers, starting a paragraph if it has none."""
    if not lines:
        return message
    gap = "\n" if trailer_block(message) else "\n\n"
    body = message.rstrip("\n")
    return (body + gap if body else "") + "".join(f"{line}\n" for line in lines)
