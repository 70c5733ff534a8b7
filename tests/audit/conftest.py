import textwrap

import pytest

from tests.support import portkit
from tests.wheel_support import build_wheel, write_files

OPS = '''\
import math

LIMIT = 4
REGISTRY = {"cpu": 1}


def scale(x, factor=2):
    """Scale it."""
    # Upstream's comment.
    total = x * factor
    total += 1
    total += 2
    total += 3
    return min(
        total,
        LIMIT * 100,
    )


def shift(x):
    return x + 1


class Model:
    def forward(self, x):
        y = scale(x)
        y = shift(y)
        return y

    def name(self):
        return "model"
'''
RUNNER = "from engine.ops import shift\n\n\ndef run(x):\n    return shift(x)\n"
OLD = {"engine/__init__.py": "", "engine/ops.py": OPS, "engine/runner.py": RUNNER}
NEW = {
    **OLD,
    "engine/ops.py": OPS.replace("total += 3", "total += 30").replace('"model"', '"engine"'),
}


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    return build_wheel(folder, OLD), build_wheel(folder, NEW, version="2.0")


@pytest.fixture
def audit(tmp_path, wheels):
    """Audit `plugin/patch.py`, written for engine 1.0, on 2.0: `scale` and `name` have changed."""

    def run(source, *flags, files=None, onto=wheels[1]):
        texts = {"plugin/__init__.py": "", "plugin/patch.py": source, **(files or {})}
        write_files(tmp_path, {path: textwrap.dedent(text) for path, text in texts.items()})
        upstreams = "--base", wheels[0], "--onto", onto
        return portkit("audit", "plugin/patch.py", *upstreams, *flags, cwd=tmp_path)

    return run
