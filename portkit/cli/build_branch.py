"""What the commands that build a branch share: start the operation, then report and answer."""

from __future__ import annotations

from collections.abc import Callable

from portkit.cli.render import EXIT_CODES, show_result
from portkit.cli.session import Session
from portkit.errors import PortkitError
from portkit.model import Result
from portkit.port.journal import Options
from portkit.port.operation import start
from portkit.report.payload import result_payload
from portkit.settings import Settings


def run_port(session: Session, make_plan: Callable[[], Result], options: Options) -> int:
    settings = session.settings
    if options.reports:
        from portkit.report.write import check_reports

        check_reports(options.reports, settings)
    result = start(session.repo, make_plan, options, settings, session.progress)
    return report_result(session, result, options, settings)


def report_result(session: Session, result: Result, options: Options, settings: Settings) -> int:
    """Write the reports, print the result and give its exit code."""
    for path in options.reports:
        from portkit.report.write import write_combined

        # The branch may have moved by now, so a failure here must not read as "nothing changed".
        try:
            write_combined(session.repo, [result], None, path, settings)
        except (OSError, PortkitError) as error:
            result.warnings.append(
                f"the report was not written: {error}; `portkit status --report FILE` tries again"
            )
    drop = []
    if result.modules:
        from portkit.modules.describe import drop_advice

        drop = drop_advice(result, settings.path(settings.patches))
    session.emit(result_payload(result) | {"drop": drop}, lambda: show_result(result, drop))
    return EXIT_CODES[result.status]
