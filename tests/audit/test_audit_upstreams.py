"""`audit` takes every kind of upstream, and runs and changes nothing."""

import pytest

from tests.support import Git, portkit
from tests.wheel_support import build_wheel, unpack, use_index, write_files

RUN = "open('ran', 'w')\n"
OLD = {"engine/__init__.py": RUN, "engine/ops.py": "def scale(x):\n    return x\n"}
NEW = {**OLD, "engine/ops.py": "def scale(x):\n    return -x\n"}
PLUGIN = RUN + "from engine import ops\nops.scale = lambda x: 0\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A plugin beside engine 1.0 and 2.0: in an index and as folders, with 2.0 installed."""
    home = tmp_path / "home"
    write_files(home, {"plugin/__init__.py": PLUGIN})
    unpack(build_wheel(home / "index", OLD), home / "old")
    unpack(build_wheel(home / "index", NEW, version="2.0"), home / "new")
    use_index(monkeypatch, home / "index")
    monkeypatch.setenv("PORTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(home / "new"))
    return home


def audit(home, base, onto):
    return portkit("audit", "plugin", "--base", base, "--onto", onto, "--json", cwd=home)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("base", "onto"), [("engine==1.0", "installed"), ("old", "new"), ("old/engine", "new/engine")]
)
def test_a_change_is_found_and_nothing_is_run_or_written(home, base, onto):
    before = files(home)

    outcome = audit(home, base, onto)

    assert [site["verdict"] for site in outcome.json["sites"]] == ["changed"]
    assert outcome.code == 1
    assert files(home) == before


def test_git_refs_serve_and_the_repository_gains_nothing(home):
    repo = Git.init(home)
    for tag, tree in (("v1", OLD), ("v2", NEW)):
        write_files(home, tree)
        repo("add", "engine")
        repo("commit", "-m", tag)
        repo("tag", tag)
    before = files(home)

    outcome = audit(home, "v1", "v2")

    assert [site["verdict"] for site in outcome.json["sites"]] == ["changed"]
    assert files(home) == before


def test_a_base_of_another_package_is_refused(home):
    other = build_wheel(home, {"other/__init__.py": ""}, name="other")

    outcome = audit(home, other, "new")

    assert outcome.code == 2
    assert "does not hold engine" in outcome.text
