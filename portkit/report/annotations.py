"""GitHub's workflow commands, which pin a message to a file and line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from portkit.markdown import visible
from portkit.report.ci_cases import Case


def render_annotations(cases: Iterable[Case], warnings: Iterable[str] = ()) -> Iterator[str]:
    for case in cases:
        title = f"{case.name} ({case.suite})"
        if case.outcome in ("failure", "error"):
            for item in case.findings:
                same = case.message.startswith(item.message)
                message = case.message if same else f"{item.message} ({case.message})"
                yield _command("error", message, file=item.path, line=item.line, title=title)
            if not case.findings:
                yield _command("error", case.message, title=title)
        elif case.unavailable:
            yield _command("warning", case.message, title=title)
        else:
            for item in case.findings:
                yield _command("warning", item.message, file=item.path, line=item.line, title=title)
    for warning in warnings:
        yield _command("warning", warning, title="portkit")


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
