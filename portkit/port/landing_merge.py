"""Landing a finished series on a published branch as a merge, so that nobody force-pushes."""

from __future__ import annotations

from portkit.errors import PortkitError
from portkit.git.commits import write_commit
from portkit.git.graph import is_ancestor
from portkit.git.repo import Repo
from portkit.port.journal import Operation
from portkit.text import plural, printable, short


def landing_merge(repo: Repo, operation: Operation, tip: str, committer: str, *, sign: bool) -> str:
    """Return a merge of `tip` and the result's series that has the series' tree.

    If `tip` has that tree, that upstream and those modules already, return `tip`.
    """
    result = operation.result
    assert result.head is not None
    tree = repo.objects.tree_of(result.head)
    same = tree == repo.objects.tree_of(tip) and not operation.options.restacked
    if same and is_ancestor(repo, result.onto, tip):
        result.warnings.append(f"{result.branch} already has these files, so no merge was made")
        return tip
    count = plural(sum(record.ported is not None for record in result.commits), "commit")
    message = (
        f"Move {result.branch} to {printable(result.onto_name, '')}\n\n"
        f"The files are those of the second parent: {count} on {short(result.onto)}.\n"
    )
    parents = tip, result.head
    return write_commit(
        repo, tree, parents, message, author=committer, committer=committer, sign=sign
    )


def refuse_other_tip(operation: Operation) -> None:
    """Refuse to land on a branch that holds something other than the merge's first parent."""
    tip = operation.options.merge_with
    if tip and operation.previous not in (None, tip):
        raise PortkitError(
            f"the merge is with {short(tip)}, but {operation.result.branch} holds "
            f"{short(operation.previous)}, and --merge-into never replaces commits",
            "Run `portkit abort`, refresh that branch and apply again. Your resolutions are "
            "remembered.",
        )
