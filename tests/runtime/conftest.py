import sys

import pytest

import portkit_runtime
from tests.runtime.lab import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    made = Lab(tmp_path)
    monkeypatch.syspath_prepend(made.site)
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield made
    portkit_runtime.deactivate()
    assert portkit_runtime.status() == {}
    for name in [name for name in sys.modules if name.partition(".")[0] in ("up", "user")]:
        del sys.modules[name]
