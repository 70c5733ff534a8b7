"""The worktree in which a person resolves a conflict, and the state of the user's checkout."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from portkit.git.merge.ort import parse_stages
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.scratch import (
    LFS_POINTERS,
    PLAIN_WORKTREE,
    check_out,
    make_git_dir,
    remove_folder,
    tie_to_worktree,
    write_file,
)
from portkit.git.sharing import CONFLICT_GIT_DIR
from portkit.git.stray_files import find_strays
from portkit.model import Entry, Merge
from portkit.text import to_bytes

KEPT_PREFIX = "kept-"
"""Starts the name of each folder that `move_out` makes."""


class Contents(NamedTuple):
    """The state in which a person has left the conflict worktree."""

    head: str
    tree: str
    """The tracked files as they are on disk, staged or not."""
    everything: str
    """The same with `untracked`."""
    unmerged: list[str]
    untracked: list[str]
    missing: list[str]
    """Files without a conflict that are gone from the disk but not from the index."""
    unfit: list[str]
    """What `everything` lacks: other repositories, and ignored files in bulk."""
    made_executable: list[str]
    """Files whose new mode `core.fileMode` keeps out of `tree`."""
    added: list[str]
    """New files that are in `tree` though git was not told of them."""


class Worktree:
    """A linked worktree at `path`, inside the git directory.

    Its links are relative, which `git worktree add` cannot make before 2.48. So it survives the
    repository being moved, copied or mounted elsewhere.
    """

    def __init__(self, repo: Repo, path: str) -> None:
        self._repo = repo
        self.path = path
        self._link = os.path.join(path, ".git")
        self._git_dir = os.path.join(repo.common_dir, CONFLICT_GIT_DIR)
        self._index = os.path.join(self._git_dir, "index")

    def _git(self, *args: str, **options: Any) -> str:
        return self._repo.text(*PLAIN_WORKTREE, *args, cwd=self.path, **options)

    def exists(self) -> bool:
        """Whether the worktree has both its link to git and its index."""
        # Without its own .git file, git would find the repository around it.
        return os.path.isfile(self._link) and os.path.isfile(self._index)

    def show(self, head: str, merge: Merge) -> None:
        """Check out `merge` on top of `head`. The folder stays, as a shell may be in it."""
        if not self.exists() or any(name.endswith(".lock") for name in os.listdir(self._git_dir)):
            self._register()
        self._git("update-ref", "--no-deref", "HEAD", head)
        check_out(self._repo, self.path, merge.tree, LFS_POINTERS)
        self._add_stages(head, merge)

    def mend(self, head: str, merge: Merge) -> None:
        """Restore git's record of the worktree if it is lost, keeping the files."""
        if self.exists():
            self._point_back()
        elif os.path.isdir(self.path) and set(os.listdir(self.path)) - {".git"}:
            self._register()
            self._git("update-ref", "--no-deref", "HEAD", head)
            # The index appears whole or not at all, as it is what `exists` looks for.
            env = {"GIT_INDEX_FILE": f"{self._index}.new"}
            self._git("read-tree", merge.tree, env=env)
            self._add_stages(head, merge, env)
            os.replace(env["GIT_INDEX_FILE"], self._index)

    def _register(self) -> None:
        remove_folder(self._git_dir)
        make_git_dir(self._git_dir, "../..")
        self._point_back()
        target = os.path.relpath(os.path.realpath(self._git_dir), os.path.realpath(self.path))
        write_file(self._link, b"gitdir: %s\n" % os.fsencode(target))
        tie_to_worktree(self._git_dir, os.path.relpath(self.path, self._git_dir))

    def _point_back(self) -> None:
        write_file(os.path.join(self._git_dir, "gitdir"), os.fsencode(self._link) + b"\n")

    def _add_stages(self, head: str, merge: Merge, env: dict[str, str] | None = None) -> None:
        rows = []
        for file in merge.files:
            stages = [(n, e) for n, e in enumerate((file.base, file.ours, file.theirs), 1) if e]
            if stages:
                rows.append(f"0 {'0' * len(head)}\t{file.path}")
            rows += [f"{entry.mode} {entry.oid} {stage}\t{file.path}" for stage, entry in stages]
        self._git("update-index", "-z", "--index-info", input=_terminated(rows), env=env)

    def read(self, *, with_new: bool = False) -> Contents:
        """Look at the worktree through a copy of its index, leaving the real one as it is.

        `with_new` takes new files as if they had been added.
        """
        stages = parse_stages(self._git("ls-files", "--unmerged", "-z").split("\0")[:-1])
        unmerged = [file.path for file in stages]
        submodules = {f.path: f.ours for f in stages if f.ours and f.ours.mode == SUBMODULE}
        modes, hidden = self._tracked()
        strays, unfit, new = find_strays(self._git, self.path, modes)
        added = new if with_new else []
        untracked = sorted({*strays} - {*added}) if added else strays
        with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
            index = shutil.copy2(self._index, folder)
            env = {"GIT_INDEX_FILE": index}
            rows = [f"{entry.mode} {entry.oid}\t{path}" for path, entry in submodules.items()]
            # Entering a file anew clears its flags, and what git knows of it on disk.
            entries = _terminated([*rows, *hidden])
            self._git("update-index", "-z", "--index-info", input=entries, env=env)
            edited = set(self._edited(env)).difference(unmerged)
            executable = self._made_executable(env)
            tree = self._stage({*unmerged, *edited, *added} - submodules.keys(), env)
            everything = self._stage(untracked, env) if untracked else tree
        head = self._git("rev-parse", "HEAD")
        missing = sorted(path for path in edited if not self._has(path))
        return Contents(
            head, tree, everything, unmerged, untracked, missing, unfit, executable, added
        )

    def _has(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self.path, path))

    def _tracked(self) -> tuple[dict[str, str], list[str]]:
        """Return each path's mode, and the index rows of the files that git would not look at.

        Those are marked assume-unchanged, or marked skip-worktree and yet on disk.
        """
        modes, hidden = {}, []
        for row in self._git("ls-files", "-v", "--stage", "-z").split("\0")[:-1]:
            tag, path = row[0], row.partition("\t")[2]
            modes[path] = row.split(" ", 2)[1]
            if tag == "h" or (tag in "Ss" and self._has(path)):
                hidden.append(row[2:])
        return modes, hidden

    def _differences(self, env: dict[str, str], *settings: str) -> Iterator[list[str]]:
        """Yield the path, both modes and the staged id of each file that git takes for changed."""
        output = self._git(*settings, "diff-files", "-z", "--ignore-submodules", env=env)
        fields = output.split("\0")[:-1]
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            yield [path, *header[1:].split(" ")[:3]]

    def _made_executable(self, env: dict[str, str]) -> list[str]:
        # On a file system without modes, every file is executable.
        trusted = "core.filemode" not in self._repo.config or self._repo.flag("core.filemode")
        if trusted or os.access(self._link, os.X_OK):
            return []
        staged = self._differences(env, "-c", "core.fileMode=true")
        return [path for path, old, new, _ in staged if (old, new) == ("100644", "100755")]

    def _edited(self, env: dict[str, str]) -> list[str]:
        """List the files that differ from the index. Line-ending rules make git list more."""
        edited = []
        for path, old_mode, new_mode, oid in self._differences(env):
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

    def put(self, entries: Mapping[str, Entry | None], settled: Collection[str]) -> None:
        """Write or delete these files, and mark the `settled` ones as resolved in the index."""
        self._repo.objects.flush()
        nothing = "0" * len(self._git("rev-parse", "HEAD"))

        def enter(paths: Collection[str], env: dict[str, str] | None = None) -> None:
            rows = [f"0 {nothing}\t{path}" for path in paths]
            rows += [f"{e.mode} {e.oid}\t{path}" for path in paths if (e := entries[path])]
            self._git("update-index", "-z", "--index-info", input=_terminated(rows), env=env)

        # Git writes the files, as only it knows their line endings and filters.
        with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
            env = {"GIT_INDEX_FILE": shutil.copy2(self._index, folder), **LFS_POINTERS}
            enter(entries, env)
            written = _terminated([path for path, entry in entries.items() if entry])
            self._git("checkout-index", "--force", "-z", "--stdin", input=written, env=env)
        self.delete([path for path, entry in entries.items() if entry is None])
        enter(settled)

    def delete(self, paths: Collection[str]) -> None:
        """Delete these files from the disk. A folder, such as a submodule's, goes only if empty."""
        for path in (os.path.join(self.path, path) for path in paths):
            if os.path.islink(path) or os.path.isfile(path):
                os.remove(path)
            elif os.path.isdir(path) and not os.listdir(path):
                os.rmdir(path)

    def move_out(self, paths: Collection[str]) -> str:
        """Move these paths to a new folder beside the worktree, and return it."""
        folder = tempfile.mkdtemp(prefix=KEPT_PREFIX, dir=os.path.dirname(self.path))
        moves = {os.path.join(self.path, path): path for path in paths}
        # A submodule's commits are in the worktree's git directory, which is removed with it.
        moves[os.path.join(self._git_dir, "modules")] = ".git-modules"
        for source, path in moves.items():
            if os.path.lexists(source):
                os.makedirs(os.path.dirname(os.path.join(folder, path)), exist_ok=True)
                os.rename(source, os.path.join(folder, path))
        return folder

    def remove(self) -> None:
        """Remove the folder and git's record of it, however little of either is left."""
        remove_folder(self._git_dir)
        remove_folder(self.path)
        with suppress(OSError):
            os.rmdir(os.path.dirname(self._git_dir))


def _terminated(rows: Collection[str]) -> bytes:
    return to_bytes("".join(f"{row}\0" for row in rows))


def has_uncommitted(repo: Repo, path: str) -> bool:
    """Whether `path` in the user's checkout differs from HEAD, bytecode aside."""
    options = ("--porcelain", "-z", "--untracked-files=all")
    plain = ("-c", "core.fsmonitor=", "-c", "core.ignoreStat=false", "-c", "core.splitIndex=false")
    # A fresh index has no assume-unchanged or skip-worktree marks to hide an edit.
    with tempfile.TemporaryDirectory(prefix="portkit-") as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        repo.run(*plain, "read-tree", "HEAD", env=env, ok=None)
        status = repo.text(*plain, "status", *options, "--", path, env=env)
    return any(line and "/__pycache__/" not in line for line in status.split("\0"))
