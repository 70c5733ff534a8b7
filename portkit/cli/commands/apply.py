from __future__ import annotations

import click

from portkit.cli.build_branch import run_port
from portkit.cli.options import onto_option, port_options
from portkit.cli.selection_options import refresh_command, selection_options
from portkit.cli.session import Session, with_session
from portkit.errors import PortkitError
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
@click.option(
    "--merge-into",
    metavar="BRANCH",
    help="Land the result on this published branch as a merge, in place of --branch.",
)
@click.option("--discard", is_flag=True, help="As --force, even if commits in no module are lost.")
def command(
    session: Session,
    choice: SelectionArgs,
    onto: str,
    options: Options,
    merge_into: str | None,
    discard: bool,
) -> int:
    """Build a branch from patch modules, check it and report.

    To add modules to a published branch, give it as both --onto and --branch. To move it to a new
    upstream without a force-push, give it as --merge-into.

    \b
      portkit apply --tag kunlun --onto main --branch kunlun_v2
      portkit apply --tag kunlun --onto v2 --merge-into kunlun
    """
    repo = session.repo
    if merge_into is not None and options.branch is not None:
        raise click.UsageError("Give --branch or --merge-into, not both.")
    options.branch = options.branch if merge_into is None else merge_into
    tip = find_commit(repo, branch_ref(options.branch)) if options.branch else None
    on_itself = tip is not None and onto.removeprefix("refs/heads/") == options.branch
    if merge_into is not None:
        _check_published(merge_into, tip, on_itself)
        options.merge_with = tip
    options.force = options.force or discard or on_itself or merge_into is not None

    def make_plan() -> Result:
        upstream = session.settings.upstream
        named = None if merge_into else options.branch
        with reading(choice.folder):
            selection = choice.select()
            plan = plan_modules(repo, selection, onto, upstream=upstream, branch=named)
        if options.branch and tip and not on_itself:
            from portkit.modules.unsaved_commits import guard_landing, guard_unsaved

            remedy = refresh_command(session, options.branch, choice.folder)
            about = repo, choice.folder, options.branch, plan, remedy
            if merge_into:
                options.restacked = guard_landing(*about, discard=discard)
            else:
                guard_unsaved(*about, discard=discard)
        return plan

    return run_port(session, make_plan, options)


def _check_published(branch: str, tip: str | None, on_itself: bool) -> None:
    if tip is None:
        raise PortkitError(
            f"--merge-into {branch!r} is not a local branch",
            "Make it from the remote's with `git branch`, or start a new one with --branch.",
        )
    if on_itself:
        raise PortkitError(
            f"{branch} cannot be both --onto and --merge-into",
            "Name upstream with --onto. To add modules on top of the branch, use --branch.",
        )
