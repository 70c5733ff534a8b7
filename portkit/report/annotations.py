"""GitHub's workflow commands, which pin a message to a file and line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from portkit.markdown import visible
from portkit.model import Finding
from portkit.report.ci_cases import Case


def render_annotations(cases: Iterable[Case], warnings: Iterable[str] = ()) -> Iterator[str]:
    """Return each module's first annotation before any second: GitHub keeps ten of each level."""
    seen: Counter[tuple[str, str]] = Counter()
    ranked = []
    for case in cases:
        title = f"{case.name} ({case.suite})"
        for level, message, item in _remarks(case):
            key = level, item.module or case.name
            line = _command(level, message, file=item.path, line=item.line, title=title)
            ranked.append((seen[key], line))
            seen[key] += 1
    ranked += enumerate(_command("warning", text, title="portkit") for text in warnings)
    return (line for _, line in sorted(ranked, key=lambda pair: pair[0]))


def _remarks(case: Case) -> Iterator[tuple[str, str, Finding]]:
    """Yield the level, the message and the place of each annotation."""
    nowhere = Finding("", 0, "")
    if case.outcome in ("failure", "error"):
        for item in case.findings or [nowhere]:
            same = case.message.startswith(item.message)
            yield "error", case.message if same else f"{item.message} ({case.message})", item
    elif case.unavailable:
        yield "warning", case.message, nowhere
    else:
        yield from (("warning", item.message, item) for item in case.findings)


def _command(level: str, message: str, **properties: str | int) -> str:
    listed = ",".join(
        f"{name}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {listed}::{_data(message)}"


def _data(text: str) -> str:
    # A raw newline would let commit text start a command of its own.
    return visible(text).replace("%", "%25").replace("\n", "%0A")
