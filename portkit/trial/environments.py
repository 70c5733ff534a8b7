"""The folders of modules that the user's Python finds."""

from __future__ import annotations

import json
import os
import sys

import portkit_runtime
from portkit.interpreter import ask_python
from portkit_runtime._format.installed import search_path

_ASK_FOR_FOLDERS = """\
import json, sys
sys.path = [*filter(None, sys.path), sys.argv[1]]
from portkit_runtime._format.installed import search_path
sys.path.pop()
print(json.dumps(search_path()))
"""


def installed_folders(python: str) -> list[str]:
    """The folders of modules that `python` finds, in PORTKIT_PATH and in installed packages."""
    if python == sys.executable:
        return search_path()
    ours = os.path.dirname(os.path.dirname(os.path.abspath(portkit_runtime.__file__)))
    return list(json.loads(ask_python(python, _ASK_FOR_FOLDERS, ours)))


def import_roots(python: str) -> list[str]:
    """The folders in which `python` looks for packages."""
    ask = "import json, sys; print(json.dumps([*filter(None, sys.path)]))"
    return list(sys.path if python == sys.executable else json.loads(ask_python(python, ask)))
