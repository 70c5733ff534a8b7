"""Checking commits that already exist, as `portkit check` does."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.checks.range_argument import plan_merge, plan_range
from portkit.checks.runner import run_checks
from portkit.git.repo import Repo
from portkit.model import Progress, Result
from portkit.settings import Settings


def check_range(
    repo: Repo,
    text: str,
    settings: Settings,
    progress: Progress,
    only: Sequence[str],
    *,
    merge: bool = False,
) -> Result:
    """Run every check, or `only` those named, on the commits in `BASE..HEAD` or on a `merge`."""
    result = plan_merge(repo, text) if merge else plan_range(repo, text)
    result.checks = run_checks(repo, result, settings, progress, only=only or None, merge=merge)
    if any(check.blocks for check in result.checks):
        result.status = "checks-failed"
    return result
