"""Showing and settling the hunks of the current stop, in its worktree."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal, NamedTuple

from portkit.conflicts.choose import Choice, Side, choose_sides, chosen_entries
from portkit.conflicts.open_hunks import OpenHunk, is_marked, open_hunks, whole_file_hunk
from portkit.conflicts.suggest import Suggester
from portkit.conflicts.upstream_edits import stopped_change
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.git.worktree import Contents
from portkit.model import Conflict
from portkit.port import journal
from portkit.port.journal import Operation
from portkit.port.stop import conflict_worktree
from portkit.port.unresolved_conflicts import marked_paths, untouched_paths

BRIEF_VARIABLE = "PORTKIT_BRIEF"
_SHORTEST_ID = 4


class OpenStop(NamedTuple):
    """A stop, as its worktree stands now."""

    operation: Operation
    conflict: Conflict
    contents: Contents
    hunks: list[OpenHunk]
    unresolved: list[str]
    """The files that `continue` would refuse."""


def brief_path(repo: Repo) -> str:
    return journal.state_path(repo, "brief.json")


def current_stop(repo: Repo) -> OpenStop | None:
    """Return the stop that waits for a decision, if there is one."""
    operation = journal.load(repo)
    if operation is None or operation.result.conflict is None or operation.phase == "aborting":
        return None
    is_laid_out = operation.phase == "conflict" or _is_outside_resolver(repo)
    if not is_laid_out or not conflict_worktree(repo).exists():
        raise PortkitError(
            "the conflict's worktree is missing or unfinished",
            "Unless portkit is still at work there, `portkit continue` lays it out again.",
        )
    return read_stop(repo, operation)


def read_stop(repo: Repo, operation: Operation) -> OpenStop:
    """Read the worktree of a stopped operation."""
    conflict, worktree = operation.result.conflict, conflict_worktree(repo)
    assert conflict is not None
    conflict.worktree, contents = worktree.path, worktree.read()
    hunks = open_hunks(repo, conflict.merge, contents.tree, contents.unmerged)
    paths = {*marked_paths(repo, conflict, contents), *untouched_paths(repo, conflict, contents)}
    return OpenStop(operation, conflict, contents, hunks, sorted(paths))


def _is_outside_resolver(repo: Repo) -> bool:
    """Whether this process runs for `--resolve-with`, while the port waits and holds the lock."""
    return os.environ.get(BRIEF_VARIABLE) == brief_path(repo) and os.path.exists(brief_path(repo))


def select_hunks(
    stop: OpenStop, names: Sequence[str], hunks: Sequence[OpenHunk] | None = None
) -> list[OpenHunk]:
    """Return the hunks that ids, files or folders name, in their order. Raise if one names none."""
    hunks = stop.hunks if hunks is None else hunks
    chosen: set[str] = set()
    for name in names:
        found = _by_path(stop, name, hunks) or _by_id(name, hunks)
        if not found:
            raise _no_such_hunk(stop, name)
        chosen.update(hunk.id for hunk in found)
    return [hunk for hunk in hunks if hunk.id in chosen]


def _by_id(name: str, hunks: Sequence[OpenHunk]) -> list[OpenHunk]:
    found = [hunk for hunk in hunks if len(name) >= _SHORTEST_ID and hunk.id.startswith(name)]
    if len(found) > 1:
        raise PortkitError(f"{name} starts the ids of several hunks", "Give the whole id.")
    return found


def _by_path(stop: OpenStop, name: str, hunks: Sequence[OpenHunk]) -> list[OpenHunk]:
    for path in _readings(stop, name):
        found = [h for h in hunks if path in (".", h.path) or h.path.startswith(f"{path}/")]
        if found:
            return found
    return []


def _readings(stop: OpenStop, name: str) -> list[str]:
    """Return what a path may mean: from the current folder, or from the top of the worktree."""
    if not name:
        return []
    folder, base = os.path.split(os.path.abspath(name))
    top = os.path.realpath(stop.conflict.worktree or "")
    here = os.path.relpath(os.path.join(os.path.realpath(folder), base), top)
    is_inside = here.split("/")[0] != ".."
    if is_inside and os.path.lexists(name):
        return [here]
    return [here] * is_inside + [os.path.normpath(name)]


def _no_such_hunk(stop: OpenStop, name: str) -> PortkitError:
    paths = _readings(stop, name)
    if any(path in stop.unresolved for path in paths):
        return PortkitError(
            f"the conflict markers in {name} cannot be read", "Finish that file in an editor."
        )
    if any(file.path in paths for file in stop.conflict.merge.files):
        return PortkitError(
            f"{name} is already settled",
            "To start that file again, without your edits to it, run `git checkout --merge` on it "
            f"in {stop.conflict.worktree}.",
        )
    return PortkitError(
        f"no open hunk has the id or path {name!r}", "`portkit conflicts` lists them."
    )


def take(
    repo: Repo, side: Side | Literal["suggestion"], names: Sequence[str]
) -> tuple[list[OpenHunk], OpenStop]:
    """Settle the named hunks in the worktree. Return them, and the stop as it then stands."""
    with nullcontext() if _is_outside_resolver(repo) else journal.locked(repo):
        stop = current_stop(repo)
        if stop is None:
            raise PortkitError(
                "there is nothing to take: no port is stopped at a conflict",
                "`portkit status` shows the last one.",
            )
        hunks = select_hunks(stop, names, stop.hunks + _chosen_files(repo, stop, names))
        merge = stop.conflict.merge
        if side == "suggestion":
            choices = _suggested(repo, stop, hunks, names)
        else:
            choices = choose_sides(merge, hunks, side)
        entries = chosen_entries(repo, stop.contents.tree, choices)
        files = {file.path: file for file in merge.files}
        done = [path for path, entry in entries.items() if not is_marked(repo, files[path], entry)]
        conflict_worktree(repo).put(entries, done)
        return [choice.hunk for choice in choices], read_stop(repo, stop.operation)


def _chosen_files(repo: Repo, stop: OpenStop, names: Sequence[str]) -> list[OpenHunk]:
    """Return the named whole files that already hold one side, so can change sides with no loss."""
    merge = stop.conflict.merge
    named = {path for name in names for path in _readings(stop, name)}
    named -= {hunk.path for hunk in stop.hunks}
    return [
        whole_file_hunk(repo, file)
        for file in merge.files
        if file.path in named
        and not is_marked(repo, file, entry_at(repo, merge.tree, file.path))
        and entry_at(repo, stop.contents.everything, file.path) in (file.ours, file.theirs)
    ]


def _suggested(
    repo: Repo, stop: OpenStop, hunks: Sequence[OpenHunk], names: Sequence[str]
) -> list[Choice]:
    """Return the suggestions for `hunks`. Each name must have one; a path may lack some."""
    result = stop.operation.result
    change = stopped_change(repo, result, stop.conflict)
    found = Suggester(repo, result, stop.conflict, change, stop.operation.settings).suggest(hunks)
    for name in names:
        if not any(hunk.id in found for hunk in select_hunks(stop, [name], hunks)):
            raise PortkitError(
                f"no resolver has a suggestion for {name}",
                "Take `upstream`, `vendor` or `both`, or edit the file.",
            )
    return [suggestion.choice for suggestion in found.values()]
