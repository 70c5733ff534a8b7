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
from portkit.modules.refresh.compare_branch import BranchComparison, RefreshOptions
from portkit.modules.refresh.failed_checks import failed_checks_warning
from portkit.modules.refresh.left_out import left_out_warning
from portkit.modules.refresh.write_back import Refreshed, refresh
from portkit.text import listed, plural
from portkit_runtime._format.manifest import check_name

_MOST_SHOWN = 10
_DRIFT = {
    "updated": "the branch has edits that the module lacks",
    "new": "no module holds this",
    "ahead": "the module has changed since the branch was built",
    "dropped": "the folder no longer has this module",
    "moved": "the branch has it in another place",
    "joined": "another module's commit holds its change",
}
_WRITTEN = ("updated", "new", "moved", "joined")


@click.command("refresh")
@with_session
@click.option("--branch", metavar="NAME", help="The branch to read.")
@click.option(
    "--from-merge",
    is_flag=True,
    help="Instead, resolve the folder's conflicts in a stopped git merge or rebase.",
)
@patches_option
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the two have drifted apart.")
@click.option(
    "--strict",
    is_flag=True,
    help="As --check, and fail if a module (with --tag, if given) was skipped or is missing.",
)
@click.option(
    "--absorb",
    is_flag=True,
    help="Give each hunk of a plain commit or merge to the module that owns its lines.",
)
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
    branch: str | None,
    from_merge: bool,
    patches: str | None,
    check: bool,
    strict: bool,
    absorb: bool,
    into: str | None,
    tags: list[str],
    onto: str | None,
    flatten: bool,
    force: bool,
) -> int:
    """Write a branch's fixes, new commits and resolved conflicts back into its modules.

    A fixup! commit, or one with a Portkit-Module trailer, joins its module. Any other becomes a
    new module, unless --absorb finds owners for it. What `git rebase -i` did is followed. The
    branch does not move.

    \b
      portkit refresh --branch kunlun_v2
      portkit refresh --branch kunlun --absorb
      portkit refresh --from-merge
    """
    folder = patches_folder(session, patches)
    if from_merge:
        from portkit.cli.from_merge import refresh_from_merge

        if any((branch, check, strict, absorb, into, tags, flatten, force)):
            raise click.UsageError("--from-merge goes only with --patches and --onto.")
        return refresh_from_merge(session, folder, onto)
    if branch is None:
        raise click.UsageError("Missing option '--branch'.")
    if into is not None:
        check_name(into, "--into")
    check = check or strict
    session.repo.discard_new_objects()
    with updating(folder, dry_run=check) as update:
        upstream = session.settings.upstream
        options = RefreshOptions(branch, onto, into, tags, flatten, force, absorb, upstream)
        comparison = BranchComparison(session.repo, update, options)
        found = refresh(comparison, write=not check, progress=session.progress)
        missing = found.stack.missing() if strict else []
        if not check:
            update.commit(backups_folder(session))
    verdicts = found.verdicts
    if found.fault:
        comparison.warnings.append(f"the folder does not rebuild {branch}: {found.fault}")
    stops = None if check else left_out_warning(comparison, verdicts)
    comparison.warnings += filter(None, [failed_checks_warning(comparison), stops])
    differs = check and any(verdict.state != "unchanged" for verdict in verdicts)
    drifted = bool(differs or found.fault or missing)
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
        "absent": [module.name for module in comparison.absent(verdicts)],
        "missing": missing if strict else None,
        "warnings": comparison.warnings,
    }
    advice = refresh_command(session, branch, folder, onto)
    advice += " --absorb" if absorb or comparison.upstream_merge else ""
    session.emit(payload, lambda: _show(comparison, found, missing, check, advice))
    return int(drifted)


def _show(
    comparison: BranchComparison, found: Refreshed, missing: list[str], check: bool, advice: str
) -> None:
    branch, folder = comparison.options.branch, shown(str(comparison.update.folder))
    differing = [verdict for verdict in found.verdicts if verdict.state != "unchanged"]
    absent = [m.name for m in comparison.absent(found.verdicts) if m.name not in missing]
    rows = []
    for verdict in differing:
        first, *more = [_DRIFT[verdict.state]] if check else verdict.notes or [""]
        state = "differs" if check and verdict.state == "updated" else verdict.state
        rows += [[styled(state, "cyan"), verdict.module, first]]
        rows += [["", "", note] for note in more]
    rows += ([styled("missing", "cyan"), n, "the branch lacks its change"] for n in missing)
    echo_table(rows, indent="  ")
    if absent:
        echo(f"Not on {branch}, so not compared: {listed(absent, _MOST_SHOWN)}.")
    warn(*comparison.warnings)
    written = sum(verdict.state in _WRITTEN for verdict in differing)
    if not (differing or found.fault or missing):
        text = f"{folder} already matches {branch}."
        if absent:
            text = f"The other modules in {folder} already match {branch}."
        echo(styled(text, "green", bold=True))
    elif check:
        echo(styled(f"{branch} and {folder} have drifted apart.", "red", bold=True))
        if written:
            echo(f"Keep the branch's edits with: {advice}")
        if missing:
            echo("Apply the missing modules, or remove them with `portkit drop`.")
    else:
        text = f"Wrote {plural(written, 'module')} in {folder}; the others are untouched."
        echo(styled(text, "green", bold=True))
