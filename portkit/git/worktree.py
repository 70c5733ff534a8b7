"""The worktree in which a person resolves a conflict."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection
from typing import Any, NamedTuple

from portkit.git.ort import parse_stages
from portkit.git.process import to_bytes
from portkit.git.repo import Repo
from portkit.git.scratch import PLAIN_WORKTREE, check_out, remove_folder
from portkit.model import Merge


class Contents(NamedTuple):
    """What a person has made of the worktree."""

    head: str
    tree: str
    """The tracked files as they are on disk, staged or not."""
    everything: str
    """The same with `untracked`."""
    unmerged: list[str]
    untracked: list[str]


class Worktree:
    def __init__(self, repo: Repo, path: str) -> None:
        self._repo = repo
        self.path = path

    def _git(self, *args: str, **options: Any) -> str:
        return self._repo.text(*PLAIN_WORKTREE, *args, cwd=self.path, **options)

    def _git_dir(self) -> str | None:
        # Without its own .git file, git would find the repository around it.
        if not os.path.isfile(os.path.join(self.path, ".git")):
            return None
        git_dir = self._git("rev-parse", "--absolute-git-dir", ok=None)
        return git_dir if git_dir and os.path.isfile(os.path.join(git_dir, "index")) else None

    def exists(self) -> bool:
        return self._git_dir() is not None

    def show(self, head: str, merge: Merge) -> None:
        """Lay `merge` out on top of `head`. An open worktree stays, as a shell may be in it."""
        git_dir = self._git_dir()
        if git_dir is None or any(name.endswith(".lock") for name in os.listdir(git_dir)):
            self.remove()
            add = ["worktree", "add", "--quiet", "--detach", "--no-checkout", self.path, head]
            self._repo.run(*PLAIN_WORKTREE, *add)
        self._git("update-ref", "--no-deref", "HEAD", head)
        check_out(self._repo, self.path, merge.tree)
        rows = []
        for file in merge.files:
            stages = [(n, e) for n, e in enumerate((file.base, file.ours, file.theirs), 1) if e]
            if stages:
                rows.append(f"0 {'0' * len(head)}\t{file.path}")
            rows += [f"{entry.mode} {entry.oid} {stage}\t{file.path}" for stage, entry in stages]
        self._git("update-index", "-z", "--index-info", input=_terminated(rows))

    def read(self) -> Contents:
        """Look at the worktree through a copy of its index, leaving the real one as it is."""
        stages = parse_stages(self._git("ls-files", "--unmerged", "-z").split("\0")[:-1])
        unmerged = [file.path for file in stages]
        submodules = {f.path: f.ours for f in stages if f.ours and f.ours.mode == "160000"}
        # `git mergetool` leaves *.orig behind, and running the tests leaves bytecode.
        ignored = ["--exclude-standard", "--exclude=*.orig", "--exclude=__pycache__/"]
        others = self._git("ls-files", "--others", "-z", *ignored).split("\0")[:-1]
        untracked = [path for path in others if not path.endswith("/")]
        with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
            index = shutil.copy2(os.path.join(self._git_dir() or "", "index"), folder)
            env = {"GIT_INDEX_FILE": index}
            rows = [f"{entry.mode} {entry.oid}\t{path}" for path, entry in submodules.items()]
            self._git("update-index", "-z", "--index-info", input=_terminated(rows), env=env)
            tree = self._stage({*unmerged, *self._edited()} - submodules.keys(), env)
            everything = self._stage(untracked, env) if untracked else tree
        return Contents(self._git("rev-parse", "HEAD"), tree, everything, unmerged, untracked)

    def _edited(self) -> list[str]:
        """Files that differ from the index. Line-ending rules make git list untouched ones too."""
        fields = self._git("diff-files", "-z", "--ignore-submodules").split("\0")[:-1]
        edited = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, oid, *_ = header[1:].split(" ")
            if old_mode == new_mode and new_mode.startswith("100"):
                with open(os.path.join(self.path, path), "rb") as file:
                    if self._repo.objects.hash("blob", file.read()) == oid:
                        continue
            edited.append(path)
        return edited

    def _stage(self, paths: Collection[str], env: dict[str, str]) -> str:
        options = ["--add", "--remove", "--replace", "-z", "--stdin"]
        self._git("update-index", *options, input=_terminated(paths), env=env)
        return self._git("write-tree", "--missing-ok", env=env)

    def remove(self) -> None:
        """Remove the folder and git's record of it, however little of either is left."""
        records = os.path.join(self._repo.common_dir, "worktrees")
        for name in os.listdir(records) if os.path.isdir(records) else ():
            if self._is_recorded_in(os.path.join(records, name)):
                remove_folder(os.path.join(records, name))
        remove_folder(self.path)
        if os.path.isdir(records) and not os.listdir(records):
            os.rmdir(records)

    def _is_recorded_in(self, record: str) -> bool:
        try:
            with open(os.path.join(record, "gitdir"), "rb") as file:
                link = os.path.join(record, os.fsdecode(file.read().rstrip(b"\n")))
        except OSError:
            return False
        return os.path.realpath(os.path.dirname(link)) == os.path.realpath(self.path)


def _terminated(rows: Collection[str]) -> bytes:
    return to_bytes("".join(f"{row}\0" for row in rows))
