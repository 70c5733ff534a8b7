"""Each page's shell commands run in order, as written, on the demo's sample."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from portkit.cli.main import portkit
from portkit.demo.sample import build_sample
from tests.docs.manual import BUNDLED, PAGES, commands
from tests.docs.transcript import PREPARED
from tests.support import Git

# These need clones of real upstreams. tests/patches runs their like.
NOT_RUN = {"adaptations", *BUNDLED}
SETS_UP = ("make ", "pip install ", "git clone ", "cd ")


@pytest.fixture
def sample(tmp_path):
    """The demo's sample, with releases, a pull request, and an upstream and an origin to reach."""
    git = Git(tmp_path / "fork")
    git.path.mkdir()
    build_sample(str(git.path), {})
    git("config", "core.whitespace", "-trailing-space")  # The demo has some on purpose.
    git("branch", "vendor", "kunlun")
    git("update-ref", "refs/pull/7/head", "kunlun~6")
    git("switch", "-q", "--detach", "main")
    cache = git.read("main", "engine/cache.py").replace(b"[128]", b"[128, 256]")
    git("tag", "v2.0", git.commit("Allow larger blocks", {"engine/cache.py": cache}))
    git("tag", "v0.9", "main")
    git.switch("main")
    for name, refs in {
        "upstream": ["main", "v2.0", "refs/pull/7/head"],
        "origin": ["main"],
    }.items():
        git("push", "-q", Git.init(tmp_path / name, "--bare").path, *(f"{r}:{r}" for r in refs))
    git("config", f"url.{tmp_path / 'upstream'}.insteadOf", "https://example.com/project.git")
    git("remote", "add", "origin", tmp_path / "origin")
    return git


def script(page):
    lines = ["set -e"]
    if not any(line.startswith("git remote add upstream") for line in commands(page)):
        lines += [
            "git remote add upstream https://example.com/project.git",
            "git fetch -q upstream",
        ]
    for line in commands(page):
        if line.startswith(SETS_UP):
            continue
        stated = re.findall(r"# exits (\d)", line)
        lines += [f"echo {shlex.quote('$ ' + line)}", f"code=0; {{ {line}\n}} || code=$?"]
        lines.append(f"test $code = {stated[0] if stated else 0}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page not in NOT_RUN | set(PREPARED)]
)
def test_the_commands_run(page, sample, tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PORTKIT_CACHE": str(tmp_path / "cache"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
    }

    done = subprocess.run(
        ["bash", "-c", script(page)],
        cwd=sample.path,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.parametrize("line", [line for page in sorted(NOT_RUN) for line in commands(page)])
def test_the_commands_that_need_a_clone_parse(line):
    program, name, *words = shlex.split(line, comments=True)
    command = portkit.get_command(None, name)

    assert program == "portkit"
    assert command.make_context(name, words).params


@pytest.mark.parametrize("page", PAGES)
def test_no_command_stands_outside_a_shell_block(page):
    assert not re.findall(r"^    (?:portkit|git) .*", PAGES[page].read_text(), re.M)
