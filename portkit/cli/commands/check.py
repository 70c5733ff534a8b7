from __future__ import annotations

import click

from portkit.checks.existing_commits import check_range
from portkit.cli.options import report_option
from portkit.cli.render import EXIT_CODES, check_doubts, show_checks
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, styled
from portkit.model import Result
from portkit.report.payload import result_payload
from portkit.report.write import check_reports, write_combined
from portkit.text import plural


@click.command("check")
@click.argument("span", metavar="[BASE..HEAD]", required=False)
@click.option("--merge", metavar="REV", help="Check this merge commit against its parents.")
@click.option("--only", metavar="NAME", multiple=True, help="Run only this check. Repeats.")
@report_option
@with_session
def command(
    session: Session,
    span: str | None,
    merge: str | None,
    only: tuple[str, ...],
    reports: tuple[str, ...],
) -> int:
    """Validate the commits in BASE..HEAD, as a port would. HEAD may be left out.

    Faults that BASE already has are not reported. With --merge, nor are those that
    either parent has. Exits 1 if a check fails.
    """
    if (span is None) == (merge is None):
        raise click.UsageError("Give either BASE..HEAD or --merge REV.")
    repo, settings = session.repo, session.settings
    check_reports(reports, settings)
    result = check_range(
        repo, span or merge or "", settings, session.progress, only, merge=span is None
    )
    for path in reports:
        write_combined(repo, [result], None, path, settings)
    session.emit(result_payload(result), lambda: _show(result, is_merge=span is None))
    return EXIT_CODES[result.status]


def _show(result: Result, is_merge: bool) -> None:
    show_checks(result.checks)
    count = "" if is_merge else f"{plural(len(result.commits), 'commit')} in "
    text = f"\nChecked {count}{result.origin}."
    if failed := [check.name for check in result.checks if check.blocks]:
        echo(styled(f"{text} Did not pass: {', '.join(failed)}.", "red", bold=True))
    elif doubts := check_doubts(result.checks, "Could not run in full"):
        echo(styled(f"{text} {doubts}", "yellow", bold=True))
    elif all(check.result == "skipped" for check in result.checks):
        echo(styled(f"\nNothing was checked in {result.origin}.", "yellow", bold=True))
    else:
        echo(styled(text, "green", bold=True))
