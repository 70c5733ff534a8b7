"""Noticing that the installed package holds a module already, because it was baked in."""

from __future__ import annotations

import sys

from portkit_runtime._activation import conditions
from portkit_runtime._format import baked
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module


def package_holding(module: Module) -> str:
    """The top-level package of a baked wheel on `sys.path` that names the module, or ""."""
    entries = baked.baked_entries(module.name, sys.path) if module.has_source else ()
    return next((entry.package for entry in entries), "")


def wheel_holding(module: Module, top: str) -> str | None:
    """The wheel that holds the module, if that is the copy of `top` which gets imported."""
    for entry in baked.baked_entries(module.name, conditions.package_roots(top)):
        if entry.digest != baked.source_digest(module):
            raise PatchError(
                f"has changed since it was baked into {entry.wheel}",
                "Bake and install the wheel again, or install upstream's own.",
            )
        return entry.wheel
    return None
