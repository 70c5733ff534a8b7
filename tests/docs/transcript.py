"""Follow pages as a reader would, and keep the output that they show up to date.

`python -m tests.docs.transcript [PAGE...]` writes today's output into them.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from portkit.cli.main import run
from tests.docs.manual import PAGES, blocks
from tests.support import IDENTITY, Git
from tests.wheel_support import build_wheel, write_files


def write_plugin():
    write_files(".", {"my_plugin/patch.py": blocks("tutorial-plugin", "python")[0]})


def write_wheels():
    git = Git(Path.cwd())
    for ref, version in ("main", "1.1"), ("next", "1.2"):
        paths = git("ls-tree", "-r", "--name-only", ref, "engine").split()
        build_wheel("wheels", {path: git.read(ref, path) for path in paths}, version)


SAMPLE = ["portkit demo --no-tour --dir engine", "cd engine"]
# What steps 3 and 4 of the tutorial leave.
MODULES = [
    *SAMPLE,
    "portkit port --from kunlun --onto main --branch kunlun-1.1 --fix-whitespace --no-check",
    "portkit extract --from kunlun-1.1 --onto main --tag kunlun",
]
COMMITTED = [*MODULES, "git switch -qc vendor-patches", "git add patches", "git commit -qm Modules"]
# The tutorial's end.
RELEASED = [
    *COMMITTED,
    "git tag patches-1.1",
    "portkit apply --all --onto v2 --branch kunlun-2.0 --at-once --no-check  # exits 3",
    "portkit take both engine/device.py",
    "portkit take vendor engine/kv_cache.py",
    "sed -i 's/16, 128/16, 128, 256/' .git/portkit/worktree/engine/kv_cache.py",
    "portkit continue",
    "portkit refresh --branch kunlun-2.0",
    "git add patches && git commit -qm Refresh && git tag patches-2.0",
]
# A branch `colleague`, on which someone has changed another line in the block size's patch.
COLLEAGUE = [
    "portkit apply --all --onto main --branch theirs --no-check",
    "git switch -q theirs && sed -i 's/is cut/is divided/' engine/cache.py",
    "git commit -qam 'fixup! Accept block size 16' && git switch -qc colleague vendor-patches",
    "portkit refresh --branch theirs",
    "git add patches && git commit -qm Refresh && git switch -q vendor-patches",
]
# The pages to follow, each with the commands that give its reader's starting point.
PREPARED = {
    "tutorial": [],
    "tutorial-plugin": [],
    "porting": [*SAMPLE, "git update-ref refs/pull/7/head kunlun~6"],
    "rescue": SAMPLE,
    "reports": SAMPLE,
    "conflicts": COMMITTED,
    "fewer-conflicts": COMMITTED,
    "checks": COMMITTED,
    "forecast": COMMITTED,
    "modules": MODULES[:-1],
    "teams": [*COMMITTED, *COLLEAGUE],
    "review": RELEASED,
    "patch-files": MODULES,
    "runtime": MODULES,
    "audit": [*SAMPLE, write_plugin],
    "wheels": [*MODULES, write_wheels],
    "ci": [
        *COMMITTED,
        "git init -q --bare ../upstream && git push -q ../upstream main v2^0:refs/heads/next",
        "git config url.../upstream.insteadOf https://example.com/project.git",
        "git init -q --bare ../origin && git remote add origin ../origin",
    ],
}
# Commands with their output, commands alone, or a file to write, named before the colon.
BLOCK = re.compile(
    r"^```console\n(.*?)^```|^```sh\n(.*?)^```|`([^`\n]+)`:\n\n```(?:python|toml|jinja)\n(.*?)^```",
    re.S | re.M,
)
ENVIRONMENT = IDENTITY | {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_DATE": "1767400000 +0000",
    "GIT_COMMITTER_DATE": "1767400000 +0000",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
}


def output(command):
    """What the command prints, once it has exited with the code in its comment, or 0."""
    words = shlex.split(command, comments=True)
    if words[0] == "cd":
        os.chdir(words[1])
        return ""
    if re.search(r"[>|&$]", command):
        words = ["bash", "-ec", command]
    with tempfile.TemporaryFile("w+", buffering=1, encoding="utf-8") as screen:
        if words[0] == "portkit" and words[1] != "run":
            with redirect_stdout(screen), redirect_stderr(screen):
                code = run(words[1:])
        else:
            code = subprocess.run(words, stdout=screen, stderr=screen).returncode
        screen.seek(0)
        text = screen.read()
    assert str(code) == (command.partition("# exits ")[2] or "0"), f"{command}\n{text}"
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


def replayed(page, home):
    """The page as it reads after following it in the empty folder `home`."""

    def follow(block):
        session, script, path, content = block.groups()
        if path:
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(content)
        elif script:
            # Lines that share a variable need one shell.
            for command in [script] if "$" in script else script.replace("\\\n", "").splitlines():
                output(command)
        else:
            commands = re.findall(r"^\$ (.*)", session, re.M)
            shown = "".join(f"$ {command}\n{output(command)}" for command in commands)
            return f"```console\n{shown.replace(os.path.realpath(home), '~')}```"
        return block[0]

    before = os.getcwd()
    os.chdir(home)
    try:
        with patch.dict(os.environ, ENVIRONMENT):
            for step in PREPARED[page]:
                step() if callable(step) else output(step)
            return BLOCK.sub(follow, PAGES[page].read_text())
    finally:
        os.chdir(before)


if __name__ == "__main__":
    for page in sys.argv[1:] or PREPARED:
        with tempfile.TemporaryDirectory() as folder:
            PAGES[page].write_text(replayed(page, folder))
