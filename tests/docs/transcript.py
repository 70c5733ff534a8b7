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
from tests.docs.manual import PAGES
from tests.support import IDENTITY

SAMPLE = ["portkit demo --no-tour --dir engine", "cd engine"]
# What steps 3 and 4 of the tutorial leave.
MODULES = [
    *SAMPLE,
    "portkit port --from kunlun --onto main --branch kunlun-1.1 --fix-whitespace --no-check",
    "portkit extract --from kunlun-1.1 --onto main --tag kunlun",
]
COMMITTED = [*MODULES, "git switch -qc vendor-patches", "git add patches", "git commit -qm Modules"]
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
            for command in PREPARED[page]:
                output(command)
            return BLOCK.sub(follow, PAGES[page].read_text())
    finally:
        os.chdir(before)


if __name__ == "__main__":
    for page in sys.argv[1:] or PREPARED:
        with tempfile.TemporaryDirectory() as folder:
            PAGES[page].write_text(replayed(page, folder))
