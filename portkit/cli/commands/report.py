from __future__ import annotations

import os

import click

from portkit.cli.options import report_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo
from portkit.errors import GitError
from portkit.markdown import fit
from portkit.report.annotations import render_annotations
from portkit.report.ci_cases import cases
from portkit.report.payload import result_payload
from portkit.report.saved_results import forecast_payload, load_saved
from portkit.report.write import check_reports, combined_markdown, write_combined

_MOST_SUMMARY_BYTES = 1_000_000


@click.command("report")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@report_option
@click.option("--github", is_flag=True, help="Print annotations and add to the step summary.")
@with_session
def command(
    session: Session, files: tuple[str, ...], reports: tuple[str, ...], github: bool
) -> int:
    """Merge the saved --json output of forecasts, ports and checks into one report.

    Prints Markdown unless told to write something else. Exits 1 if the results hold trouble.
    """
    settings = session.settings
    check_reports(reports, settings)
    ports, forecast = load_saved(files)
    try:
        repo = session.repo
    except GitError:
        repo = None
    for path in reports:
        write_combined(repo, ports, forecast, path, settings)
    if github and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(fit(combined_markdown(ports, forecast, settings), _MOST_SUMMARY_BYTES))
    tests = list(cases(ports, forecast))

    def show() -> None:
        if github:
            warnings = [text for part in (*ports, forecast) if part for text in part.warnings]
            for line in render_annotations(tests, warnings):
                echo(line)
        elif not reports:
            echo(combined_markdown(ports, forecast, settings).rstrip("\n"))

    trouble = any(case.outcome in ("failure", "error") for case in tests)
    payload = forecast_payload(forecast) if forecast else {}
    payload["status"] = "trouble" if trouble else "ok"
    session.emit({**payload, "ports": [result_payload(result) for result in ports]}, show)
    return int(trouble)
