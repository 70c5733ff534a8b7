"""The one error that reading, applying or activating a module raises."""

from __future__ import annotations


class PatchError(Exception):
    """A module cannot be used: `message` gives the cause and `hint` the way out."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Misfit(PatchError):
    """A well-formed change does not fit the text that it was given."""


def nearest(word: str, choices: list[str]) -> str:
    """A sentence that suggests the closest choice, or "" when nothing is close."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), list(by_lower), n=1)
    close = close or [choice for choice in by_lower if word and word.lower() in choice][:1]
    return f"Did you mean {by_lower[close[0]]!r}?" if close else ""
