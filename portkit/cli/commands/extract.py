from __future__ import annotations

from collections import Counter

import click

from portkit.cli.options import onto_option, source_options
from portkit.cli.render import EXIT_CODES, show_left_behind
from portkit.cli.selection_options import (
    backups_folder,
    give_tags_option,
    patches_folder,
    patches_option,
)
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.history.port_plan import Sources, plan_sources, pull_request_notes, upstream_of
from portkit.model import Conflict, Result
from portkit.modules.extract import ExtractOptions, extract
from portkit.modules.folder import shown, updating
from portkit.modules.overlooked import overlooked_files
from portkit.report.payload import result_payload
from portkit.text import plural, short
from portkit_runtime._format.manifest import check_name

_MOST_LEFT_OUT = 20


@click.command("extract")
@with_session
@source_options
@onto_option
@patches_option
@click.option("--name", metavar="NAME", help="Put everything in one module of this name.")
@give_tags_option
@click.option("--group", metavar="FILE", help="Consolidate the fork into the groups in FILE.")
@click.option("--suggest-groups", metavar="FILE", help="Only write a draft of FILE, for --group.")
@click.option("--files", is_flag=True, help="Store wholly new files as files, not as diffs.")
@click.option("--force", is_flag=True, help="Replace a module that differs, or the draft.")
@click.option("--dry-run", is_flag=True, help="Write nothing.")
def command(
    session: Session,
    sources: Sources,
    onto: str,
    patches: str | None,
    name: str | None,
    tags: list[str],
    group: str | None,
    suggest_groups: str | None,
    files: bool,
    force: bool,
    dry_run: bool,
) -> int:
    """Turn a fork, picks or pull requests into patch modules.

    Nothing is written until the modules are shown to rebuild the same commits.

    \b
      portkit extract --from kunlun --onto main --tag kunlun
    """
    if suggest_groups is not None:
        if sources.fork is None or sources.picks or name is not None or group is not None:
            raise click.UsageError(
                "--suggest-groups needs --from FORK, and takes no --pick, --pr, --name or --group."
            )
        from portkit.cli.suggest_groups import write_suggestion

        write_suggestion(session, sources, onto, suggest_groups, tags, force=force, dry_run=dry_run)
        return 0
    folder = patches_folder(session, patches, must_exist=False)
    options = ExtractOptions(sources.fork is not None, name, tags, force=force, as_files=files)
    if name is not None:
        check_name(name, "--name")
    if group is not None:
        if name is not None:
            raise click.UsageError("--name and --group cannot both name the modules.")
        from portkit.history.group_file import load_groups

        options.groups = {each.name: each for each in load_groups(group)}
    repo, groups = session.repo, list(options.groups.values())
    plan = plan_sources(repo, sources, onto, session.settings, session.progress, groups=groups)
    plan.dry_run = dry_run
    options.upstream = list(upstream_of(repo, sources, session.settings).tips.values())
    with updating(folder, dry_run=dry_run) as update:
        states = extract(repo, plan, update, options, session.progress)
        if not dry_run:
            update.commit(backups_folder(session))
        plan.warnings += overlooked_files(folder)
    modules = [{"name": module, "state": state} for module, state in states.items()]
    payload = {**result_payload(plan), "patches": folder, "modules": modules}
    session.emit(payload, lambda: _show(plan, states, folder))
    return EXIT_CODES[plan.status]


def _show(plan: Result, states: dict[str, str], folder: str) -> None:
    warn(*plan.warnings)
    if plan.conflict:
        _show_conflict(plan, plan.conflict)
        return
    # A consolidated fork leaves out hundreds of commits, which would scroll the modules away.
    left_out = Counter(record.kind for record in plan.commits if record.module not in states)
    brief = left_out.total() > _MOST_LEFT_OUT
    rows = [
        [
            styled(short(record.source), "yellow"),
            styled(states.get(record.module or "", record.kind), "cyan"),
            record.module if record.module in states else f"{record.subject}  ({record.reason})",
        ]
        for record in plan.commits
        if record.module in states or not brief
    ]
    echo_table(rows, indent="  ")
    echo_table([[note] for note in pull_request_notes(plan)])
    if brief:
        counts = ", ".join(f"{count} {kind}" for kind, count in left_out.items())
        echo(f"Left out: {counts}. --json lists each with its reason.")
    show_left_behind(plan)
    written = sum(state != "unchanged" for state in states.values())
    verb = "Would write" if plan.dry_run else "Wrote"
    text = f"{verb} {plural(written, 'module')} in {shown(folder)}"
    text += f"; {len(states) - written} unchanged" if written < len(states) else ""
    text += f". Applied to {short(plan.base)}, they rebuild these commits." if states else "."
    echo(styled(text, "green", bold=True))


def _show_conflict(plan: Result, conflict: Conflict) -> None:
    record = plan.commits[conflict.index]
    echo(styled("Conflict", "red", bold=True), f": {short(record.source)} {record.subject}")
    echo(f"applies neither to {plan.onto_name} nor to its own base, so nothing was written.")
    echo_table([[file.path] for file in conflict.merge.files], indent="  ")
    for advice in plan.advice:
        echo(advice)
    echo("Add --consolidate for a fork that has merged upstream, extract the changes one at a")
    echo("time, or resolve them with `portkit port` and extract from that branch.")
