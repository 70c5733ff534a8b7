"""Read `BASE..HEAD`, or a merge commit, into a result that the checks can run on."""

from __future__ import annotations

from portkit.errors import PortkitError
from portkit.git.commits import load_commits
from portkit.git.graph import merge_bases, shallow_commits, walk
from portkit.git.refs import resolve_commit
from portkit.git.repo import Repo
from portkit.model import Kind, Record, Result
from portkit.text import short


def plan_range(repo: Repo, text: str) -> Result:
    """A result that lists the range's commits as they stand.

    It starts at the merge base, so that BASE's later work does not count as undone.
    """
    base_name, dots, head_name = text.partition("..." if "..." in text else "..")
    if not dots or not base_name:
        raise PortkitError(
            f"{text!r} is not a range",
            f"Give BASE..HEAD, such as `portkit check main..{text.strip('.')}`.",
        )
    head_name = head_name or "HEAD"
    base, head = resolve_commit(repo, base_name), resolve_commit(repo, head_name)
    starts = merge_bases(repo, base, head)
    if not starts:
        hint = "Name a base that the head was built on."
        if shallow_commits(repo):
            hint = "This clone is shallow: run `git fetch --unshallow`."
        raise PortkitError(f"{base_name} and {head_name} share no history", hint)
    if starts[0] == head != base:
        raise PortkitError(
            f"{head_name} has no commits that {base_name} lacks",
            f"The base comes first: did you mean {head_name}..{base_name}?",
        )
    records = []
    for commit in load_commits(repo, list(walk(repo, [head], [base]))):
        kind: Kind = "merge" if len(commit.parents) > 1 else "vendor"
        records.append(Record(commit.oid, commit.subject, kind, ported=commit.oid))
    origin = f"{base_name}..{head_name}"
    base = starts[0]
    return Result(base, base_name, origin, base=base, commits=records, head=head, only_checked=True)


def plan_merge(repo: Repo, name: str) -> Result:
    """A result that lists one merge commit, on its first parent."""
    merge = repo.objects.commit(resolve_commit(repo, name, "--merge"))
    if len(merge.parents) < 2:
        hint = f"Name a commit with two parents, or run `portkit check {name}^..{name}`."
        for oid in walk(repo, [merge.oid], (), "--merges", "--first-parent", "-1"):
            subject = repo.objects.commit(oid).subject
            hint += f" The latest merge before it is {short(oid)} ({subject})."
        raise PortkitError(f"{name} is not a merge commit", hint)
    if merge.oid in shallow_commits(repo):
        raise PortkitError(
            f"this shallow clone lacks the parents of {name}",
            "Run `git fetch --unshallow` (in GitHub Actions, check out with `fetch-depth: 0`).",
        )
    first = merge.parents[0]
    record = Record(merge.oid, merge.subject, "merge", ported=merge.oid)
    return Result(
        first, f"{name}^", f"the merge {name}", commits=[record], head=merge.oid, only_checked=True
    )
