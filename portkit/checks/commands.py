"""Configured commands, each run in a throwaway checkout of the result."""

from __future__ import annotations

import glob
import os
import shlex
from collections.abc import Iterable, Mapping

from portkit.checks.commit_range import CommitRange
from portkit.git.process import user_environment
from portkit.git.scratch import scratch_checkout
from portkit.model import Check
from portkit.process import run_command
from portkit.python.project import ROOTS, Project
from portkit.settings import CommandCheck

FILES = "{files}"

_LINES_KEPT = 200


def check_command(span: CommitRange, configured: CommandCheck) -> Check:
    commits = {"{base}": span.base, "{head}": span.head}
    shown = show_command(configured.command)
    check = Check(configured.name, "skipped", command=shown, required=configured.required)
    files = list(span.changed_files())
    if FILES in configured.command and not files:
        check.reason = "no file was added or changed"
        return check
    projects = [Project(span.repo, tree) for tree in (span.head_tree, span.base_tree)]
    # A fresh checkout each time, because tools such as pre-commit edit the files they check.
    with scratch_checkout(span.repo, span.head) as folder:
        outcome = run_command(
            fill_in(configured.command, files, commits),
            folder,
            configured.timeout,
            env=_environment(folder),
            is_own=lambda name: any(project.has_top_level(name) for project in projects),
        )
    check.result, check.reason = outcome.result, outcome.reason
    lines = outcome.output.replace(folder + os.sep, "").rstrip().split("\n")
    check.output = "\n".join(lines[-_LINES_KEPT:]) or None
    return check


def show_command(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def fill_in(
    command: str | list[str], files: Iterable[str], commits: Mapping[str, str] | None = None
) -> list[str]:
    """The arguments to run. File names never pass through a shell, nor look like options."""
    paths = [f"./{path}" if path.startswith(("-", "@")) else path for path in files]
    words = [command] if isinstance(command, str) else command
    for placeholder, commit in (commits or {}).items():
        words = [word.replace(placeholder, commit) for word in words]
    if isinstance(command, str):
        line = words[0].replace(f'"{FILES}"', FILES).replace(FILES, '"$@"')
        return ["/bin/sh", "-c", line, "sh", *(paths if FILES in command else [])]
    return [part for word in words for part in (paths if word == FILES else [word])]


def _environment(folder: str) -> dict[str, str]:
    """The checkout's packages come first, or an editable install would be tested in their place."""
    env = user_environment()
    roots = [os.path.join(folder, root) for root in ROOTS]
    paths = [root for root in roots if glob.glob(os.path.join(glob.escape(root), "*/__init__.py"))]
    if paths := [*paths, *filter(None, [env.get("PYTHONPATH")])]:
        env["PYTHONPATH"] = os.pathsep.join(paths)
    return env | {"PWD": folder}
