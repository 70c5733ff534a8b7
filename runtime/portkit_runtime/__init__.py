"""Deliver patch modules to a running Python process."""

from portkit_runtime._activation import activate, activated, deactivate, status
from portkit_runtime._errors import PatchError
from portkit_runtime._hooks import after_import, already_upstream, assign, replace, stand_in, wrap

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
