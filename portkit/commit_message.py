"""Trailers at the end of a commit message, by git's rules."""

from __future__ import annotations

import re
from collections.abc import Sequence

SOURCE_TRAILER = "Portkit-Source"
"""Names the module's patch that a commit was made from."""
EMPTIED_TRAILER = "Portkit-Emptied"
"""Names, in the same way, a patch that has no commit because resolving left nothing of it."""
BASE_HEADER = "portkit-base"
"""The header in which a module's commit names the upstream commit under its branch."""

_BASE = re.compile(rf"({SOURCE_TRAILER}: .*) on ([0-9a-f]{{12}})")
_TRAILER = re.compile(r"[A-Za-z0-9-]+[ \t]*:")
_WRITTEN_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")


def cherry_pick_line(commit: str) -> str:
    return f"(cherry picked from commit {commit})"


def split_base(trailers: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the trailers without the base that one ends in, and the commit header for that base.

    In the message, it would make every commit differ under `git range-diff` after a move.
    """
    found = [_BASE.fullmatch(line) for line in trailers]
    kept = [match[1] if match else line for match, line in zip(found, trailers, strict=True)]
    return kept, [f"{BASE_HEADER} {match[2]}" for match in found if match]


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
