import os
from pathlib import Path

import pytest


@pytest.fixture
def dependencies():
    """`dependencies(name)` is the folder that holds what a module's real upstream imports."""

    def folder(name):
        path = Path(os.environ.get("UPSTREAM_DEPS", os.devnull), name)
        if not path.is_dir():
            pytest.skip(f"$UPSTREAM_DEPS/{name} is missing: see docs/adaptations.md")
        return path

    return folder
