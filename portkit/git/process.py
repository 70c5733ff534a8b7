"""Running git with an environment that cannot redirect it or change what it prints."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from portkit.errors import GitError
from portkit.text import to_text

_INSTALL = "Install git 2.34 or newer."
# Git sets several of these for hooks and aliases, where they describe some other operation.
_INHERITED = frozenset(
    f"GIT_{name}"
    for name in (
        "ATTR_SOURCE",
        "COMMON_DIR",
        "CONFIG",
        "DIFF_OPTS",
        "DIR",
        "EXTERNAL_DIFF",
        "GLOB_PATHSPECS",
        "ICASE_PATHSPECS",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "INTERNAL_SUPER_PREFIX",
        "LITERAL_PATHSPECS",
        "NAMESPACE",
        "NOGLOB_PATHSPECS",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "SHALLOW_FILE",
        "WORK_TREE",
    )
)


def user_environment() -> dict[str, str]:
    """Return the environment without the variables that aim git at another repository."""
    return {name: value for name, value in os.environ.items() if name not in _INHERITED}


@contextmanager
def without_inherited_variables() -> Iterator[None]:
    """Hide git's inherited variables from `os.environ`, as GitPython cannot unset any."""
    hidden = {name: os.environ.pop(name) for name in _INHERITED if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def git_environment() -> dict[str, str]:
    """Return the environment for git: literal paths, English messages and no prompts."""
    env = user_environment()
    if grafts := env.get("GIT_GRAFT_FILE"):  # Git is run in several folders.
        env["GIT_GRAFT_FILE"] = os.path.abspath(grafts)
    return env | {
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        "LANGUAGE": "C",
    }


def run_git(
    args: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    input: bytes | bytearray = b"",
    ok: Collection[int] | None = (0,),
) -> subprocess.CompletedProcess[bytes]:
    """Run git to its end. An exit status outside `ok` raises; None accepts any."""
    try:
        done = subprocess.run(["git", *args], cwd=cwd, env=env, input=input, capture_output=True)
    except FileNotFoundError:
        if not os.path.isdir(cwd):
            raise
        raise GitError("git is not on PATH", _INSTALL) from None
    if ok is not None and done.returncode not in ok:
        command = next((arg for arg in args if arg[0] != "-" and "=" not in arg), "")
        said = to_text(done.stderr or done.stdout).strip()
        raise failure(command, said or f"exit status {done.returncode}")
    return done


def too_old() -> GitError:
    return GitError("the git on PATH is too old", _INSTALL)


def failure(command: str, said: str) -> GitError:
    # Git quotes a URL's user name, which is where many people put a token.
    message = f"git {command} failed: {without_logins(said)}"
    return GitError(message, "Fix what git reports, then run this again.")


def without_logins(text: str) -> str:
    """Return `text` with no user name or password in its http and https URLs."""
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)
