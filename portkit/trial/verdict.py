"""Judging one run of a module's tests, from pytest's own account of each test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from xml.etree import ElementTree

from portkit.model import CheckOutcome
from portkit.process import CommandResult, missing_dependencies
from portkit.text import plural


@dataclass
class Way:
    """The result of one way of running the tests. Unpatched, `passed` means that they failed."""

    way: str
    result: CheckOutcome
    reason: str
    output: str = ""


@dataclass
class Tally:
    """How many tests passed, and the text of each failure and skip."""

    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)


def read_tally(path: str) -> Tally | None:
    """Read pytest's JUnit file, or return None if it was not written."""
    try:
        cases = ElementTree.parse(path).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return None
    tally = Tally()
    for case in cases:
        failure = next((part for part in case if part.tag in ("failure", "error")), None)
        skip = case.find("skipped")
        if failure is not None:
            tally.failures.append(f"{failure.get('message')}\n{failure.text}")
        elif skip is None:
            tally.passed += 1
        elif skip.get("type") != "pytest.xfail":
            at_import = skip.get("message") == "collection skipped"
            text = (skip.text or "").partition("Skipped: ")[2].rstrip("')\"") if at_import else ""
            tally.skips.append(text or skip.get("message") or "skipped")
    return tally


def judge_patched(
    way: str, outcome: CommandResult, tally: Tally | None, is_own: Callable[[str], bool]
) -> Way:
    """Judge a run with the module: every test must have run, and passed."""
    result: CheckOutcome = "unavailable"
    if tally is None:
        result = "unavailable" if outcome.result == "unavailable" else "failed"
        reason = outcome.reason or "the process ended before the tests did"
    elif tally.failures and (absent := missing_dependencies(tally.failures, is_own)):
        reason = f"no module named {', '.join(absent)}"
    elif tally.failures:
        result, reason = "failed", f"{plural(len(tally.failures), 'test')} failed"
    elif tally.skips:
        reason = _skipped(tally)
    elif not tally.passed:
        reason = "no test ran"
    elif outcome.exit_code != 0:
        result, reason = "failed", f"pytest {outcome.reason}"
    else:
        result, reason = "passed", f"{plural(tally.passed, 'test')} passed"
    return Way(way, result, reason, outcome.output)


def judge_unpatched(outcome: CommandResult, tally: Tally | None, patched: list[Way]) -> Way:
    """Judge a run without the module: some test must fail, and the tests must run with it."""
    ran = any(way.result in ("passed", "failed") for way in patched)
    result: CheckOutcome = "unavailable"
    if tally is None:
        # A conftest.py that imports what the module adds stops pytest at once, with status 4.
        proven = outcome.exit_code == 4 and any(way.result == "passed" for way in patched)
        result = "passed" if proven else "unavailable"
        reason = "the tests cannot even load without the module" if proven else outcome.reason or ""
    elif tally.failures and ran:
        result, reason = "passed", f"{plural(len(tally.failures), 'test')} failed, as some must"
    elif tally.failures:
        reason = "the tests fail, but they cannot run with the module either"
    elif tally.skips or not tally.passed:
        reason = _skipped(tally) if tally.skips else "no test ran"
    else:
        result, reason = "failed", "the tests pass without the module, so they prove nothing"
    return Way("unpatched", result, reason, outcome.output)


def _skipped(tally: Tally) -> str:
    return f"{plural(len(tally.skips), 'test')} skipped: {tally.skips[0]}"
