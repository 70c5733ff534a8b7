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
from tests.docs.manual import PAGES, commands
from tests.docs.transcript import PREPARED
from tests.support import Git

RESOLVE = "$EDITOR .git/portkit/worktree/engine/cache.py"
MERGE = "git switch -q --detach main && git merge -q --no-edit --no-ff kunlun_v2"

# What a page's prose has the reader do, by the start of the command that it comes before.
BEFORE = {
    "README": {
        "portkit check --merge": MERGE,
        "portkit audit": "mkdir my_plugin"
        " && echo 'import engine.cache; engine.cache.block_sizes = list' > my_plugin/patch.py",
    },
    "ci": {
        "portkit apply --all --onto upstream/main": "git push -q upstream v2.0:main"
        " && git fetch -q upstream",
        "portkit continue": RESOLVE,
        "git fetch origin": "git add patches && git commit -qm Refresh"
        " && git push -q origin main fixed:portkit/ported",
        "portkit ci prepare": "git push -q origin :portkit/ported",
    },
    "editing": {
        "portkit edit rename": "git switch -qc rope && mkdir tests"
        ' && add() { echo line | tee -a $2 && git add $2 && git commit -qm "$1"; }'
        " && add 'Update README.md' a.txt && add 'Update README.md' b.txt"
        " && add 'Fused rope' 'rope.txt tests/rope.txt' && add 'Fix rope dtype' rope.txt"
        " && git switch -q main && portkit extract --from rope --onto main",
        # Two people add a file each to one module, at the same place in its patch.
        "git merge colleague": "git add patches && git commit -qm Modules && git branch colleague"
        " && portkit apply --all --onto main --branch built"
        " && fix() { git switch -qC fix built && add 'fixup! Fused rope' $2 && git switch -q $1"
        " && portkit refresh --branch fix && git add patches && git commit -qm Fix; }"
        " && fix colleague new1.txt && fix main new2.txt",
    },
    "published-branches": {
        "portkit refresh --branch xpu --absorb": "git branch -f v2 next"
        " && portkit extract --from kunlun --onto main --tag xpu"
        " && portkit apply --tag xpu --onto main --branch xpu --no-check",
    },
    "review": {
        "portkit diff v1.0 v1.1": "mkdir old && seq -f 'n%g = 0' 150 > engine/core.py"
        " && git add engine && git commit -qm Core && git switch -qc core"
        " && sed -i '120s/.*/class Engine:\\n    def step(self): pass/' engine/core.py"
        " && git commit -qam Step && git switch -q main && portkit extract --from core --onto main"
        " && for copy in old/patches patches-0.9 patches-1.0; do cp -r patches $copy; done"
        " && git add patches old && git commit -qm Modules && git tag v1.0 && git tag v1.1",
    },
    "runtime": {
        "portkit run --tag kunlun": "cp serve.py train.py",
        "portkit init --wheel": "portkit extract --from kunlun --onto main --tag kunlun",
        "portkit init --wheel --name acme-patches --activate tag:kunlun --runtime-only": (
            "rm -r acme-patches"
        ),
    },
}
EXITS = {
    "ci": {"portkit apply --all --onto upstream/main": 3},
    "editing": {"git merge colleague": 1},
}
# These need clones or wheels of real upstreams. tests/patches and tests/bake run their like.
NOT_RUN = {"wheels", "adaptations"}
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
    before, lines = dict(BEFORE.get(page, {})), ["set -e"]
    if not any(line.startswith("git remote add upstream") for line in commands(page)):
        lines += [
            "git remote add upstream https://example.com/project.git",
            "git fetch -q upstream",
        ]
    for line in commands(page):
        if line.startswith(SETS_UP) or " path/to/" in line:
            continue
        for start in [start for start in before if line.startswith(start)]:
            lines.append(f"{before.pop(start)} || exit")
        stated = re.findall(r"# exits (\d)", line)
        stated += [code for start, code in EXITS.get(page, {}).items() if line.startswith(start)]
        lines += [f"echo {shlex.quote('$ ' + line)}", f"code=0; {{ {line}\n}} || code=$?"]
        lines.append(f"test $code = {stated[0] if stated else 0}")
    assert not before, "the page no longer has these commands"
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page not in NOT_RUN | set(PREPARED)]
)
def test_the_commands_run(page, sample, tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "EDITOR": "sed -i -e /^<<<<<<</,/^=======/d -e /^>>>>>>>/d",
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


@pytest.mark.parametrize("line", commands("adaptations") + commands("wheels")[:-1])
def test_the_commands_that_need_a_clone_parse(line):
    program, name, *words = shlex.split(line, comments=True)
    command = portkit.get_command(None, name)

    assert program == "portkit"
    assert command.make_context(name, words).params


@pytest.mark.parametrize("page", PAGES)
def test_no_command_stands_outside_a_shell_block(page):
    assert not re.findall(r"^    (?:portkit|git) .*", PAGES[page].read_text(), re.M)
