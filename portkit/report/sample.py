"""A result with every field filled, for trying a user's template before any work is done."""

from __future__ import annotations

from portkit.model import Check, Finding, Record, Resolution, Result


def sample_result() -> Result:
    oid = "0" * 40
    finding = Finding("a.py", 1, "message", oid, "module", "detail")
    ported = Record(oid, "subject", module="module", pull_request=1, sources=[oid], ported=oid)
    ported.notes.append("note")
    ported.resolved.append(Resolution("a.py", "hand", "diff"))
    return Result(
        onto=oid,
        onto_name="main",
        origin="fork",
        base=oid,
        base_evidence=["evidence"],
        commits=[ported, Record(oid, "subject", "merge", "reason")],
        left_behind=["a.py"],
        warnings=["warning"],
        status="checks-failed",
        branch="branch",
        head=oid,
        checks=[Check("diff", "failed", "reason", [finding], "command", True, "output", [finding])],
    )
