"""Configured commands, each run in a throwaway checkout of the result."""

from __future__ import annotations

import glob
import os
import shlex

from portkit.checks.commit_range import CommitRange
from portkit.git.process import user_environment
from portkit.git.scratch import scratch_checkout
from portkit.model import Check, Result
from portkit.process import FILES, fill_in, run_command, show_command
from portkit.python.project import Project
from portkit.settings import CommandCheck, Settings
from portkit_runtime._format.layout import SOURCE_ROOTS

_LINES_KEPT = 200
_MOST_NAMES = 5


def check_command(commit_range: CommitRange, configured: CommandCheck) -> Check:
    commits = {"{base}": commit_range.base, "{head}": commit_range.head}
    shown = show_command(configured.command)
    check = Check(configured.name, "skipped", command=shown, required=configured.required)
    files = list(commit_range.changed_files())
    if FILES in configured.command and not files:
        check.reason = "no file was added or changed"
        return check
    trees = commit_range.head_tree, commit_range.base_tree
    projects = [Project(commit_range.repo, tree) for tree in trees]
    # A fresh checkout each time, because tools such as pre-commit edit the files they check.
    with scratch_checkout(commit_range.repo, commit_range.head) as folder:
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


def bisect_advice(configured: CommandCheck, result: Result, settings: Settings) -> str:
    """Say how to find the module with which a failed command starts to fail."""
    names = [os.path.basename(path) for path in result.modules]
    words = ["portkit", "bisect", *(names if len(names) <= _MOST_NAMES else ["SELECTION"])]
    folder = os.path.dirname(result.modules[0])
    if folder != os.path.abspath(settings.path(settings.patches)):
        words += ["--patches", os.path.relpath(folder)]
    words += ["--timeout", f"{configured.timeout:g}"]
    command = configured.command
    if isinstance(command, str):
        command = [*fill_in(command, []), FILES] if FILES in command else ["sh", "-c", command]
    line = shlex.join([*words, "--onto", result.onto_name, "--", *command])
    return f"to find the module at fault, run: {line}"


def _environment(folder: str) -> dict[str, str]:
    """The user's environment, with the checkout's packages ahead of any editable install."""
    env = user_environment()
    roots = [os.path.join(folder, root) for root in ("", *SOURCE_ROOTS)]
    paths = [root for root in roots if glob.glob(os.path.join(glob.escape(root), "*/__init__.py"))]
    if paths := [*paths, *filter(None, [env.get("PYTHONPATH")])]:
        env["PYTHONPATH"] = os.pathsep.join(paths)
    return env | {"PWD": folder}
