"""Reading the commits and ranges that the user names."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from portkit.errors import PortkitError
from portkit.git.graph import walk
from portkit.git.refs import find_commit, resolve_commit
from portkit.git.repo import Repo
from portkit.history.classified_commits import Step, mark_excluded, read_steps
from portkit.history.fork_point import refuse_cut_history


def named_commits(repo: Repo, text: str, flag: str) -> list[str]:
    """Return the commit that `text` names, or those in `A..B`, parents first."""
    start, dots, end = text.partition("..")
    if not dots or find_commit(repo, text):
        return [resolve_commit(repo, text, flag)]
    if end.startswith("."):
        raise PortkitError(
            f"{flag} {text!r} has three dots", "A range is A..B: the commits of B that A lacks."
        )
    stop, tip = (resolve_commit(repo, name or "HEAD", flag) for name in (start, end))
    return list(walk(repo, [tip], [stop]))


def read_picks(
    repo: Repo, texts: Sequence[str], excluded: Collection[str]
) -> tuple[list[Step], list[str]]:
    """Return the commits named, in order, and warnings. A merge named alone is one change."""
    oids: list[str] = []
    alone = set()
    warnings = []
    for text in texts:
        found = named_commits(repo, text, "--pick")
        refuse_cut_history(repo, found, text)
        if not found:
            warnings.append(f"--pick {text} holds no commit; a range reads OLDER..NEWER")
        if ".." not in text:
            alone.update(found)
        oids += found
    steps = read_steps(repo, oids)
    mark_excluded(steps, excluded)
    for step in steps:
        if step.is_merge and step.oid in alone and step.oid not in excluded and step.edits:
            step.keep()
    return steps, warnings


def commits_or_branch(repo: Repo, text: str, flag: str) -> list[str]:
    """Like `named_commits`, but a merge named alone also stands for the commits that it merged."""
    oids = named_commits(repo, text, flag)
    if ".." not in text and (parents := repo.objects.commit(oids[0]).parents)[1:]:
        oids += walk(repo, parents[1:], parents[:1])
    return oids
