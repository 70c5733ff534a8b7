from __future__ import annotations

import click

from portkit.cli.build_branch import run_port
from portkit.cli.options import onto_option, port_options
from portkit.cli.selection_options import refresh_command, selection_options
from portkit.cli.session import Session, with_session
from portkit.git.refs import find_commit
from portkit.model import Result
from portkit.modules.folder import reading
from portkit.modules.plan import plan_modules
from portkit.modules.selection import SelectionArgs
from portkit.port.branch import branch_ref
from portkit.port.journal import Options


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
        if options.branch and tip and not on_itself:
            from portkit.modules.unsaved_commits import guard_unsaved

            remedy = refresh_command(session, options.branch, choice.folder)
            guard_unsaved(repo, choice.folder, options.branch, plan, remedy, discard=discard)
        return plan

    return run_port(session, make_plan, options)
