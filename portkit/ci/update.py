"""The pull request's commit: the new pin, and the modules refreshed on it."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from portkit.ci.proposal import JOB
from portkit.errors import PortkitError
from portkit.git.commits import write_commit
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Entry, Progress, Result
from portkit.modules.folder import updating
from portkit.modules.pin import PIN_FILE, read_pin
from portkit.modules.refresh.compare_branch import BranchComparison, RefreshOptions
from portkit.modules.refresh.write_back import refresh
from portkit.text import short


def folder_in_checkout(repo: Repo, folder: str) -> str:
    """The patches folder's path in the repository."""
    top = repo.checkout and os.path.realpath(repo.checkout)
    path = os.path.relpath(os.path.realpath(folder), top) if top else ".."
    if path == "." or path.split("/")[0] == "..":
        raise PortkitError(
            f"{folder} is not a folder inside this repository's checkout",
            "Run the job in a checkout of the branch that holds the modules.",
        )
    return path


def update_commit(repo: Repo, folder: str, result: Result, progress: Progress) -> str | None:
    """Write the commit on HEAD that moves the pin; None if nothing would change."""
    with tempfile.TemporaryDirectory(prefix="portkit-") as scratch:
        copy = os.path.join(scratch, "patches")
        shutil.copytree(folder, copy, symlinks=True)
        before = _files(repo, copy)
        if result.head and result.head != result.onto:
            with updating(copy) as update:
                # Forced, because the branch was built from `folder` and not from this copy.
                options = RefreshOptions(result.head, result.onto, force=True)
                refresh(BranchComparison(repo, update, options), progress=progress)
                update.commit(os.path.join(scratch, "replaced"))
        after = _files(repo, copy)
    if read_pin(folder) != result.onto:
        after[PIN_FILE] = Entry("100644", repo.objects.write("blob", f"{result.onto}\n".encode()))
    prefix = folder_in_checkout(repo, folder)
    changed = {path for path, _ in before.items() ^ after.items()}
    if not changed:
        return None
    head = repo.objects.commit(resolve_commit(repo, "HEAD"))
    tree = edit_tree(repo, head.tree, {f"{prefix}/{path}": after.get(path) for path in changed})
    bases = head, repo.objects.commit(result.onto)
    job = f"{JOB} {max(int(commit.committer.split()[-2]) for commit in bases)} +0000"
    message = f"{update_title(result.onto)}\n"
    return write_commit(repo, tree, [head.oid], message, author=job, committer=job)


def update_title(pin: str) -> str:
    return f"Move the upstream pin to {short(pin)}"


def _files(repo: Repo, folder: str) -> dict[str, Entry]:
    files = {}
    for path in Path(folder).rglob("*"):
        if path.is_symlink():
            mode, data = "120000", os.fsencode(os.readlink(path))
        elif path.is_file():
            mode, data = "100755" if path.stat().st_mode & 0o100 else "100644", path.read_bytes()
        else:
            continue
        files[str(path.relative_to(folder))] = Entry(mode, repo.objects.write("blob", data))
    return files
