"""Git's conflict messages as values.

They are read from the sentences, which are all that git before 2.38 gives and a journal stores.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from portkit.model import Merge


class ConflictMessage(NamedTuple):
    """One of `Merge.messages`, with what it is about."""

    text: str
    type: str | None
    """Git's name, such as `content`, `add/add` or `modify/delete`; None for portkit's own."""
    paths: list[str]
    """Those of the merge's conflicted files that it names."""


def conflict_messages(merge: Merge) -> list[ConflictMessage]:
    messages = []
    for text in merge.messages:
        named = re.match(r"CONFLICT \(([^)]+)\)", text)
        paths = [file.path for file in merge.files if _mentions(text, file.path)]
        messages.append(ConflictMessage(text, named[1] if named else None, paths))
    return messages


def _mentions(text: str, path: str) -> bool:
    # A patch without its base starts each message with the path.
    if text.startswith(f"{path}: "):
        return True
    return path in text and bool(re.search(rf"(?<!\S){re.escape(path)}[.,;]?(?!\S)", text))
