"""A repository: where it is, how it is configured, and the way to run git in it."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeVar

from portkit.errors import GitError, PortkitError
from portkit.git.objects import Objects
from portkit.git.process import git_environment, run_git, too_old
from portkit.git.sharing import STATE_FOLDER, share_state
from portkit.text import to_text

T = TypeVar("T")


class Repo:
    """Open the repository around `path`. Use it in a `with` block.

    Git runs at the top of `checkout`, or in `git_dir` when there is none. Where git finds no
    repository, or `safe.bareRepository` forbids it to, `named` or else GIT_DIR may name one.
    """

    def __init__(self, path: str = ".", named: str | None = None) -> None:
        try:
            path = os.path.abspath(path)
        except FileNotFoundError:
            raise PortkitError(
                "the current folder is gone, as a conflict's worktree is once its port has ended",
                "`cd` back to the repository.",
            ) from None
        if not os.path.isdir(path):
            raise PortkitError(f"{path} is not a directory", "Give -C the repository's folder.")
        self.env = git_environment()
        try:
            answers = _locate(path, self.env)
        except GitError:
            if not (named := named or os.environ.get("GIT_DIR")):
                raise
            answers = _locate(path, self.env | {"GIT_DIR": named, "GIT_IMPLICIT_WORK_TREE": "0"})
        self.hash_name, self.git_dir, self.common_dir, *top = answers
        self.checkout = top[0] if top else None
        self.cwd = self.checkout or self.git_dir
        self.env["GIT_DIR"] = self.git_dir
        if self.checkout:
            self.env["GIT_WORK_TREE"] = self.checkout
        grafts = self.env.get("GIT_GRAFT_FILE", os.path.join(self.common_dir, "info", "grafts"))
        self.objects = Objects(self.cwd, self.env, self.hash_name, grafts)
        self.cleanup = ExitStack()
        self.cleanup.callback(self._share_state)
        self.cleanup.callback(self.objects.close)
        self.names: dict[str, str] = {}
        """Commits by names that are no refs, such as a wheel's path."""
        self._object_folder: dict[str, str] = {}
        self._shared: dict[object, Any] = {}

    def __enter__(self) -> Repo:
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop helper processes. Objects that were never flushed are dropped."""
        self.cleanup.close()

    def _share_state(self) -> None:
        # The folder is gone if it was the worktree of a conflict that has now ended.
        if os.path.isdir(self.cwd) and os.path.isdir(os.path.join(self.common_dir, STATE_FOLDER)):
            share_state(self.common_dir, self.config.get("core.sharedrepository", ""))

    def divert_objects(self, folder: str) -> None:
        """Keep new objects in `folder`, out of the repository. No ref may move after this."""
        os.makedirs(folder)
        self.env["GIT_OBJECT_DIRECTORY"] = folder
        self.borrow_objects(os.path.join(self.common_dir, "objects"))

    def borrow_objects(self, folder: str) -> None:
        """Read another folder of objects too. Only for a throwaway or diverted repository."""
        own = self.env.get("GIT_OBJECT_DIRECTORY", os.path.join(self.common_dir, "objects"))
        os.makedirs(os.path.join(own, "info"), exist_ok=True)
        with open(os.path.join(own, "info", "alternates"), "ab") as file:
            file.write(os.fsencode(folder) + b"\n")
        self.objects.close()  # Git reads that list only as it starts.

    def discard_new_objects(self) -> None:
        """From now on, keep written objects in a temporary folder that goes with this `Repo`."""
        from tempfile import TemporaryDirectory

        self.objects.close()
        self.flag("core.bare")  # Closing needs the configuration, when the folder has gone.
        real = self.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
        folder = self.cleanup.enter_context(TemporaryDirectory(prefix="portkit-"))
        os.mkdir(os.path.join(folder, "info"))
        with open(os.path.join(folder, "info", "alternates"), "wb") as file:
            file.write(os.fsencode(real) + b"\n")
        self._object_folder = {"GIT_OBJECT_DIRECTORY": folder}
        self.env.update(self._object_folder)

    def shared(self, factory: Callable[[Repo], T]) -> T:
        """Return `factory(self)`, made once and kept while the repository is open."""
        if factory not in self._shared:
            self._shared[factory] = factory(self)
        value: T = self._shared[factory]
        return value

    def own(self, factory: Callable[[Repo], T]) -> T:
        """Like `shared`, for what a forked helper must make again, such as a scratch folder."""
        if (key := (factory, os.getpid())) not in self._shared:
            self._shared[key] = factory(self)
        value: T = self._shared[key]
        return value

    def run(
        self,
        *args: str,
        input: bytes = b"",
        ok: Collection[int] | None = (0,),
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        needs: Iterable[str] | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git, which sees every object written so far, or at least those that it `needs`.

        With `cwd`, run in that worktree.
        """
        self.objects.flush(needs)
        base = self.env
        if cwd is not None:
            # These outrank every setting, such as `core.worktree`, and git searches no further.
            base = git_environment() | {"GIT_DIR": os.path.join(cwd, ".git"), "GIT_WORK_TREE": cwd}
            base |= self._object_folder
            base |= {key: self.env[key] for key in self.env.keys() & {"GIT_OBJECT_DIRECTORY"}}
        return run_git(args, cwd=cwd or self.cwd, env={**base, **(env or {})}, input=input, ok=ok)

    def out(self, *args: str, **options: Any) -> bytes:
        """Run git and return its output."""
        return self.run(*args, **options).stdout

    def text(self, *args: str, **options: Any) -> str:
        """Run git and return its output as text, less the last newline."""
        return to_text(self.out(*args, **options)).removesuffix("\n")

    @cached_property
    def config(self) -> dict[str, str]:
        """Each key's last value. Git gives section and key names in lower case."""
        listed = run_git(["config", "-z", "--list"], cwd=self.cwd, env=self.env).stdout
        pairs = (item.partition("\n") for item in to_text(listed).split("\0"))
        return {key: value if found else "true" for key, found, value in pairs if key}

    def flag(self, key: str) -> bool:
        """Whether a boolean key of git's configuration is true."""
        return self.config.get(key, "").lower() not in ("", "0", "false", "no", "off")

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", self.text("version"))[:2])

    @cached_property
    def empty_tree(self) -> str:
        return self.objects.write("tree", b"")


