"""`refresh --from-merge`, which `continue` also finishes after a conflict in the code."""

from __future__ import annotations

import os
from dataclasses import replace

from portkit.cli.build_branch import report_result
from portkit.cli.selection_options import backups_folder
from portkit.cli.session import Session
from portkit.cli.terminal import echo, styled, warn
from portkit.git.repo import Repo
from portkit.model import Result
from portkit.modules.editing.stack import MOST_NAMED, BaseFinder
from portkit.modules.folder import shown
from portkit.modules.merging.from_merge import Settled, folder_merge
from portkit.port.journal import Operation, Options
from portkit.port.operation import start
from portkit.text import listed, short


def refresh_from_merge(
    session: Session, folder: str, onto: str | None, result: Result | None = None
) -> int:
    """Settle the folder, or stop at a conflict in the code. `result` has resolved one."""
    finder = BaseFinder(session.repo, onto, session.settings.upstream)
    with folder_merge(finder, folder) as merge:
        tree = session.repo.objects.tree_of(result.head or "") if result else merge.merged_tree()
        if tree is None:
            options = Options("refresh", merge.branch, check=False)
            # The stop's settings tell `continue` the folder and the base.
            pinned = [onto] if onto else []
            settings = replace(session.settings, patches=folder, upstream=pinned, formatter=None)
            result = start(session.repo, merge.plan, options, settings, session.progress)
            if result.conflict:
                return report_result(session, result, options, settings)
            result.warnings.append("the code conflicted, and was resolved without a stop")
            tree = session.repo.objects.tree_of(result.head or "")
        settled = merge.settle(tree, backups_folder(session))
    settled.warnings[:0] = result.warnings if result else []
    payload = {
        "status": "ok",
        "base": settled.base,
        "patches": folder,
        "modules": [
            {"name": name, "state": "updated", "commits": [], "notes": []}
            for name in settled.rewritten
        ],
        "unmerged": settled.unmerged,
        "warnings": settled.warnings,
    }
    session.emit(payload, lambda: _show(settled, shown(folder)))
    return 0


def finish_from_merge(session: Session, operation: Operation) -> int:
    """Settle the folder of the checkout where the stop began, now that the code is resolved."""
    settings = operation.settings
    session.repo = session.cleanup.enter_context(Repo(os.path.dirname(settings.patches)))
    session.settings = settings
    onto = next(iter(settings.upstream), None)
    return refresh_from_merge(session, settings.patches, onto, operation.result)


def _show(settled: Settled, folder: str) -> None:
    warn(*settled.warnings)
    if settled.rewritten:
        echo(f"Rewrote {', '.join(settled.rewritten)}.")
    text = f"Merged both sides' modules on {short(settled.base)}, and staged {folder}."
    echo(styled(text, "green", bold=True))
    if settled.unmerged:
        echo(f"Still to resolve: {listed(settled.unmerged, MOST_NAMED)}.")
    step = f"{settled.command} --continue" if settled.command else "commit --amend --no-edit"
    echo(f"Go on with: git {step}")
