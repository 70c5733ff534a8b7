"""Checking whether the conflict in the worktree has been resolved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from portkit.conflicts.file import read_conflict, text_of
from portkit.diff.three_way import decode_lines, has_markers, hunks_in, merge_lines
from portkit.errors import PortkitError
from portkit.git.graph import is_ancestor
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit.git.worktree import Contents
from portkit.model import Conflict, Merge
from portkit.port.journal import Operation
from portkit.port.stop import replayed_head
from portkit.text import plural, short
from portkit_runtime._format.lines import split_lines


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
        hint = "Edit them out"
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


def undone_work(repo: Repo, merge: Merge, resolved: str) -> Iterator[str]:
    """Yield a warning for each file in which `resolved` takes back edits that merged cleanly.

    `git checkout --ours` and `--theirs` do that: they take one side's whole file.
    """
    for file in merge.files:
        conflict = read_conflict(repo, merge.tree, file)
        text = text_of(repo, lookup(repo, resolved, file.path))
        if conflict is None or text is None:
            continue
        pieces, kept = merge_lines(conflict.sides), Counter(decode_lines(text))
        clean = Counter(piece for piece in pieces if isinstance(piece, str))
        ours = Counter(line for hunk in hunks_in(pieces) for line in split_lines(hunk.ours))
        theirs = Counter(line for hunk in hunks_in(pieces) for line in split_lines(hunk.theirs))
        for whose, other_file, other_hunks in (
            ("the target's", conflict.sides.theirs, theirs),
            ("the change's", conflict.sides.ours, ours),
        ):
            in_other, in_merge = Counter(split_lines(other_file)), clean + other_hunks
            dropped = (in_merge - in_other) & (clean - kept)
            restored = (in_other - in_merge) & (kept - clean - ours - theirs)
            if count := max(dropped.total(), restored.total()):
                yield (
                    f"the resolution of {file.path} also undoes {plural(count, 'line')} of "
                    f"{whose} edits outside the conflict"
                )
