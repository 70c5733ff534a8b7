"""A result as the JSON that scripts are written against. Fields may be added, never changed."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from portkit.codec import encode
from portkit.model import Conflict, Record, Result


def result_payload(result: Result) -> dict[str, Any]:
    return {
        "status": result.status,
        "origin": result.origin,
        "base": result.base,
        "base_evidence": result.base_evidence,
        "onto": result.onto,
        "onto_name": result.onto_name,
        "head": result.head,
        "branch": result.branch,
        "dry_run": result.dry_run,
        "commits": [_record(record) for record in result.commits],
        "left_behind": result.left_behind,
        "conflict": _conflict(result, result.conflict) if result.conflict else None,
        "checks": [asdict(check) for check in result.checks],
        "warnings": result.warnings,
        "advice": result.advice,
    }


def _record(record: Record) -> dict[str, Any]:
    return {
        "source": record.source,
        "subject": record.subject,
        "ported": record.ported,
        "module": record.module,
        "kind": record.kind,
        "reason": record.reason,
        "pull_request": record.pull_request,
        "sources": record.sources,
        "resolved": encode(record.resolved),
        "notes": record.notes,
    }


def _conflict(result: Result, conflict: Conflict) -> dict[str, Any]:
    record = result.commits[conflict.index]
    return {
        "files": [file.path for file in conflict.merge.files],
        "stages": encode(conflict.merge.files),
        "worktree": conflict.worktree,
        "at_once": conflict.at_once,
        "owners": conflict.owners,
        "stops_ahead": conflict.stops_ahead,
        "index": conflict.index,
        "source": record.source,
        "subject": record.subject,
        "module": record.module,
        "messages": conflict.merge.messages,
        "resolved": encode(conflict.merge.resolved),
        "skip_loses": conflict.skip_loses,
        "culprits": encode(conflict.culprits),
        "advice": list(dict.fromkeys(conflict.advice + result.advice)),
    }
