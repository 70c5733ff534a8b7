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
    # Only a file whose path starts with one of a message's words can be named in it.
    by_word: dict[str, list[int]] = {}
    for number, file in enumerate(merge.files):
        by_word.setdefault("".join(file.path.split()[:1]), []).append(number)
    messages = []
    for text in merge.messages:
        named = re.match(r"CONFLICT \(([^)]+)\)", text)
        words = {"", *(form for word in text.split() for form in (word, word[:-1]))}
        numbers = sorted(number for word in words for number in by_word.get(word, ()))
        paths = [path for n in numbers if _mentions(text, path := merge.files[n].path)]
        messages.append(ConflictMessage(text, named[1] if named else None, paths))
    return messages


def conflict_types(merge: Merge) -> dict[str, set[str | None]]:
    """Map each conflicted file to the types of the messages that name it."""
    types: dict[str, set[str | None]] = {file.path: set() for file in merge.files}
    for message in conflict_messages(merge):
        for path in message.paths:
            types[path].add(message.type)
    return types


def _mentions(text: str, path: str) -> bool:
    # A patch without its base starts each message with the path.
    if text.startswith(f"{path}: "):
        return True
    return path in text and bool(re.search(rf"(?<!\S){re.escape(path)}[.,;]?(?!\S)", text))
