"""Build and check the modules on the newest good upstream commit, with no write access."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from portkit.checks.runner import validate_check_settings
from portkit.ci.proposal import JOB, PROPOSAL, Proposal, save_proposal
from portkit.ci.update import folder_in_checkout, update_commit
from portkit.errors import PortkitError
from portkit.forecast.forecaster import Forecaster, Planner
from portkit.forecast.model import Forecast
from portkit.git.commits import commit_as, committer_identity, pack_commits
from portkit.git.graph import is_ancestor
from portkit.git.refs import find_commit, resolve_commit
from portkit.git.repo import Repo
from portkit.git.scratch import throwaway_view
from portkit.git.worktree import has_uncommitted
from portkit.model import Progress, Result
from portkit.modules.pin import read_pin
from portkit.modules.review.compare import compare_folders
from portkit.modules.review.versions import on_disk, read_version
from portkit.port.journal import Operation, Options
from portkit.port.operation import advance
from portkit.report.folder_diff import render_folder_diff
from portkit.report.jinja import markdown_environment
from portkit.report.write import combined_markdown
from portkit.settings import Settings

_MOST_DIFF_LINES = 200
"""Of each module, in the pull request."""


@dataclass
class Prepared:
    """What `prepare` found and built. `proposal` is None if there is nothing to publish."""

    forecast: Forecast
    """Of upstream's tip. Its `pin` is None if no commit from the present pin on is good."""
    result: Result
    proposal: Proposal | None = None


def prepare(
    repo: Repo,
    planner_in: Callable[[Repo], Planner],
    settings: Settings,
    progress: Progress,
    *,
    folder: str,
    onto: str,
    branch: str,
    out: str,
) -> Prepared:
    """Leave in `out` what `publish` needs, unless the port fails. No ref or module changes."""
    with suppress(FileNotFoundError):
        os.remove(os.path.join(out, PROPOSAL))
    patches = folder_in_checkout(repo, folder)
    if has_uncommitted(repo, patches):
        raise PortkitError(
            f"{patches} has changes that are not committed",
            "Commit them: the pull request is made on top of HEAD.",
        )
    old_pin = read_pin(folder)
    current = old_pin and find_commit(repo, old_pin)
    trials, planner = throwaway_view(repo), planner_in(repo)
    forecaster = Forecaster(trials, planner_in(trials), settings, progress)
    forecast = forecaster.forecast([onto])
    pin = forecaster.pin(forecast.refs)
    if pin and current and pin != current and is_ancestor(repo, pin, current):
        pin = None
    forecast.pin = pin
    forecast.warnings += forecaster.unchecked_at(pin)
    result = _port(repo, planner, pin or current or resolve_commit(repo, onto), settings, progress)
    result.branch = branch
    result.onto_name = onto if result.onto == forecast.refs[0].onto else result.onto
    if pin is None or result.head is None or result.status != "ported":
        return Prepared(forecast, result)
    proposal = Proposal(pin, result.head, update_commit(repo, folder, result, progress))
    tips = [result.head, *filter(None, [proposal.update])]
    pack = pack_commits(repo, tips, [pin, resolve_commit(repo, "HEAD")])
    body = _body(result, forecast, old_pin, settings)
    if proposal.update:
        body += "\n" + _patch_changes(repo, folder, f"{proposal.update}:{patches}")
    save_proposal(out, proposal, pack, body)
    return Prepared(forecast, result, proposal)


def _port(repo: Repo, planner: Planner, pin: str, settings: Settings, progress: Progress) -> Result:
    # With the pin's date, the same modules on the same pin give the same commits every night.
    date = repo.objects.commit(pin).committer.rpartition(">")[2]
    commit_as(repo, JOB + date)
    validate_check_settings(settings)
    # The operation moves no branch here, but its result is real: `publish` pushes it.
    options = Options("apply", dry_run=True, at_once=settings.at_once)
    operation = Operation(options, settings, planner(pin), None)
    return advance(repo, operation, committer_identity(repo), progress)


def _patch_changes(repo: Repo, folder: str, updated: str) -> str:
    """What `portkit diff` says of the pull request, as Markdown."""
    with on_disk(repo, updated, folder) as copy:
        diff = compare_folders(repo, read_version(repo, folder), read_version(repo, copy))
    return render_folder_diff(diff, _MOST_DIFF_LINES)


def _body(result: Result, forecast: Forecast, old_pin: str | None, settings: Settings) -> str:
    needed = {record.module for record in result.commits if record.kind != "upstream"}
    taken = dict.fromkeys(r.module for r in result.commits if r.module not in needed)
    opening = markdown_environment().get_template("update.md.j2")
    return opening.render(
        result=result, old_pin=old_pin, forecast=forecast, taken=taken
    ) + combined_markdown([result], forecast if forecast.trouble else None, settings)
