"""Replaying changes as trees, and writing those trees as commits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from portkit.commit_message import add_trailers, cherry_pick_line, split_base, trailer_block
from portkit.errors import PortkitError
from portkit.git.commits import person, write_commit
from portkit.git.merge.renames import Renames
from portkit.git.merge.trees import merge_trees
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, lookup, lookup_many
from portkit.model import (
    Cause,
    Change,
    Conflict,
    Edit,
    Entry,
    Kind,
    Merge,
    Progress,
    Record,
    Result,
)
from portkit.text import printable

RESOLVED_TRAILER = "Portkit-Resolved"

OnConflict = Literal["stop", "skip", "keep-clean"]
"""End the replay; go on without the change; or go on with those of its files that merged."""
Resolve = Callable[[Merge, Change, str], Merge]
"""Takes a conflicted merge, its change and the tree merged into; returns what is left of it."""


class Replayed(NamedTuple):
    """The outcome of one change in a replay."""

    position: int
    change: Change
    before: str
    merge: Merge
    after: str
    """The tree that the next change is merged into. It never holds conflict markers."""


def change_edits(repo: Repo, change: Change) -> list[Edit]:
    """Return a change's edits, reading them only once. A recipe has none."""
    if change.edits is None and change.base and change.tree:
        change.edits = diff_trees(repo, change.base, change.tree)
    return change.edits or []


def merge_change(repo: Repo, change: Change, tree: str, renames: Renames | None = None) -> Merge:
    """Merge one change into `tree`."""
    if change.recipe is not None:
        from portkit.replay.recipes import apply_recipe

        return apply_recipe(repo, change, tree)
    assert change.base is not None
    assert change.tree is not None
    subject = printable(change.message.lstrip("\n").partition("\n")[0].rstrip(), "")
    label = f"{change.picked_from[:7]} ({subject})" if change.picked_from else subject
    label = label or "change"
    return merge_trees(repo, change.base, tree, change.tree, change.edits, label, renames)


def replay_changes(
    repo: Repo,
    changes: Iterable[Change],
    tree: str,
    on_conflict: OnConflict = "stop",
    *,
    resolve: Resolve | None = None,
    merge_one: Callable[[Change, str], Merge] | None = None,
) -> Iterator[Replayed]:
    """Merge each change into the result of the one before, and yield it, conflicting or not.

    A change is taken from `changes` only when its turn comes. `merge_one` stands in for
    `merge_change`, for a caller that caches merges.
    """
    renames = Renames(repo)
    for position, change in enumerate(changes):
        before = tree
        merge = merge_one(change, tree) if merge_one else merge_change(repo, change, tree, renames)
        if resolve and not merge.clean:
            merge = resolve(merge, change, tree)
        if merge.clean:
            tree = merge.tree
        elif on_conflict == "keep-clean":
            unmerged = {file.path: lookup(repo, tree, file.path) for file in merge.files}
            with suppress(PortkitError):  # A file and a folder claim one path: keep nothing.
                tree = edit_tree(repo, merge.tree, unmerged)
        yield Replayed(position, change, before, merge, tree)
        if on_conflict == "stop" and not merge.clean:
            return


def final_tree(repo: Repo, changes: Iterable[Change], tree: str) -> str | None:
    """Return `tree` with all of `changes` applied, or None if one conflicts."""
    for turn in replay_changes(repo, changes, tree):
        if not turn.merge.clean:
            return None
        tree = turn.after
    return tree


def replay_records(
    repo: Repo, records: Sequence[Record], onto: str, progress: Progress, resolve: Resolve | None
) -> Conflict | None:
    """Give each waiting record its tree, and return the conflict that stops this, if any."""
    tree = repo.objects.tree_of(onto)
    prefetch_versions(repo, (record.change for record in records), tree)
    waiting: list[tuple[int, Change]] = []
    for index, record in enumerate(records):
        if record.tree:
            tree = record.tree
        elif record.change:
            waiting.append((index, record.change))
    changes = [change for _, change in waiting]
    repo.objects.read_ahead(entry.oid for entry in _versions_to_merge(repo, changes, tree))
    for turn in replay_changes(repo, changes, tree, resolve=resolve):
        index = waiting[turn.position][0]
        progress("Replaying", index, len(records))
        if not turn.merge.clean:
            return Conflict(index, turn.merge, turn.before)
        accept(records[index], turn.merge, turn.before)
    return None


def prefetch_versions(repo: Repo, changes: Iterable[Change | None], target: str) -> None:
    """Fetch, in one go, the blobs that a partial clone needs to merge the changes into `target`."""
    prefetch(repo, _versions_to_merge(repo, filter(None, changes), target))


def _versions_to_merge(repo: Repo, changes: Iterable[Change], target: str) -> Iterator[Entry]:
    """Yield each version of the files that both the target and the changes have edited."""
    edits = [edit for change in changes for edit in change.edits or ()]
    current = lookup_many(repo, target, (edit.path for edit in edits))
    contested: dict[str, bool] = {}
    for path, old, new in edits:
        if contested.setdefault(path, current[path] != old):
            yield from (entry for entry in (old, current[path], new) if entry and entry.is_file)


def accept(record: Record, merge: Merge, before: str) -> None:
    """Take a finished merge as the record's outcome. One that changes nothing makes no commit."""
    assert record.change is not None
    record.resolved = merge.resolved
    record.notes += merge.warnings
    if merge.tree != before:
        record.tree = merge.tree
    elif merge.resolved:
        leave_out(record, "empty", "resolving its conflict left nothing to change")
    elif record.change.recipe is None and record.change.base == record.change.tree:
        leave_out(record, "empty", "it changes nothing")
    else:
        leave_out(record, "upstream", "the target already has this change")


def leave_out(record: Record, kind: Kind, reason: str, cause: Cause | None = None) -> None:
    """Mark a record as making no commit."""
    record.kind, record.reason, record.cause = kind, reason, cause
    record.change = record.tree = record.ported = None


def write_commits(
    repo: Repo, result: Result, committer: str, *, signoff: bool, sign: bool = False
) -> str:
    """Chain the replayed records on `onto`, fill in `ported`, and return the last commit."""
    head = result.onto
    tree = repo.objects.tree_of(head)
    for record in result.commits:
        if record.tree == tree:
            leave_out(record, "empty", "nothing was left after the clean-up")
        if record.tree is None or record.change is None:
            continue
        tree = record.tree
        # Git cannot sign a commit with a header of ours.
        trailers, headers = (
            (record.change.trailers, []) if sign else split_base(record.change.trailers)
        )
        message = _message(record, record.change, trailers, person(committer) if signoff else None)
        author = record.change.author or committer
        # A commit made at an earlier stop keeps the id that was shown there.
        made = repo.objects.commit(record.ported) if record.ported and not sign else None
        if made and (made.tree, made.parents, made.message) == (tree, (head,), message):
            head = made.oid
        else:
            head = record.ported = write_commit(
                repo,
                tree,
                (head,),
                message,
                author=author,
                committer=committer,
                sign=sign,
                headers=headers,
            )
    return head


def _message(record: Record, change: Change, own: list[str], signer: str | None) -> str:
    trailers = list(own)
    trailers += [
        f"{RESOLVED_TRAILER}: {printable(resolution.path, '')} ({resolution.by})"
        for resolution in record.resolved
        if resolution.by != "hand"
    ]
    if change.picked_from:
        trailers.append(cherry_pick_line(change.picked_from))
    message = add_trailers(change.message, trailers)
    if signer and trailer_block(message)[-1:] != [line := f"Signed-off-by: {signer}"]:
        message = add_trailers(message, [line])
    return message
