"""Results as a flat list of test cases, which is all that CI systems understand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from portkit.forecast import grid
from portkit.forecast.model import Cell, Forecast
from portkit.markdown import clip
from portkit.model import Check, Finding, Result
from portkit.text import plural, short

CaseOutcome = Literal["passed", "failure", "error", "skipped"]


class Case(NamedTuple):
    """One check, replay or forecast cell, as a test."""

    suite: str
    name: str
    outcome: CaseOutcome
    message: str = ""
    findings: Sequence[Finding] = ()
    output: str = ""
    unavailable: bool = False


def cases(ports: Sequence[Result], forecast: Forecast | None) -> Iterator[Case]:
    if forecast:
        for row in grid.rows(forecast):
            for ref, cell in zip(forecast.refs, row.cells, strict=True):
                if cell:
                    yield _cell(f"forecast on {ref.name}", row.label, cell)
    for result in ports:
        suite = f"{result.branch or 'port'} on {result.onto_name}"
        if result.commits and not result.only_checked:
            yield _replay(suite, result)
        yield from (_check(suite, check) for check in result.checks)


def _cell(suite: str, name: str, cell: Cell) -> Case:
    if cell.unchecked and not cell.is_trouble:
        message = f"not checked in full: {'; '.join(cell.unchecked)}"
        return Case(suite, name, "skipped", message, cell.findings, unavailable=True)
    if cell.word == "warned":
        return Case(suite, name, "passed", "warned", cell.findings, "\n".join(cell.remarks))
    if not cell.is_trouble:
        return Case(suite, name, "passed", output="\n".join([cell.word, *cell.remarks]))
    message = cell.verdict
    if cell.first_bad:
        message += f"; first bad commit {short(cell.first_bad)} {cell.first_bad_subject or ''}"
    if cell.blocked_by:
        message += f"; needs {', '.join(map(grid.label, cell.blocked_by))}"
    findings = [Finding(path, 0, cell.verdict) for path in cell.conflicted] + cell.findings
    return Case(suite, name, "failure", message.strip(), findings, "\n".join(cell.messages))


def _replay(suite: str, result: Result) -> Case:
    conflict = result.conflict
    if conflict is None:
        return Case(suite, "replay", "passed")
    record = result.commits[conflict.index]
    message = f"conflict in {record.module or short(record.source)} {record.subject}"
    findings = [Finding(file.path, 0, "conflict") for file in conflict.merge.files]
    return Case(suite, "replay", "failure", message, findings, "\n".join(conflict.merge.messages))


def _check(suite: str, check: Check) -> Case:
    output = clip(check.output or "", 200)
    if check.result == "passed":
        return Case(suite, check.name, "passed")
    if check.result == "warned":
        return Case(suite, check.name, "passed", "warned", check.findings)
    if check.result == "failed":
        message = check.reason or plural(len(check.findings), "finding")
        return Case(suite, check.name, "failure", message, check.findings, output)
    message = f"{check.result}: {check.reason}" if check.reason else check.result
    outcome: CaseOutcome = "error" if check.blocks else "skipped"
    return Case(suite, check.name, outcome, message, (), output, check.result == "unavailable")