def _locate(path: str, env: Mapping[str, str]) -> list[str]:
    """Return the hash's name, the git directory, the common one, and the checkout if any."""
    questions = ["--show-object-format", "--absolute-git-dir", "--git-common-dir"]
    command = ["rev-parse", "--path-format=absolute", *questions, "--show-toplevel"]
    found = run_git(command, cwd=path, env=env, ok=None)
    # Without a checkout only the last question fails.
    answers = os.fsdecode(found.stdout).split("\n")[:-1]
    if len(answers) < len(questions):
        said = to_text(found.stderr).strip()
        hint = "Run portkit inside a git repository, or name one with -C DIR."
        if "safe.bareRepository" in said:
            hint = f"If you trust it, name it as git asks: GIT_DIR={shlex.quote(path)} portkit ..."
        raise GitError(f"cannot open a repository at {path}: {said}", hint)
    if answers[0].startswith("--"):  # Git repeats an option that it does not know.
        raise too_old()
    return answers


def create_repo(folder: str, env: Mapping[str, str], hash_name: str = "") -> Repo:
    """Make a repository on the branch `main` in `folder`, in which git runs with `env` added."""
    command = ["init", "--quiet", "--template=", "--initial-branch=main"]
    command += [f"--object-format={hash_name}"] if hash_name else []
    run_git(command, cwd=folder, env={**git_environment(), **env})
    repo = Repo(folder)
    repo.env.update(env)
    return repo
