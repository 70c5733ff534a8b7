from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial

import click

from portkit.cli.options import report_option, resolve_options, source_options
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.errors import PortkitError
from portkit.forecast import grid
from portkit.forecast.forecaster import Forecaster, Planner, Shard
from portkit.forecast.model import Forecast
from portkit.forecast.planners import (
    expand_refs,
    modules_planner,
    open_for_modules,
    sources_planner,
)
from portkit.git.repo import Repo
from portkit.git.scratch import throwaway_view
from portkit.history.port_plan import Sources
from portkit.model import ResolveMode
from portkit.modules.selection import SelectionArgs
from portkit.report.saved_results import forecast_payload
from portkit.report.write import check_reports, write_combined
from portkit.text import plural, printable, short
from portkit.upstreams.opened import names_no_ref

_COLORS = {"clean": "green", "conflict": "red", "broken": "red", "upstream": "cyan"}
_STATES = {
    "conflict": "conflicts with",
    "broken": "is broken on",
    "warned": "merges, but its interfaces may not fit, on",
    "unchecked": "merges, but could not be checked in full, on",
    "resolved": "has only conflicts that portkit can resolve, on",
}
_MOST_DETAILS = 10


def _shard(ctx: click.Context, parameter: click.Parameter, text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give a part and how many there are, such as 1/4")
    return Shard(int(match[1]), int(match[2]))


@click.command("forecast")
@with_session
@selection_options
@source_options
@click.option(
    "--onto",
    multiple=True,
    required=True,
    metavar="UPSTREAM",
    help="A ref, a glob, a wheel, a folder, NAME==VERSION or `installed`. Repeats.",
)
@click.option("--pin", is_flag=True, help="Print the newest commit on which all is good.")
@click.option("--no-first-bad", is_flag=True, help="Do not search for the commits at fault.")
@resolve_options
@click.option(
    "--shard", default="1/1", callback=_shard, metavar="I/N", help="Report one share of N."
)
@report_option
def command(
    session: Session,
    choice: SelectionArgs,
    sources: Sources,
    onto: Sequence[str],
    pin: bool,
    no_first_bad: bool,
    resolve: ResolveMode,
    shard: Shard,
    reports: Sequence[str],
) -> int:
    """Say what breaks on other upstream refs: clean, conflict, upstream or broken.

    Takes a selection of modules, or sources. Touches no ref, and exits 1 on trouble.
    """
    settings = session.settings
    others = [name for name in onto if names_no_ref(session.repo_if_any, name)]
    if others and (pin or sources) and session.repo_if_any:
        raise PortkitError(
            f"--pin, --from, --pick and --pr need history, which {others[0]} does not have",
            "Give --onto a git ref, or `portkit extract` the changes and forecast the modules.",
        )
    check_reports(reports, settings)
    repo = session.upstreams.repo if others and not (pin or sources) else None
    repo = repo or throwaway_view(session.repo)
    refs = expand_refs(repo, onto)
    planner = _planner(session, repo, choice, sources, refs)
    forecaster = Forecaster(repo, planner, settings, session.progress, resolve=resolve)
    forecast = forecaster.forecast(refs, search=not no_first_bad, shard=shard)
    if pin:
        forecast.pin = forecaster.pin(forecast.refs)
        forecast.warnings += forecaster.unchecked_at(forecast.pin)
    for path in reports:
        write_combined(repo, [], forecast, path, settings)
    show = partial(_show_pin, repo) if pin else show_forecast
    session.emit(forecast_payload(forecast), lambda: show(forecast))
    return int(bool(forecast.trouble))


def _planner(
    session: Session, repo: Repo, choice: SelectionArgs, sources: Sources, refs: Sequence[str]
) -> Planner:
    settings = session.settings
    hint = "Select modules with NAME, --tag or --all; or give --from, --pick or --pr."
    if choice and (sources or sources.exclude or sources.base or sources.consolidate):
        raise PortkitError("a forecast is of modules or of sources, not both", hint)
    if choice:
        session.override_settings(upstream=sources.upstream)
        selection = choice.select()
        if any(names_no_ref(session.repo_if_any, name) for name in refs):
            open_for_modules(session.upstreams, refs, selection)
        return modules_planner(repo, selection, settings)
    if not sources:
        raise PortkitError("there is nothing to forecast", hint)
    return sources_planner(repo, sources, refs, settings, session.progress)


def _show_pin(repo: Repo, forecast: Forecast) -> None:
    with redirect_stdout(sys.stderr):
        show_forecast(forecast)
        if forecast.pin is None:
            echo("No commit since the changes were made is good for all of them.")
        else:
            subject = printable(repo.objects.commit(forecast.pin).subject, "")
            echo(f"The newest commit that is good for all: {short(forecast.pin)} {subject}")
    if forecast.pin:
        echo(forecast.pin)


def show_forecast(forecast: Forecast) -> None:
    rows = grid.rows(forecast)
    table: list[list[str]] = [
        ["", *(styled(grid.label(r.name), bold=True) for r in forecast.refs), ""]
    ]
    for row in rows:
        cells = (styled(c.word, _COLORS.get(c.word, "yellow")) if c else "n/a" for c in row.cells)
        table.append([row.label, *cells, styled(printable(row.subject, ""), dim=True)])
    if rows:
        echo_table(table)
        echo()
    for trouble in grid.troubles(forecast):
        _show_trouble(trouble)
    warn(*forecast.warnings)
    tally = ", ".join(f"{count} {word}" for word, count in forecast.tally.items())
    summary = f"{plural(len(rows), 'change')} on {plural(len(forecast.refs), 'ref')}"
    doubtful = {"warned", "unchecked"} & forecast.tally.keys()
    color = "red" if forecast.trouble else "yellow" if doubtful else "green"
    echo(styled(f"{summary}: {tally or 'nothing to forecast'}.", color, bold=True))
    for ref, size in forecast.jobs:
        echo(f"Moving to {grid.label(ref.name)}: {size.summary}.")


def _show_trouble(trouble: grid.Trouble) -> None:
    cell, refs = trouble
    state = _STATES[cell.word]
    names = ", ".join(grid.label(ref.name) for ref in refs)
    echo(styled(printable(grid.label(cell.change), ""), bold=True), f" {state} {names}")
    findings = (f"{item.path}:{item.line}: {item.message}" for item in cell.findings)
    details = [*cell.conflicted, *findings]
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [f"and {len(details) - _MOST_DETAILS} more"]
    if cell.first_bad:
        details.append(f"first bad commit: {short(cell.first_bad)} {cell.first_bad_subject}")
    details += [line for message in cell.remarks[-_MOST_DETAILS:] for line in message.splitlines()]
    if cell.blocked_by:
        details.append(f"resolve first: {', '.join(map(grid.label, cell.blocked_by))}")
    echo_table([[detail] for detail in details], indent="  ")
    echo()
