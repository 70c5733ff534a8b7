"""Run as a script by `verify`, in the Python under test, to import every target.

It may use only the standard library and the runtime's public names.
"""

from __future__ import annotations

import importlib
import json
import os
import sys

from portkit_runtime import status


def import_targets() -> dict[str, str | None]:
    """Why each could not be imported. An overlay's files are known once its package is imported."""
    tried: dict[str, str | None] = {}
    while pending := [
        name
        for module in status().values()
        for target in module["targets"]
        if module["state"] in ("waiting", "applied") and target["reason"] != "removed"
        if (name := target["target"].partition(":")[0]) not in tried
    ]:
        for name in pending:
            try:
                importlib.import_module(name)
                tried[name] = None
            except (Exception, SystemExit) as error:
                tried[name] = f"{type(error).__name__}: {error}"
    return tried


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    with open(sys.argv[1], "w") as file:
        json.dump({"imports": import_targets(), "modules": status()}, file)


if __name__ == "__main__":
    main()
