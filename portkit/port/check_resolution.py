"""A quick check of the files that a person has just resolved."""

from __future__ import annotations

from dataclasses import replace

from portkit.checks.runner import run_checks
from portkit.git.commits import write_commit
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Merge
from portkit.port.journal import Operation
from portkit.port.stop import replayed_head

_CHECKS = ("compile", "names")


def resolution_warnings(repo: Repo, operation: Operation, merge: Merge, tree: str) -> list[str]:
    """Return what `compile` and `names` find in the files of `merge` that `tree` resolves."""
    paths = {file.path for file in merge.files}
    paths.update(edit.path for edit in diff_trees(repo, merge.tree, tree))
    if not any(path.endswith(".py") for path in paths):
        return []
    base = replayed_head(operation)
    head = write_commit(repo, tree, (base,), "Resolution\n")
    trial = replace(operation.result, onto=base, head=head)
    checks = run_checks(repo, trial, operation.settings, only=_CHECKS)
    found = [
        f"{check.name} finds a fault in the resolution: {f.path}:{f.line}: {f.message}"
        for check in checks
        for f in check.findings
        if f.path in paths
    ]
    return found or [
        f"{check.name} could not check the resolution: {check.reason}"
        for check in checks
        if check.result == "unavailable"
    ]
