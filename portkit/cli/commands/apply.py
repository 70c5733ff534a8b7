from __future__ import annotations

import click

from portkit.cli.build_branch import run_port
from portkit.cli.options import onto_option, port_options
from portkit.cli.selection_options import SelectionArgs, refresh_command, selection_options
from portkit.cli.session import Session, with_session
from portkit.errors import PortkitError
from portkit.git.refs import find_commit
from portkit.model import Result
from portkit.modules.folder import reading
from portkit.modules.plan import plan_modules
from portkit.port.branch import branch_ref
from portkit.port.journal import Options
from portkit.text import plural, short

_MOST_SHOWN = 10


@click.command("apply")
@with_session
@port_options
@selection_options
@onto_option
@click.option("--discard", is_flag=True, help="As --force, even if commits in no module are lost.")
def command(
    session: Session, choice: SelectionArgs, onto: str, options: Options, discard: bool
) -> int:
    """Build a branch from patch modules, check it and report.

    To add modules to a published branch, give it as both --onto and --branch.

    \b
      portkit apply --tag kunlun --onto main --branch kunlun_v2
    """
    repo = session.repo
    tip = find_commit(repo, branch_ref(options.branch)) if options.branch else None
    on_itself = tip is not None and onto.removeprefix("refs/heads/") == options.branch
    options.force = options.force or discard or on_itself

    def make_plan() -> Result:
        upstream = session.settings.upstream
        with reading(choice.folder):
            selection = choice.select()
            plan = plan_modules(repo, selection, onto, upstream=upstream, branch=options.branch)
        if tip and not on_itself:
            _guard(session, choice.folder, options.branch or "", plan, discard=discard)
        return plan

    return run_port(session, make_plan, options)


def _guard(session: Session, folder: str, branch: str, plan: Result, *, discard: bool) -> None:
    from portkit.modules.unsaved_commits import unsaved_commits

    lost, resolved = unsaved_commits(session.repo, folder, branch_ref(branch), plan.onto)
    if resolved:
        plan.warnings.append(
            f"{branch} had conflicts resolved or clean-ups made in {', '.join(resolved)}, which "
            "were never refreshed into the folder; `portkit undo` brings that branch back"
        )
    if not lost:
        return
    lines = [f"{branch} has {plural(len(lost), 'commit')} that no module holds:"]
    lines += [f"  {short(commit.oid)} {commit.subject}" for commit in lost[:_MOST_SHOWN]]
    lines += [f"  and {len(lost) - _MOST_SHOWN} more"] * (len(lost) > _MOST_SHOWN)
    if not discard:
        raise PortkitError(
            "\n".join(lines),
            f"Keep them with `{refresh_command(session, branch, folder)}`, or give them up with "
            "--discard.",
        )
    plan.warnings.append(
        "\n".join([*lines, "They are discarded; `portkit undo` brings them back."])
    )
