"""The cache of what was read from wheels."""

import shutil

from portkit import parallel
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


def test_wheels_read_side_by_side_each_keep_their_own_files_and_faults(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(parallel, "_cores", lambda: 3)
    monkeypatch.setattr(parallel, "_SECONDS_WORTH_A_PROCESS", 1e-9)
    write_module(tmp_path, "tune", {"files/engine/npu.json": "{}\n"})
    old = build_wheel(tmp_path, {"engine/__init__.py": ""})
    new = build_wheel(tmp_path, {"engine/__init__.py": "", "engine/npu.json": "[]\n"}, "2.0")
    damaged = tmp_path / "engine-3.0-py3-none-any.whl"
    damaged.write_bytes(old.read_bytes()[:50])
    words = "forecast", "--all", "--json", "--onto", old, "--onto", new

    refused = portkit(*words, "--onto", damaged, cwd=tmp_path)
    cells = portkit(*words, cwd=tmp_path).json["results"]

    assert refused.code == 2
    assert "engine-3.0-py3-none-any.whl is not a wheel, or is damaged" in refused.text
    assert [cell["verdict"] for cell in cells] == ["clean", "conflict"]
