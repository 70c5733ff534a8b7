"""The `diff` check: whitespace faults and conflict markers in the lines that a range adds."""

from __future__ import annotations

from portkit.checks.span import Span
from portkit.git.whitespace import whitespace_faults
from portkit.model import Check, Finding

_CRLF = (
    "git counts a CRLF line ending as trailing whitespace; allow it with `whitespace=cr-at-eol` "
    "in .gitattributes or `git config core.whitespace cr-at-eol`"
)


def check_diff(span: Span) -> Check:
    faults = whitespace_faults(span.repo, span.base_tree, span.head_tree)
    findings = [
        Finding(path, line, message, span.wrote_line(path, line))
        for path, line, message, _ in faults
    ]
    crlf = any(
        "trailing" in fault.message and fault.text == fault.text.rstrip(" \t\r") + "\r"
        for fault in faults
    )
    return Check(
        "diff",
        "passed",
        _CRLF if crlf else None,
        findings,
        command=f"git diff --check {span.base[:12]} {span.head[:12]}",
    )
