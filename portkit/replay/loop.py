"""Replaying changes as trees, and writing those trees as commits."""

from __future__ import annotations

from collections.abc import Iterator

from portkit.commit_message import add_trailers, cherry_pick_line, trailer_block
from portkit.git.commits import person, write_commit
from portkit.git.merge.renames import Renames
from portkit.git.merge.trees import merge_trees
from portkit.git.partial_clone import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import lookup
from portkit.model import Change, Conflict, Entry, Kind, Merge, Progress, Record, Result
from portkit.settings import Settings
from portkit.text import printable

RESOLVED_TRAILER = "Portkit-Resolved"


def merge_change(repo: Repo, change: Change, tree: str, renames: Renames | None = None) -> Merge:
    """What `change` makes of `tree`."""
    if change.recipe is not None:
        from portkit.replay.recipes import apply_recipe

        return apply_recipe(repo, change, tree)
    assert change.base is not None
    assert change.tree is not None
    subject = printable(change.message.lstrip("\n").partition("\n")[0].rstrip(), "")
    label = f"{change.picked_from[:7]} ({subject})" if change.picked_from else subject
    label = label or "change"
    return merge_trees(repo, change.base, tree, change.tree, change.edits, label, renames)


def replay(
    repo: Repo, result: Result, settings: Settings, progress: Progress, *, resolve: bool
) -> None:
    """Give each waiting record its tree, or stop with `result.conflict` set."""
    tree = repo.objects.commit(result.onto).tree
    renames = Renames(repo)
    prefetch(repo, _versions_to_merge(repo, result, tree))
    for index, record in enumerate(result.commits):
        if record.tree is None and record.change is not None:
            progress("Replaying", index, len(result.commits))
            merge = merge_change(repo, record.change, tree, renames)
            if not merge.clean:
                from portkit.conflicts.auto_resolve import auto_resolve

                merge = auto_resolve(
                    repo, merge, record.change, tree, settings, resolve=resolve, onto=result.onto
                )
            if not merge.clean:
                result.conflict = Conflict(index, merge, tree)
                return
            accept(record, merge, tree)
        tree = record.tree or tree


def _versions_to_merge(repo: Repo, result: Result, target: str) -> Iterator[Entry | None]:
    """Each version of the files that both the target and the waiting changes have edited."""
    contested: dict[str, bool] = {}
    for record in result.commits:
        for path, old, new in (record.change and record.change.edits) or ():
            current = lookup(repo, target, path)
            if contested.setdefault(path, current != old):
                yield from (old, current, new)


def accept(record: Record, merge: Merge, before: str) -> None:
    """Take a finished merge as the record's outcome. One that changes nothing makes no commit."""
    assert record.change is not None
    record.resolved = merge.resolved
    if merge.tree != before:
        record.tree = merge.tree
    elif merge.resolved:
        leave_out(record, "empty", "resolving its conflict left nothing to change")
    elif record.change.recipe is None and record.change.base == record.change.tree:
        leave_out(record, "empty", "it changes nothing")
    else:
        leave_out(record, "upstream", "the target already has this change")


def leave_out(record: Record, kind: Kind, reason: str) -> None:
    record.kind, record.reason = kind, reason
    record.change = record.tree = record.ported = None


def write_commits(
    repo: Repo, result: Result, committer: str, *, signoff: bool, sign: bool = False
) -> str:
    """Chain the replayed records on `onto`, fill in `ported`, and return the last commit."""
    head = result.onto
    tree = repo.objects.commit(head).tree
    for record in result.commits:
        if record.tree == tree:
            leave_out(record, "empty", "nothing was left after the clean-up")
        if record.tree is None or record.change is None:
            continue
        tree = record.tree
        message = _message(record, record.change, person(committer) if signoff else None)
        author = record.change.author or committer
        # A commit made at an earlier stop keeps the id that was shown there.
        made = repo.objects.commit(record.ported) if record.ported and not sign else None
        if made and (made.tree, made.parents, made.message) == (tree, (head,), message):
            head = made.oid
        else:
            head = record.ported = write_commit(
                repo, tree, (head,), message, author=author, committer=committer, sign=sign
            )
    return head


def _message(record: Record, change: Change, signer: str | None) -> str:
    trailers = list(change.trailers)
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
