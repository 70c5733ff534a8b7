"""The commands that the demo runs, each as a real process on the sample."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from portkit.demo.sample import EPOCH, build_sample
from portkit.errors import PortkitError
from portkit.git.commits import identity_variables
from portkit.git.process import user_environment
from portkit.text import to_text

_STOPS = "portkit apply add-the-xpu-backend --onto v2 --branch kunlun_v4"
_TOUR = {
    "The fork `kunlun` is tangled with upstream's `main`": [
        "git log --graph --format=%s kunlun",
    ],
    "Port it onto a clean branch": [
        "portkit port --from kunlun --onto main --branch kunlun_v2 --fix-whitespace --report pr.md",
    ],
    "The report is a pull request description": ["cat pr.md"],
    "Keep the changes as tagged modules": [
        "portkit extract --from kunlun_v2 --onto main --tag kunlun",
    ],
    "Apply them by tag to the next release, which renamed a file": [
        "portkit apply --tag kunlun --onto next --branch kunlun_v3",
    ],
    "Upstream's `v2` added a line where the fork did, so this stops": [_STOPS],
    "See what each side did, keep both lines, and go on": [
        "portkit conflicts",
        "portkit take both engine/device.py",
        "portkit continue",
    ],
    "Upstream, as it is": ["python serve.py"],
    "The modules delivered at run time, with upstream's files unchanged": [
        "portkit run --tag kunlun --patches patches -- python serve.py",
    ],
    "The same modules delivered as commits": ["git switch --quiet kunlun_v3", "python serve.py"],
}
_PROGRAMS = {"python": [sys.executable], "portkit": [sys.executable, "-m", "portkit"]}


@dataclass
class TourStep:
    """One command of the tour, and what it printed."""

    title: str
    command: str
    output: str
    """With the terminal's colour codes."""


def build_without_tour(folder: str, cache: str) -> None:
    """Build the sample in the empty `folder`, exactly as the tour finds it."""
    build_sample(folder, _sealed(cache))


def run_tour(folder: str, cache: str) -> Iterator[TourStep]:
    """Build the sample in the empty `folder`, and yield each step once it has run."""
    sealed = _sealed(cache)
    build_sample(folder, sealed)
    inherited = {k: v for k, v in user_environment().items() if not k.startswith("PORTKIT_")}
    for title, commands in _TOUR.items():
        for command in commands:
            words = [w for word in shlex.split(command) for w in _PROGRAMS.get(word, [word])]
            done = subprocess.run(
                words,
                cwd=folder,
                env=inherited | sealed,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            output = to_text(done.stdout).rstrip()
            if done.returncode != (3 if command == _STOPS else 0):
                raise PortkitError(
                    f"`{command}` exited {done.returncode}:\n{output}",
                    "Run the demo with --dir DIR to look at the repository.",
                )
            yield TourStep(title, command, output)


def _sealed(cache: str) -> dict[str, str]:
    """Return an environment without the user's git settings, with a fixed identity and clock."""
    porter = f"Porter <porter@example.com> {EPOCH + 86400} +0000"
    return {
        **identity_variables("AUTHOR", porter),
        **identity_variables("COMMITTER", porter),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_COUNT": "0",
        "FORCE_COLOR": "1",
        "PORTKIT_CACHE": cache,
        "PORTKIT_DEFAULTS": "off",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONSAFEPATH": "",
    }
