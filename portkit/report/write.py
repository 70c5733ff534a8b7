"""Writing a report file, in the format that its extension names."""

from __future__ import annotations

import os
from collections.abc import Sequence

from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.forecast.model import Forecast
from portkit.git.repo import Repo
from portkit.markdown import visible
from portkit.model import Result
from portkit.report.markdown import render_forecast, render_markdown, sample_result
from portkit.settings import Settings

_FORMATS = {".html": "html", ".htm": "html", ".xml": "junit"}


def check_reports(paths: Sequence[str], settings: Settings) -> None:
    """Fail now, before any work, if a report could not be written afterwards."""
    for path in paths:
        check_writable(path)
        if settings.template and _format(path) == "markdown":
            render_markdown(sample_result(), settings)


def check_writable(path: str) -> None:
    if problem := _unwritable(path):
        raise PortkitError(
            f"cannot write the report {path!r}: {problem}", "Give --report another file."
        )


def write_combined(
    repo: Repo | None,
    ports: Sequence[Result],
    forecast: Forecast | None,
    path: str,
    settings: Settings,
) -> None:
    if _format(path) == "html":
        from portkit.report.html import render_html

        text = render_html(repo, ports, forecast, settings)
    elif _format(path) == "junit":
        from portkit.report.ci_cases import cases
        from portkit.report.junit import render_junit

        text = render_junit(cases(ports, forecast))
    else:
        text = combined_markdown(ports, forecast, settings)
    write_atomically(path, visible(text).encode())


def combined_markdown(
    ports: Sequence[Result], forecast: Forecast | None, settings: Settings
) -> str:
    parts = [render_markdown(result, settings) for result in ports]
    if forecast:
        parts.append(render_forecast(forecast))
    return "\n".join(parts)


def _format(path: str) -> str:
    return _FORMATS.get(os.path.splitext(path)[1].lower(), "markdown")


def _unwritable(path: str) -> str | None:
    if not os.path.basename(path) or os.path.isdir(path):
        return "it names a folder"
    if os.path.exists(path) and not os.path.isfile(path):
        return None if os.access(path, os.W_OK) else "permission denied"
    folder, name = os.path.split(os.path.realpath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder):
        return f"{folder} is not a folder"
    if len(os.fsencode(name)) > os.pathconf(folder, "PC_NAME_MAX"):
        return "its name is too long"
    return None if os.access(folder, os.W_OK | os.X_OK) else f"{folder} is not writable"
