from __future__ import annotations

import json
import os
from dataclasses import asdict
from functools import partial

import click

from portkit.ci.github import GitHub
from portkit.ci.gitlab import GitLab
from portkit.ci.prepare import prepare
from portkit.ci.proposal import BODY, load_proposal, read_part
from portkit.ci.publish import Push, publish
from portkit.ci.pull_request import CodeHost, PullRequest, open_or_update
from portkit.ci.update import folder_in_checkout, update_title
from portkit.cli.commands.forecast import show_forecast
from portkit.cli.options import onto_option
from portkit.cli.render import show_result
from portkit.cli.selection_options import patches_folder, patches_option, selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, styled
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.forecast.planners import modules_planner
from portkit.git.refs import current_branch, list_refs
from portkit.git.remote import fetch_upstream
from portkit.history.upstream_refs import DEFAULT_REMOTE
from portkit.modules.selection import SelectionArgs
from portkit.report.payload import result_payload
from portkit.report.saved_results import forecast_payload
from portkit.report.write import check_reports, write_combined
from portkit.text import plural, short

_branch_option = click.option(
    "--branch",
    default="portkit/ported",
    show_default=True,
    metavar="NAME",
    help="The generated branch.",
)


@click.group("ci")
def command() -> None:
    """Run the steps of the nightly job: fetch, prepare, then publish."""


@command.command("fetch")
@with_session
@click.option("--url", default="upstream", metavar="URL", help="By default the upstream remote.")
def fetch_step(session: Session, url: str) -> None:
    """Fetch upstream's branches and tags, as upstream/NAME."""
    session.progress("Fetching", 0, 0)
    fetch_upstream(session.repo, url, session.progress)
    refs = list_refs(session.repo, DEFAULT_REMOTE, "refs/tags/upstream/")
    session.emit(
        {"status": "ok", "refs": refs}, lambda: echo(f"Fetched {plural(len(refs), 'ref')}.")
    )


@command.command("prepare")
@with_session
@selection_options
@onto_option
@_branch_option
@click.option("--out", required=True, metavar="DIR", help="The folder to hand to publish.")
def prepare_step(session: Session, choice: SelectionArgs, onto: str, branch: str, out: str) -> int:
    """Build and check the modules on the newest good commit of --onto.

    This runs your checks, and so the ported code: give it no write token. It exits 1, leaving
    nothing to publish, if the port fails.
    """
    repo, settings = session.repo, session.settings
    page = os.path.join(out, "port.html")
    check_reports([page, os.path.join(out, BODY)], settings)
    prepared = prepare(
        repo,
        partial(modules_planner, selection=choice.select(), settings=settings),
        settings,
        session.progress,
        folder=choice.folder,
        onto=onto,
        branch=branch,
        out=out,
    )
    result, forecast, proposal = prepared.result, prepared.forecast, prepared.proposal
    payload = {"format": 1, **result_payload(result)}
    write_atomically(os.path.join(out, "port.json"), json.dumps(payload).encode())
    write_combined(repo, [result], forecast, page, settings)

    def show() -> None:
        show_forecast(forecast)
        echo()
        if forecast.pin is None:
            echo("No commit from the pin on is good for every module; nothing to publish.")
            return
        show_result(result)
        echo(
            f"The pin is {forecast.pin}. ",
            "Ready to publish." if proposal else "Nothing to publish.",
        )

    session.emit({**payload, "ready": bool(proposal), "forecast": forecast_payload(forecast)}, show)
    return 0 if proposal else 1


@command.command("publish")
@with_session
@click.argument("folder", metavar="DIR")
@patches_option
@_branch_option
@click.option(
    "--update-branch",
    default="portkit/update",
    show_default=True,
    metavar="NAME",
    help="The branch of the pull request.",
)
@click.option("--remote", default="origin", show_default=True, metavar="NAME", help="Push there.")
@click.option("--pull-request", is_flag=True, help="Open or update it on GitHub, with gh.")
@click.option("--merge-request", is_flag=True, help="Open or update it on GitLab, from a job.")
def publish_step(
    session: Session,
    folder: str,
    patches: str | None,
    branch: str,
    update_branch: str,
    remote: str,
    pull_request: bool,
    merge_request: bool,
) -> int:
    """Push what prepare left in DIR. Runs none of the ported code.

    It exits 1 if it left a branch alone to keep a person's commits.
    """
    repo = session.repo
    proposal, body = load_proposal(folder), read_part(folder, BODY).decode(errors="replace")
    if pull_request and merge_request:
        raise click.UsageError("Give --pull-request or --merge-request, not both.")
    host: CodeHost | None = None
    if pull_request or merge_request:
        if (base := current_branch(repo)) is None:
            raise PortkitError("HEAD is detached", "Check out the branch that the request is for.")
        url = repo.config.get(f"remote.{remote}.url", remote)
        host = GitHub(url, update_branch, base) if pull_request else GitLab(update_branch, base)
    generated, update = publish(
        repo,
        folder,
        proposal,
        remote=remote,
        branch=branch,
        update_branch=update_branch,
        patches=folder_in_checkout(repo, patches_folder(session, patches, must_exist=False)),
        progress=session.progress,
    )
    pushes = [generated, update] if update else [generated]
    request = None
    if host and update and update.result != "refused":
        request = open_or_update(host, update.head, update_title(proposal.pin), body)
    refused = any(push.result == "refused" for push in pushes)
    payload = {
        "status": "refused" if refused else "ok",
        "pin": proposal.pin,
        "branches": [asdict(push) for push in pushes],
        "pull_request": asdict(request) if request else None,
    }
    kind = "Merge request" if merge_request else "Pull request"
    session.emit(payload, lambda: _show_pushes(pushes, request, kind))
    return int(refused)


def _show_pushes(pushes: list[Push], request: PullRequest | None, kind: str) -> None:
    for push in pushes:
        color = {"pushed": "green", "refused": "red"}.get(push.result)
        echo(push.branch, ": ", styled(push.result, color), f", at {short(push.head)}")
        if push.kept:
            echo(f"  It has commits that the job did not make: {' '.join(map(short, push.kept))}")
            echo("  Bring them into the modules, by `portkit refresh` or by merging the pull")
            echo("  request, or delete the branch to give them up.")
    if request:
        echo(f"{kind} {request.result}: {request.url}")
