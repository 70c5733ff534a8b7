from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import click

from portkit.audit.adopt import adopt_copies
from portkit.audit.model import FAULTS, Adoption
from portkit.audit.run import Audit, audit_plugin, missed_message, summary
from portkit.cli.options import report_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, styled, warn
from portkit.report.payload import result_payload
from portkit.report.write import check_reports, write_combined
from portkit.text import plural

_MOST_DETAILS = 5
"""With more stale copies than this, the diffs would bury the list."""
_DIFF_COLORS = {"+": "green", "-": "red"}


@click.command("audit")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--onto",
    required=True,
    metavar="UPSTREAM",
    help="A git ref, a wheel, a folder, NAME==VERSION or `installed`.",
)
@click.option("--base", metavar="UPSTREAM", help="The upstream that the plugin was written for.")
@click.option("--adopt", metavar="DIR", help="Write the edited copies as patch modules in DIR.")
@report_option
@with_session
def command(
    session: Session,
    paths: Sequence[str],
    onto: str,
    base: str | None,
    adopt: str | None,
    reports: Sequence[str],
) -> int:
    """Check a plugin's hand-written monkeypatches against upstream, without running either.

    Exits 1 if a target is missing, a signature does not fit, or replaced code has changed
    since --base.
    """
    settings, opener = session.settings, session.upstreams
    check_reports(reports, settings)
    audit = audit_plugin(paths, onto, base, opener, settings, session.progress)
    payload = {**result_payload(audit.result), "sites": [asdict(site) for site in audit.sites]}
    adoptions = adopt_copies(opener.repo, audit, adopt) if adopt else None
    if adoptions is not None:
        payload["adopted"] = [asdict(it) for it in adoptions if it.module]
        payload["left"] = [asdict(it) for it in adoptions if not it.module]
    for path in reports:
        write_combined(None, [audit.result], None, path, settings)
    session.emit(payload, lambda: _show(audit, adoptions, adopt or ""))
    return int(audit.result.status != "ok")


def _show(audit: Audit, adoptions: list[Adoption] | None, folder: str) -> None:
    sites = [site for site in audit.sites if not site.waived]
    unknown = [site for site in sites if site.verdict == "unknown"]
    for site in unknown:
        echo(f"{site.path}:{site.line}: ", styled("unknown", "yellow"), f": {site.message}")
    missed = [site for site in audit.sites if site.missed_by]
    for site in missed:
        label = styled("warning", "yellow")
        echo(f"{site.path}:{site.line}: ", label, f": {missed_message(site)}")
    faults = [site for site in sites if site.verdict in FAULTS]
    detailed = sum(bool(site.detail) for site in faults)
    for site in faults:
        label = styled(site.verdict, "red", bold=True)
        echo(f"{site.path}:{site.line}: ", label, f": {site.message}")
        for line in site.detail.split("\n") if site.detail and detailed <= _MOST_DETAILS else ():
            echo("    ", styled(line, _DIFF_COLORS.get(line[:1])))
    if detailed > _MOST_DETAILS:
        echo("\nFor the diffs and merged functions, audit one file, or add --report audit.html.")
    warn(*audit.result.warnings)
    if unknown or missed or faults:
        echo()
    doubtful = any(check.result != "passed" for check in audit.result.checks) or not audit.sites
    color = "red" if faults else "yellow" if doubtful else "green"
    echo(styled(f"{summary(audit.sites)}.", color, bold=True))
    if adoptions is not None:
        _show_adoptions(adoptions, folder)


def _show_adoptions(adoptions: list[Adoption], folder: str) -> None:
    if adoptions:
        echo()
    for it in sorted(adoptions, key=lambda it: bool(it.module)):
        label = styled("adopted", "green") if it.module else styled("left", dim=True)
        said = "; ".join(filter(None, (it.module and f"now in {it.module}", it.reason)))
        echo(f"{it.path}:{it.line}: ", label, f": {it.target}: {said}")
    if modules := {it.module for it in adoptions if it.module}:
        echo(f"\nWrote {plural(len(modules), 'module')} to {folder}.")
        echo("Delete each adopted site from the plugin when you activate its module.")
    else:
        echo("\nNothing could be adopted, and nothing was written.")
