from __future__ import annotations

import click

from portkit.cli.context import Session, with_session
from portkit.cli.outside import step_outside
from portkit.cli.porting import answer
from portkit.port.resume import skip


@click.command("skip")
@with_session
def command(session: Session) -> int:
    """Leave the conflicting change out and go on. The report lists it as excluded."""
    operation = skip(step_outside(session), session.progress)
    return answer(session, operation.result, operation.options, operation.settings)
