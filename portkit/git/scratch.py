"""Throwaway worktrees that the repository never hears of.

Each has a private git directory that borrows the repository through a `commondir` file, as a
linked worktree does. Nothing is registered, so a killed process leaves only a temporary folder.
"""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from glob import escape, glob

from portkit.errors import GitError
from portkit.git.attributes import attribute_files
from portkit.git.repo import Repo

PLAIN_WORKTREE = tuple(
    word
    for setting in (
        "core.sparseCheckout=false",
        "core.splitIndex=false",
        "core.fsmonitor=",
        "core.ignoreStat=false",
        "core.trustctime=true",
        "core.checkStat=default",
        "core.untrackedCache=false",
        f"core.hooksPath={os.devnull}",
        "rerere.enabled=false",
        "submodule.recurse=false",
    )
    for word in ("-c", setting)
)
"""Options that keep the user's checkout habits out of a worktree of ours."""

LFS_POINTERS = {"GIT_LFS_SKIP_SMUDGE": "1"}
"""The environment in which a checkout downloads no large file."""

_MANY_OBJECT_FOLDERS = 100


class Scratch:
    """An empty worktree at `path`; run git there with `repo.run(..., cwd=path)`."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._root = os.path.realpath(tempfile.mkdtemp(prefix="portkit-"))
        self._git_dir = os.path.join(self._root, "git")
        self.path = os.path.join(self._root, "work")
        try:
            make_git_dir(self._git_dir, repo.common_dir)
            tie_to_worktree(self._git_dir, "../work")
            self.clear()
        except OSError:  # Such as a full disk.
            self.remove()
            raise

    def clear(self) -> None:
        """Empty the worktree and its index."""
        remove_folder(self.path)
        index = os.path.join(self._git_dir, "index")
        if os.path.exists(index):
            os.remove(index)
        write_file(os.path.join(self.path, ".git"), b"gitdir: %s\n" % os.fsencode(self._git_dir))

    def switch(
        self, commit: str, *, files: bool = True, env: Mapping[str, str] | None = None
    ) -> None:
        """Point HEAD and the index at `commit`, and write its files if asked."""
        self._repo.run(*PLAIN_WORKTREE, "update-ref", "--no-deref", "HEAD", commit, cwd=self.path)
        if files:
            check_out(self._repo, self.path, commit, env)
        else:
            self._repo.run(*PLAIN_WORKTREE, "read-tree", commit, cwd=self.path)

    def remove(self) -> None:
        remove_folder(self._root)


def make_git_dir(git_dir: str, common_dir: str) -> None:
    """Write the least that git accepts as a linked worktree's directory, in any ref format."""
    os.makedirs(os.path.join(git_dir, "reftable"), exist_ok=True)
    write_file(os.path.join(git_dir, "commondir"), os.fsencode(common_dir) + b"\n")
    write_file(os.path.join(git_dir, "HEAD"), b"ref: refs/heads/portkit-scratch\n")


def tie_to_worktree(git_dir: str, worktree: str) -> None:
    """Keep the git of people and of their tools in `worktree`, a path from `git_dir`.

    With `extensions.worktreeConfig`, the repository's `core.worktree` and `core.bare` hold for
    every worktree that does not set its own.
    """
    settings = f"[core]\n\tbare = false\n\tworktree = {worktree}\n"
    write_file(os.path.join(git_dir, "config.worktree"), settings.encode())


def check_out(repo: Repo, worktree: str, tree: str, env: Mapping[str, str] | None = None) -> None:
    """Make a worktree's index and files those of `tree`, less any whose content is not here."""

    def git(*args: str, input: bytes = b"") -> bytes:
        return repo.out(*PLAIN_WORKTREE, *args, input=input, cwd=worktree, env=env)

    try:
        git("read-tree", "-u", "--reset", tree)
    except GitError:
        git("read-tree", "--reset", tree)
        rows = [row.split(b"\t", 1) for row in git("ls-files", "--stage", "-z").split(b"\0")[:-1]]
        oids = b"".join(fields.split()[1] + b"\n" for fields, _ in rows)
        answers = git("cat-file", "--batch-check", input=oids).splitlines()
        absent = [row[1] for row, said in zip(rows, answers, strict=True) if b"missing" in said]
        if not absent:
            raise
        git("update-index", "--skip-worktree", "-z", "--stdin", input=b"\0".join(absent) + b"\0")
        # In git 2.34, `--all` would try the skipped files too.
        present = b"".join(path + b"\0" for path in {row[1] for row in rows}.difference(absent))
        git("checkout-index", "--force", "--index", "-z", "--stdin", input=present)


@contextmanager
def scratch_checkout(repo: Repo, commit: str) -> Iterator[str]:
    """Yield the folder of a full checkout of `commit`, and remove it afterwards."""
    scratch = Scratch(repo)
    try:
        scratch.switch(commit)
        yield scratch.path
    finally:
        scratch.remove()


def kept_scratch(repo: Repo) -> Scratch:
    """Return a `Scratch` that is removed when the repository closes."""
    scratch = Scratch(repo)
    repo.cleanup.callback(scratch.remove)
    return scratch


def throwaway_view(repo: Repo) -> Repo:
    """Open `repo` again, such that the objects made there go when `repo` closes."""
    folder = tempfile.mkdtemp(prefix="portkit-")
    repo.cleanup.callback(_remove_objects, folder)
    view = repo.cleanup.enter_context(Repo(repo.cwd, repo.git_dir))
    view.objects.throwaway_folder = os.path.join(folder, "objects")
    view.divert_objects(view.objects.throwaway_folder)
    view.objects.compression = 0
    return view


def _remove_objects(folder: str) -> None:
    """Remove a view's folder, in threads if it is large: a disk may take a millisecond a file."""
    parts = glob(os.path.join(escape(folder), "objects", "??"))
    if len(parts) > _MANY_OBJECT_FOLDERS:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(remove_folder, parts))
    remove_folder(folder)


class _AttributeView:
    def __init__(self, repo: Repo) -> None:
        self.scratch = kept_scratch(repo)
        self.files: dict[str, str] = {}


def attribute_view(repo: Repo, tree: str) -> str:
    """Return a folder in which git takes `.gitattributes` from `tree`, until the next call."""
    view = repo.own(_AttributeView)
    files = attribute_files(repo, tree)
    if files != view.files:
        view.scratch.clear()
        for path, oid in files.items():
            write_file(os.path.join(view.scratch.path, path), repo.objects.read(oid))
        view.files = files
    return view.scratch.path


def remove_folder(path: str) -> None:
    """Remove `path` if it is there, with any read-only folders that a command left in it."""
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path):
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path)


def write_file(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
