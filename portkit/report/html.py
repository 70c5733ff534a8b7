"""One self-contained page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from portkit.conflicts.excerpts import conflict_sides
from portkit.forecast.model import Forecast
from portkit.git.repo import Repo
from portkit.model import Result
from portkit.report.jinja import html_environment
from portkit.report.source_comparison import compare_with_sources
from portkit.report.template_variables import forecast_view, port_view


def render_html(repo: Repo | None, ports: Sequence[Result], forecast: Forecast | None) -> str:
    """Render the page. Without the repository that a port ran in, it lacks that port's diffs."""
    page = html_environment().get_template("page.html.j2")
    return page.render(
        ports=[_port(repo, result) for result in ports],
        outlook=forecast and forecast_view(forecast),
    )


def _port(repo: Repo | None, result: Result) -> dict[str, Any]:
    view = port_view(result)
    view["comparisons"] = compare_with_sources(repo, view["ported"])
    files = result.conflict.merge.files if result.conflict else []
    view["sides"] = conflict_sides(repo, files) if repo else []
    return view
