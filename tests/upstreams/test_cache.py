"""The cache of what was read from wheels."""

import shutil

from tests.support import portkit
from tests.wheel_support import build_wheel, write_module


def test_a_cache_that_has_lost_files_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    write_module(tmp_path, "tune", {"files/engine/npu.json": "{}\n"})
    words = "forecast", "--all", "--onto", build_wheel(tmp_path, {"engine/__init__.py": ""})
    portkit(*words, cwd=tmp_path)
    for folder in list(tmp_path.glob("cache/*/objects-*/??")):
        shutil.rmtree(folder)

    assert "1 clean" in portkit(*words, cwd=tmp_path).out
