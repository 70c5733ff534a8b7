"""One self-contained page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from portkit.conflicts.brief import HunkBrief, brief_hunks
from portkit.conflicts.excerpts import conflict_sides
from portkit.conflicts.open_hunks import open_hunks
from portkit.errors import GitError
from portkit.forecast.model import Forecast
from portkit.git.repo import Repo
from portkit.model import Result
from portkit.report.jinja import html_environment
from portkit.report.source_comparison import compare_with_sources
from portkit.report.template_variables import forecast_view, port_view
from portkit.settings import Settings

_MOST_HUNKS = 200


def render_html(
    repo: Repo | None, ports: Sequence[Result], forecast: Forecast | None, settings: Settings
) -> str:
    """Render the page. Without the repository that a port ran in, it lacks that port's diffs."""
    page = html_environment().get_template("page.html.j2")
    return page.render(
        ports=[_port(repo, result, settings) for result in ports],
        outlook=forecast and forecast_view(forecast),
    )


def _port(repo: Repo | None, result: Result, settings: Settings) -> dict[str, Any]:
    view = port_view(result)
    view["comparisons"] = compare_with_sources(repo, view["ported"])
    files = result.conflict.merge.files if result.conflict else []
    view["sides"] = conflict_sides(repo, files) if repo else []
    view["hunks"], view["hunks_left_out"] = _briefs(repo, result, settings) if repo else ([], 0)
    return view


def _briefs(repo: Repo, result: Result, settings: Settings) -> tuple[list[HunkBrief], int]:
    """Return the first hunks of the stop as git left them, and how many more there are."""
    # A saved result has no trees.
    if result.conflict is None or not (tree := result.conflict.merge.tree):
        return [], 0
    try:
        hunks = open_hunks(repo, result.conflict.merge)
    except GitError:
        return [], 0
    return brief_hunks(repo, result, settings, hunks[:_MOST_HUNKS], tree), len(hunks[_MOST_HUNKS:])
