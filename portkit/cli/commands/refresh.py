from __future__ import annotations

import click

from portkit.cli.completion import own_names
from portkit.cli.selection_options import (
    backups_folder,
    give_tags_option,
    patches_folder,
    patches_option,
    refresh_command,
)
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.modules.folder import shown, updating
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict, RefreshOptions
from portkit.modules.refresh.write_back import refresh
from portkit.text import listed, plural
from portkit_runtime._format.manifest import check_name

_MOST_SHOWN = 10
_DRIFT = {
    "updated": "the branch has edits that the module lacks",
    "new": "no module holds this",
    "ahead": "the module has changed since the branch was built",
    "dropped": "the folder no longer has this module",
}


@click.command("refresh")
@with_session
@click.option("--branch", required=True, metavar="NAME", help="The branch to read.")
@patches_option
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the two have drifted apart.")
@click.option(
    "--into",
    metavar="NAME",
    shell_complete=own_names,
    help="Put commits that name no module in this one.",
)
@give_tags_option
@click.option("--onto", metavar="REF", help="Upstream, for a branch that apply did not build.")
@click.option("--flatten", is_flag=True, help="Turn rules that no longer fit into a patch.")
@click.option("--force", is_flag=True, help="Take the branch's version even if the folder differs.")
def command(
    session: Session,
    branch: str,
    patches: str | None,
    check: bool,
    into: str | None,
    tags: list[str],
    onto: str | None,
    flatten: bool,
    force: bool,
) -> int:
    """Write a branch's fixes, new commits and resolved conflicts back into its modules.

    A fixup! commit, or one with a Portkit-Module trailer, joins its module. Any other becomes a
    new module. The branch does not move.

    \b
      portkit refresh --branch kunlun_v2
    """
    folder = patches_folder(session, patches)
    if into is not None:
        check_name(into, "--into")
    with updating(folder, dry_run=check) as update:
        options = RefreshOptions(branch, onto, into, tags, flatten, force)
        comparison = BranchComparison(session.repo, update, options)
        verdicts = refresh(comparison, write=not check, progress=session.progress)
        if not check:
            update.commit(backups_folder(session))
    drifted = check and any(verdict.state != "unchanged" for verdict in verdicts)
    absent = _absent(comparison, verdicts)
    payload = {
        "status": "drifted" if drifted else "ok",
        "branch": branch,
        "base": comparison.base,
        "head": comparison.tip,
        "patches": folder,
        "modules": [
            {
                "name": verdict.module,
                "state": verdict.state,
                "commits": [commit.origin for commit in verdict.commits],
                "notes": verdict.notes,
            }
            for verdict in verdicts
        ],
        "absent": absent,
        "warnings": comparison.warnings,
    }
    advice = refresh_command(session, branch, folder, onto)
    session.emit(payload, lambda: _show(comparison, verdicts, absent, check, advice))
    return int(drifted)


def _absent(comparison: BranchComparison, verdicts: list[ModuleVerdict]) -> list[str]:
    """Return the folder's modules that have source changes but no commit on the branch."""
    present = {verdict.module for verdict in verdicts}
    return [n for n in comparison.own if n not in present and comparison.modules[n].has_source]


def _show(
    comparison: BranchComparison,
    verdicts: list[ModuleVerdict],
    absent: list[str],
    check: bool,
    advice: str,
) -> None:
    branch, folder = comparison.options.branch, str(comparison.update.folder)
    differing = [verdict for verdict in verdicts if verdict.state != "unchanged"]
    rows = []
    for verdict in differing:
        first, *more = [_DRIFT[verdict.state]] if check else verdict.notes or [""]
        state = "differs" if check and verdict.state == "updated" else verdict.state
        rows += [[styled(state, "cyan"), verdict.module, first]]
        rows += [["", "", note] for note in more]
    echo_table(rows, indent="  ")
    if absent:
        echo(f"Not on {branch}, so not compared: {listed(absent, _MOST_SHOWN)}.")
    warn(*comparison.warnings)
    if not differing:
        echo(styled(f"{shown(folder)} already matches {branch}.", "green", bold=True))
    elif check:
        echo(styled(f"{branch} and {shown(folder)} have drifted apart.", "red", bold=True))
        if any(verdict.state in ("updated", "new") for verdict in differing):
            echo(f"Keep the branch's edits with: {advice}")
    else:
        written = sum(verdict.state in ("updated", "new") for verdict in differing)
        text = f"Wrote {plural(written, 'module')} in {shown(folder)}; the others are untouched."
        echo(styled(text, "green", bold=True))
