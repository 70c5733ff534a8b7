"""Finding out whether the `apply` that built a branch failed its checks."""

from __future__ import annotations

from contextlib import suppress

from portkit.errors import PortkitError
from portkit.modules.refresh.compare_branch import BranchComparison
from portkit.port import journal
from portkit.port.branch import FAILED_CHECKS
from portkit.text import short


def failed_checks_warning(comparison: BranchComparison) -> str | None:
    """Return a warning if the branch failed its checks when it was last built in this clone."""
    built = (pair for pair in comparison.reflog.items() if pair[1].startswith("portkit: "))
    head, reason = next(built, ("", ""))
    failed = reason.partition(FAILED_CHECKS)[2]
    # The last result may be on the branch under another name.
    with suppress(PortkitError):
        last = journal.load(comparison.repo, journal.LAST, records=False)
        on_branch = {commit.oid for commit in comparison.commits}
        if last and last.options.check and last.result.head in on_branch:
            head = last.result.head or ""
            failed = ",".join(check.name for check in last.result.checks if check.blocks)
    if not failed:
        return None
    branch = comparison.options.branch
    since = "" if head == comparison.tip else f" at {short(head)}, and may have been mended since"
    return (
        f"{branch} failed its checks ({failed.replace(',', ', ')}){since}; see what the modules "
        f"would take over with `portkit check {short(comparison.base)}..{branch}`"
    )
