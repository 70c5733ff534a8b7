"""Replay the tutorials. `python -m tests.docs.transcript` writes today's output into them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from portkit.cli.main import run
from tests.docs.manual import PAGES
from tests.support import IDENTITY

TUTORIALS = ["tutorial", "tutorial-plugin"]
DEMO = "portkit demo --dir sample"
# A terminal session, or a file that the reader is told to write, with its name before the colon.
BLOCK = re.compile(r"^```console\n(.*?)^```|`([^`\n]+)`:\n\n```python\n(.*?)^```", re.S | re.M)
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


def run_demo(folder):
    output(f"{DEMO.removesuffix('sample')}{shlex.quote(str(folder))}")
    return folder


def replayed(page, sample, home):
    """The page as it reads after following it in `home`. `sample` is what its first step leaves."""

    def follow(block):
        session, path, content = block.groups()
        if path:
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(content)
            return block[0]
        commands = re.findall(r"^\$ (.*)", session, re.M)
        shown = "".join(f"$ {command}\n{output(command)}" for command in commands)
        return f"```console\n{shown.replace(os.path.realpath(home), '~')}```"

    text, before = PAGES[page].read_text(), os.getcwd()
    assert f"`{DEMO}`" in text
    shutil.copytree(sample, Path(home, "sample"))
    os.chdir(home)
    try:
        with patch.dict(os.environ, ENVIRONMENT):
            return BLOCK.sub(follow, text)
    finally:
        os.chdir(before)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sample = run_demo(Path(folder, "sample"))
        for page in TUTORIALS:
            PAGES[page].write_text(replayed(page, sample, tempfile.mkdtemp(dir=folder)))
