"""Errors that users can act on. Anything else that escapes the engine is a bug."""


class PortkitError(Exception):
    """Bad usage or input: `message` gives the cause and `hint` the way out."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class GitError(PortkitError):
    """Git failed; the message carries git's own words."""
