"""A result, sorted into what a report's template names."""

from __future__ import annotations

from typing import Any

from portkit.forecast import grid
from portkit.forecast.model import Forecast
from portkit.model import Record, Result

_LEFT_OUT = {
    "vendor": "makes no commit",
    "merge": "a merge commit",
    "sync": "a copy of upstream's work",
    "reverted": "cancelled by a revert",
    "upstream": "already upstream",
    "empty": "changes nothing",
    "excluded": "excluded",
}
CULPRIT_ROLES = {
    "touched": "changed the same lines",
    "landed": "is upstream's version of this change",
    "unblocks": "would let it apply, if picked first",
}


def port_view(result: Result) -> dict[str, Any]:
    """The variables of a port's templates. Users' templates rely on these names."""
    stop = result.conflict.index if result.conflict else len(result.commits)
    ported, pending, left_out = [], [], []
    for index, record in enumerate(result.commits):
        if not _makes_commit(record):
            left_out.append(record)
        elif result.conflict and result.conflict.at_once:
            pending.append(record)
        elif index < stop:
            ported.append(record)
        elif index > stop:
            pending.append(record)
    return {
        "status": result.status,
        "origin": result.origin,
        "branch": result.branch,
        "head": result.head,
        "onto": result.onto,
        "onto_name": result.onto_name,
        "base": result.base,
        "base_evidence": result.base_evidence,
        "dry_run": result.dry_run,
        "only_checked": result.only_checked,
        "commits": result.commits,
        "ported": ported,
        "pending": pending,
        "left_out": left_out,
        "left_behind": result.left_behind,
        "warnings": result.warnings,
        "conflict": result.conflict,
        "git_said": "\n".join(result.conflict.merge.remarks) if result.conflict else "",
        "stopped_at": result.commits[stop] if result.conflict else None,
        "checks": result.checks,
    }


def forecast_view(forecast: Forecast) -> dict[str, Any]:
    troubles = grid.troubles(forecast)
    anchors = {
        (cell.change, ref.onto): number
        for number, (cell, refs) in enumerate(troubles, 1)
        for ref in refs
    }
    rows = grid.rows(forecast)
    return {"forecast": forecast, "rows": rows, "troubles": troubles, "anchors": anchors}


def why_left_out(record: Record) -> str:
    return record.reason or _LEFT_OUT[record.kind]


def _makes_commit(record: Record) -> bool:
    return bool(record.ported or (record.kind == "vendor" and (record.change or not record.reason)))
