"""`base = "NAME==VERSION"` in the `hooks` check and in `verify`."""

import pytest

from tests.support import portkit
from tests.wheel_support import build_wheel, unpack, use_index, write_files, write_module

OLD = {"engine/__init__.py": "", "engine/core.py": "def size(n):\n    return n + 1\n"}
NEW = OLD | {"engine/core.py": "def size(n):\n    return n + 2\n"}
HOOKS = """\
from portkit_runtime import replace

@replace("engine.core:size")
def size(n):
    return 2 * n + 1
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    build_wheel(folder / "index", OLD)
    return folder


@pytest.fixture
def home(tmp_path, shared, monkeypatch):
    monkeypatch.setenv("PORTKIT_CACHE", str(shared / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    use_index(monkeypatch, shared / "index")
    write_module(tmp_path, "double", {"hooks.py": HOOKS}, 'base = "engine==1.0"\n')
    return tmp_path


def verify(home, files, *selection):
    unpack(build_wheel(home, files, "2.0"), home / "site")
    return portkit("verify", *selection, "--json", cwd=home)


def test_a_forecast_shows_the_change_under_a_replacement(home):
    wheel = build_wheel(home, NEW, "2.0")

    (cell,) = portkit("forecast", "--all", "--onto", wheel, "--json", cwd=home).json["results"]

    assert cell["verdict"] == "broken"
    assert "changed upstream since the base, engine==1.0" in cell["findings"][0]["message"]


def test_apply_compares_a_branch_with_the_release_and_borrows_nothing(home, git):
    git.commit("Start", {f"src/{path}": text for path, text in NEW.items()})
    write_module(home, "adds", {"files/src/engine/copy.py": OLD["engine/core.py"]})
    words = ["--patches", home / "patches", "--onto", "main", "--branch", "out", "--json"]

    outcome = git.portkit("apply", "--all", *words)

    hooks = next(check for check in outcome.json["checks"] if check["name"] == "hooks")
    assert "+    return n + 2" in hooks["findings"][0]["detail"]
    assert git.read("out", "src/engine/copy.py").decode() == OLD["engine/core.py"]


def test_a_base_that_pip_lacks_is_unchecked_and_fails_verify(home):
    write_module(home, "double", manifest='base = "engine==0.5"\n')
    wheel = build_wheel(home, OLD)

    (cell,) = portkit("forecast", "--all", "--onto", wheel, "--json", cwd=home).json["results"]

    assert cell["verdict"] == "clean"
    assert "pip found no wheel for engine==0.5" in cell["unchecked"][0]
    assert verify(home, OLD, "double").code == 2


def test_verify_fails_on_a_changed_function(home):
    outcome = verify(home, NEW, "double")

    assert outcome.code == 1
    assert outcome.json["modules"][0]["targets"][0]["state"] == "failed"
    assert "+    return n + 2" in outcome.json["modules"][0]["reason"]


def test_verify_compares_the_modules_that_the_environment_activates(home, monkeypatch):
    monkeypatch.setenv("PORTKIT_PATH", str(home / "patches"))
    monkeypatch.setenv("PORTKIT_PATCHES", "double")

    assert "has changed upstream" in verify(home, NEW).json["modules"][0]["reason"]


def test_verify_passes_when_only_other_code_has_changed(home):
    files = OLD | {"engine/core.py": "import os\n" + OLD["engine/core.py"]}

    assert verify(home, files, "double").code == 0


def test_verify_honours_a_waiver(home):
    waiver = '[[waivers]]\ncheck = "hooks"\npath = "engine/core.py"\nreason = "Reviewed"\n'
    write_files(home, {"portkit.toml": waiver})

    assert verify(home, NEW, "double").code == 0


def test_new_takes_a_release_as_the_base(home):
    assert portkit("new", "more", "--base", "engine==1.0", cwd=home).code == 0
    assert 'base = "engine==1.0"' in (home / "patches" / "more" / "patch.toml").read_text()
