from __future__ import annotations

from collections import Counter

import click

from portkit.cli.options import onto_option, source_options
from portkit.cli.render import show_base, show_left_behind, with_remarks
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.history.dry_replay import CONFLICTS_IN, dry_replay, replay_advice
from portkit.history.port_plan import Sources, plan_sources
from portkit.model import Record, Result
from portkit.report.payload import result_payload
from portkit.text import listed, plural, short

_MOST_FILES = 3


@click.command("scan")
@with_session
@source_options
@onto_option
def command(session: Session, sources: Sources, onto: str) -> None:
    """Say what each of a fork's commits is, and what a port would take.

    \b
      portkit scan --from kunlun --onto main
    """
    repo = session.repo
    plan = plan_sources(repo, sources, onto, session.settings, session.progress)
    plan.advice += replay_advice(repo, plan, session.progress)
    dry_replay(repo, plan, session.progress)
    session.emit(result_payload(plan), lambda: _show(plan))


def _show(plan: Result) -> None:
    if plan.commits:
        echo_table([_row(record) for record in plan.commits], indent="  ")
        echo()
    if plan.base:
        show_base(plan)
    show_left_behind(plan)
    warn(*plan.warnings)
    kinds = Counter(record.kind for record in plan.commits)
    summary = f"{plural(kinds.pop('vendor', 0), 'commit')} to port onto {plan.onto_name}"
    others = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common())
    echo(styled(f"{summary}; left out: {others}." if others else f"{summary}.", bold=True))
    for advice in plan.advice:
        echo(advice)


def _shortened(note: str) -> str:
    return listed(note.split(", "), _MOST_FILES) if note.startswith(CONFLICTS_IN) else note


def _row(record: Record) -> list[str]:
    remarks = [*filter(None, [record.reason]), *map(_shortened, record.notes)]
    if len(record.sources) > 1:
        remarks.append(f"from {len(record.sources)} commits")
    return [
        styled(short(record.source), "yellow"),
        styled(record.kind, "green" if record.kind == "vendor" else "cyan"),
        with_remarks(record.subject, remarks),
    ]
