"""JUnit XML: a suite for each ref or port, and a test for each change or check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from portkit.markdown import one_line, visible
from portkit.model import Finding
from portkit.report.ci_cases import Case
from portkit.text import short


def render_junit(cases: Iterable[Case]) -> str:
    everything = list(cases)
    suites: dict[str, list[Case]] = {}
    for case in everything:
        suites.setdefault(case.suite, []).append(case)
    root = Element("testsuites", _totals("portkit", everything))
    for name, members in suites.items():
        SubElement(root, "testsuite", _totals(name, members)).extend(map(_testcase, members))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    return {
        "name": one_line(name),
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
    }


def _testcase(case: Case) -> Element:
    element = Element("testcase", classname=one_line(case.suite), name=one_line(case.name))
    body = visible("\n".join([*map(_finding, case.findings), case.output]).strip())
    if case.outcome != "passed":
        # GitLab shows the body alone.
        text = f"{visible(case.message)}\n{body}".strip()
        SubElement(element, case.outcome, message=one_line(case.message)).text = text
    elif body:
        SubElement(element, "system-out").text = body
    return element


def _finding(item: Finding) -> str:
    text = f"{item.path}{f':{item.line}' if item.line else ''}: {item.message}"
    if origin := item.module or short(item.commit or ""):
        text += f" (from {origin})"
    return "\n  ".join([text, *(item.detail or "").splitlines()])
