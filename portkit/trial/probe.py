"""Run as a script by `verify`, in the Python under test, to import every target.

It may use only the standard library and the runtime's public names. Its arguments are the
file to answer in, and the `reason` that marks a target as deleted by an overlay.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from portkit_runtime import status


def import_targets(removed: str) -> dict[str, Any]:
    """Import every target, and return each Python module's error or None.

    It goes round again, as hooks and an overlay's files are known only once a package is imported.
    """
    tried: dict[str, Any] = {}
    while pending := [name for name in dict.fromkeys(_wanted(removed)) if name not in tried]:
        for target in pending:
            name, _, attribute = target.partition(":")
            tried.setdefault(target, None)
            if tried.setdefault(name, None):
                continue
            try:
                # A lazy package imports a name only when it is asked for.
                getattr(importlib.import_module(name), re.split(r"\W", attribute)[0], None)
            except (Exception, SystemExit) as error:
                missing = error.name if isinstance(error, ModuleNotFoundError) else None
                tried[name] = {"text": f"{type(error).__name__}: {error}", "missing": missing}
    return tried


def _wanted(removed: str) -> Iterator[str]:
    """The targets, and their packages, whose import checks the conditions."""
    for module in status().values():
        if module["state"] == "waiting" or (module["state"] == "applied" and module["targets"]):
            yield from filter(None, [module["package"]])
            yield from (it["target"] for it in module["targets"] if it["reason"] != removed)


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    with open(sys.argv[1], "w") as file:
        json.dump({"imports": import_targets(sys.argv[2]), "modules": status()}, file)
