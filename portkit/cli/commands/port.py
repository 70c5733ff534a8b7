from __future__ import annotations

import click

from portkit.cli.build_branch import run_port
from portkit.cli.options import onto_option, port_options, source_options
from portkit.cli.session import Session, with_session
from portkit.history.port_plan import Sources, plan_sources
from portkit.port.journal import Options


@click.command("port")
@with_session
@port_options
@source_options
@onto_option
def command(session: Session, sources: Sources, onto: str, options: Options) -> int:
    """Port commits onto a new clean branch, check them and report.

    Your checkout is not touched, and the branch appears only when the port is whole.

    \b
      portkit port --from kunlun --onto main --branch kunlun_v2 --report pr.md
    """
    return run_port(
        session,
        lambda: plan_sources(session.repo, sources, onto, session.settings, session.progress),
        options,
    )
