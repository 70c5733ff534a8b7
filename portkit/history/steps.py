"""The former home of `already_contains`."""

from portkit.git.merge.trees import already_contains

__all__ = ["already_contains"]
