"""The one error that reading, applying or activating a module raises."""

from __future__ import annotations

from collections.abc import Iterable


class PatchError(Exception):
    """A module cannot be used: `message` gives the cause and `hint` the way out."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Misfit(PatchError):
    """A well-formed change does not fit the text that it was given."""


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `word` is most likely a misspelling of, ignoring case, if any is close."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def nearest(word: str, choices: list[str]) -> str:
    """A sentence that suggests the closest choice, or one that contains `word`; else ""."""
    containing = (choice for choice in choices if word and word.lower() in choice.lower())
    choice = closest(word, choices) or next(containing, None)
    return f"Did you mean {choice!r}?" if choice else ""
