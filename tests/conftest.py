import os

import pytest
from hypothesis import HealthCheck, settings

from portkit.git.repo import Repo
from tests.support import IDENTITY, Git, numbered, real_clone

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real"):
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture(scope="session", autouse=True)
def _sealed_environment(tmp_path_factory):
    """Keep the developer's git configuration and portkit settings out of every test."""
    home = tmp_path_factory.mktemp("config")
    (home / "gitconfig").write_text("[gc]\nauto = 0\n[maintenance]\nauto = false\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.startswith("PORTKIT_") and name not in (
                "PORTKIT_CLONES",
                "PORTKIT_BACKPORTS",
            )
            if (
                ours
                or name.endswith("_COLOR")
                or (name.startswith(("GIT_", "GITHUB_")) and not name.startswith("GIT_SSL"))
            ):
                patch.delenv(name)
        sealed = {
            "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_EDITOR": "true",
            "XDG_CONFIG_HOME": str(home),
            "XDG_CACHE_HOME": str(home / "cache"),
            "PORTKIT_DEBUG": "1",
        }
        for name, value in (IDENTITY | sealed).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def git(tmp_path):
    """An empty repository on `main`."""
    return Git.init(tmp_path / "repo")


@pytest.fixture
def fork(git):
    """`vendor` has two commits, and `main`, which is checked out, has moved on since."""
    git.commit("Start", {"core.py": numbered(), "util.py": numbered(5)})
    git.switch("vendor", "main")
    git.commit("Tune the core", {"core.py": numbered(line3="line3 = 'vendor'")})
    git.commit("Add a device", {"device.py": "NAME = 'xpu'\n"})
    git.switch("main")
    git.commit("Upstream work", {"core.py": numbered(line15="line15 = 'upstream'")})
    return git


@pytest.fixture
def repo(git):
    """The engine's view of `git`."""
    with Repo(str(git.path)) as opened:
        yield opened


@pytest.fixture
def clone(tmp_path):
    """`clone("vllm-gaudi")` gives a private bare copy of that real repository."""
    return lambda name: real_clone(name, tmp_path / name.rpartition("/")[2])
