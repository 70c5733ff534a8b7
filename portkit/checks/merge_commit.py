"""Judging a merge commit against each of its parents."""

from __future__ import annotations

from collections.abc import Callable

from portkit.checks.commit_range import CommitRange
from portkit.git.repo import Repo
from portkit.model import Check, Finding


def from_each_parent(repo: Repo, merge: str) -> list[CommitRange]:
    """The step from each parent to the merge, the smallest first."""
    parents = repo.objects.commit(merge).parents
    ranges = [
        CommitRange(repo, parent, merge, other_parents=[p for p in parents if p != parent])
        for parent in parents
    ]
    return sorted(ranges, key=lambda step: len(step.edits))


def new_to_all(steps: list[CommitRange], run: Callable[[CommitRange], Check]) -> Check:
    """Run a check from each parent, and keep the findings that every run has."""
    check = run(steps[0])
    for step in steps[1:]:
        if check.findings:
            step.focus = {finding.path for finding in check.findings}
            other = run(step)
            if other.result == "unavailable":  # What it did not see would count as that parent's.
                check.result, check.reason = other.result, other.reason
            places = set(map(_place, other.findings))
            check.findings = [finding for finding in check.findings if _place(finding) in places]
    if check.result == "passed" and not check.findings:
        check.reason = None  # It was advice on findings that a parent had.
    return check


def _place(finding: Finding) -> tuple[str, int, str]:
    # What follows a semicolon is a clue, which depends on the parent.
    return finding.path, finding.line, finding.message.partition(";")[0]
