"""The files that set a fork up."""

from __future__ import annotations

import json
import os

from portkit.files import write_atomically
from portkit.modules.folder import ATTRIBUTES
from portkit.settings import find_settings
from portkit_runtime._format.series import SERIES

_SETTINGS = """\
# Settings for portkit. Every key is optional.

# The folder of patch modules.
patches = {patches}

# Stop once, with every conflict, and not at each module that has one.
at_once = true

# Upstream's branches and tags. Without this, they are the branches of the remote `upstream`.
# upstream = ["upstream/main", "v*"]

# A command that a ported branch must pass, beside the built-in checks.
# [[checks]]
# name = "tests"
# command = "pytest -q tests/unit"
"""


def fork_files(root: str, patches: str) -> dict[str, str]:
    """Return each file's text, by its path from `root`. `patches` is a path from there too."""
    files = {
        os.path.join(patches, SERIES): "# The modules in this folder, in the order they apply.\n",
        os.path.join(patches, ".gitattributes"): ATTRIBUTES,
    }
    found = find_settings(root)
    # A new portkit.toml would hide the settings in pyproject.toml.
    if found is None or os.path.basename(found[0]) == "portkit.toml":
        files["portkit.toml"] = _SETTINGS.format(patches=json.dumps(patches, ensure_ascii=False))
    return files


def write_absent(root: str, files: dict[str, str]) -> list[str]:
    """Write the files that do not exist yet, and return their paths."""
    absent = [path for path in files if not os.path.lexists(os.path.join(root, path))]
    for path in absent:
        write_atomically(os.path.join(root, path), files[path].encode(errors="surrogateescape"))
    return absent
