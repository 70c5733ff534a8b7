"""Checking whether the conflict in the worktree has been resolved."""

from __future__ import annotations

from portkit.diff.three_way import has_markers
from portkit.errors import PortkitError
from portkit.git.graph import is_ancestor
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.git.worktree import Contents
from portkit.model import Conflict
from portkit.port.journal import Operation
from portkit.port.stop import replayed_head
from portkit.text import plural, short


class UnresolvedError(PortkitError):
    """The conflict still stands."""

    def __init__(self, operation: Operation, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.operation = operation


def marked_paths(repo: Repo, conflict: Conflict, contents: Contents) -> list[str]:
    """Return the files that hold conflict markers which neither side had."""
    sides = {file.path: [file.ours, file.theirs] for file in conflict.merge.files}
    for edit in diff_trees(repo, conflict.merge.tree, contents.tree):
        sides.setdefault(edit.path, [edit.old])
    marked = []
    for path, entries in sides.items():
        entry = lookup(repo, contents.tree, path)
        if entry and entry.is_file:
            before = repo.objects.read_many(e.oid for e in entries if e and e.is_file)
            if has_markers(repo.objects.read(entry.oid), *before):
                marked.append(path)
    return marked


def untouched_paths(repo: Repo, conflict: Conflict, contents: Contents) -> list[str]:
    """Return the unmerged files that are still as git left them."""
    return [
        path
        for path in contents.unmerged
        if lookup(repo, contents.tree, path) == lookup(repo, conflict.merge.tree, path)
    ]


def worktree_problem(
    repo: Repo, operation: Operation, contents: Contents
) -> tuple[str, str] | None:
    """Return a message and a hint if the worktree's HEAD has moved away or files are missing."""
    head = replayed_head(operation)
    if contents.head != head and not is_ancestor(repo, head, contents.head):
        return (
            f"the worktree has left the port: its HEAD is {short(contents.head)}",
            "Delete the worktree to have the conflict laid out again, or keep its files with "
            f"`git reset --soft {short(head)}`",
        )
    if missing := contents.missing:
        others = f" and {plural(len(missing) - 1, 'other file')}" if missing[1:] else ""
        return (
            f"missing from the worktree: {missing[0]}{others}",
            "Bring each back with `git restore`, or confirm with `git rm`,",
        )
    return None


def refuse_unresolved(
    repo: Repo, operation: Operation, conflict: Conflict, contents: Contents
) -> None:
    """Raise UnresolvedError unless the worktree holds a finished resolution."""
    change = operation.result.commits[conflict.index].change
    unstaged = not any(file.base or file.ours or file.theirs for file in conflict.merge.files)
    if problem := worktree_problem(repo, operation, contents):
        message, hint = problem
    elif marked := marked_paths(repo, conflict, contents):
        message = f"conflict markers remain in {', '.join(marked)}"
        hint = "Choose a side with `portkit take`, or edit them out"
    elif untouched := untouched_paths(repo, conflict, contents):
        message = f"still unresolved: {', '.join(untouched)}"
        hint = "Edit each, or choose with `git add` or `git rm`,"
        entry = lookup(repo, contents.tree, untouched[0])
        if entry and entry.mode == SUBMODULE:
            hint = "Give a submodule its commit: `git update-index --cacheinfo 160000,COMMIT,PATH`"
    elif change and change.recipe and unstaged and contents.tree == conflict.merge.tree:
        message = "nothing has been edited, so the change is still not made"
        hint = "Make it by hand"
    else:
        return
    raise UnresolvedError(
        operation, message, f"{hint} in {conflict.worktree}, then run `portkit continue`."
    )
