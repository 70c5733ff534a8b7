"""Deliver patch modules to a running Python process."""

from portkit_runtime._activation.declarations import (
    after_import,
    already_upstream,
    assign,
    replace,
    stand_in,
    wrap,
)
from portkit_runtime._activation.lifecycle import activate, activated, deactivate, status
from portkit_runtime._format.errors import PatchError

__all__ = [
    "PatchError",
    "activate",
    "activated",
    "after_import",
    "already_upstream",
    "assign",
    "deactivate",
    "replace",
    "stand_in",
    "status",
    "wrap",
]
