"""What an audit finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["ok", "missing", "signature", "changed", "unknown"]
FAULTS: tuple[Verdict, ...] = ("missing", "signature", "changed")
VERDICTS: tuple[Verdict, ...] = (*FAULTS, "unknown", "ok")
"""The worst first."""


@dataclass
class AuditedSite:
    """One monkeypatch, or one broken import, with its verdict. The fields are those of the JSON."""

    path: str
    line: int
    target: str
    form: str
    verdict: Verdict = "ok"
    message: str = ""
    detail: str | None = None
    missed_by: list[str] = field(default_factory=list)
    """Upstream's Python modules that imported the name by value, and are not patched too."""
    waived: bool = False


@dataclass
class Adoption:
    """What `--adopt` did with one site: the module that holds its edit, or why there is none."""

    path: str
    line: int
    target: str
    module: str | None = None
    reason: str | None = None
