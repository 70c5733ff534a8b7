"""Groups of options that several commands take. Each group arrives as one argument."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from portkit.cli.session import Session
from portkit.history.port_plan import Pick, Sources
from portkit.port.journal import Options

Command = Callable[..., Any]


def with_options(options: Sequence[Callable[[Command], Command]], function: Command) -> Command:
    for option in reversed(options):
        function = option(function)
    return function


onto_option = click.option("--onto", required=True, metavar="REF", help="The upstream revision.")
report_option = click.option(
    "--report",
    "reports",
    multiple=True,
    metavar="FILE",
    help="Write a report: Markdown, or by extension .html or JUnit .xml. Repeats.",
)

_SOURCES = [
    click.option("--from", "fork", metavar="FORK", help="Take the vendor commits of this branch."),
    click.option("--pick", multiple=True, metavar="REV", help="Take a commit, or A..B. Repeats."),
    click.option(
        "--pr",
        multiple=True,
        metavar="N",
        type=click.IntRange(1),
        help="Take a pull or merge request as one commit. Repeats.",
    ),
    click.option("--exclude", multiple=True, metavar="REV", help="Leave a commit out. Repeats."),
    click.option("--base", metavar="REV", help="Use this base, not the detected one."),
    click.option(
        "--upstream",
        multiple=True,
        metavar="REF",
        help="Upstream's branches and tags, or a glob of them. Repeats.",
    ),
    click.option("--remote", metavar="NAME", help="Fetch pull requests from this remote."),
    click.option("--offline", is_flag=True, help="Read pull requests from local refs."),
    click.option("--consolidate", is_flag=True, help="Rebuild the fork from its net diff."),
]


def source_options(function: Command) -> Command:
    """Add the options that name commits, and pass them as `sources`."""

    @functools.wraps(function)
    def command(*args: Any, pick: Sequence[str], pr: Sequence[int], **options: Any) -> Any:
        names = ("fork", "exclude", "base", "upstream", "remote", "offline", "consolidate")
        sources = Sources(picks=_in_given_order(pick, pr), **{n: options.pop(n) for n in names})
        return function(*args, sources=sources, **options)

    return with_options(_SOURCES, command)


def _in_given_order(picks: Sequence[str], pulls: Sequence[int]) -> list[Pick]:
    """Interleave --pick and --pr as they were typed, which only click's parser knows."""
    ctx = click.get_current_context()
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(ctx.meta["arguments"]))
    pick, pull = iter(picks), iter(pulls)
    ordered: list[Pick] = []
    for parameter in given:
        if parameter.name == "pick":
            ordered.append(("pick", next(pick)))
        elif parameter.name == "pr":
            ordered.append(("pr", next(pull)))
    return ordered


_RESOLVE = [
    click.option("--resolve", is_flag=True, help="Try all the resolvers on conflicts."),
    click.option("--resolve-safe", is_flag=True, help="Try only those that are rarely wrong."),
]


def resolve_options(function: Command) -> Command:
    """Add --resolve and --resolve-safe, and pass them as `resolve`, a `ResolveMode`."""

    @functools.wraps(function)
    def command(*args: Any, resolve: bool, resolve_safe: bool, **others: Any) -> Any:
        if resolve and resolve_safe:
            raise click.UsageError("Give --resolve or --resolve-safe, not both.")
        return function(*args, resolve="safe" if resolve_safe else resolve, **others)

    return with_options(_RESOLVE, command)


_PORT: list[Callable[[Command], Command]] = [
    click.option("--branch", metavar="NAME", help="The branch to create."),
    click.option("--force", is_flag=True, help="Replace the branch if it exists."),
    click.option("--dry-run", is_flag=True, help="Leave no branch, worktree or state."),
    click.option("--no-check", is_flag=True, help="Skip validation."),
    click.option("--fix-whitespace", is_flag=True, help="Strip the ends of added lines."),
    click.option(
        "--at-once/--no-at-once", default=None, help="Stop once, with every conflict, or at each."
    ),
    resolve_options,
    click.option(
        "--resolve-with", metavar="COMMAND", help="Hand the conflicts that are left to COMMAND."
    ),
    click.option(
        "--skip-resolver", multiple=True, metavar="NAME", help="Switch one resolver off. Repeats."
    ),
    click.option("--signoff", is_flag=True, help="Add your Signed-off-by line."),
    report_option,
]


def port_options(function: Command) -> Command:
    """Add the options of a port, and pass them as `options`. It goes below `with_session`."""

    @functools.wraps(function)
    def command(
        session: Session,
        no_check: bool,
        at_once: bool | None,
        skip_resolver: Sequence[str],
        resolve_with: str | None,
        reports: Sequence[str],
        **others: Any,
    ) -> Any:
        names = ("branch", "force", "dry_run", "fix_whitespace", "resolve", "signoff")
        options = Options(
            command=click.get_current_context().info_name or "port",
            check=not no_check,
            at_once=session.settings.at_once if at_once is None else at_once,
            reports=[os.path.abspath(path) for path in reports],
            **{name: others.pop(name) for name in names},
        )
        session.override_settings(skip=skip_resolver)
        if resolve_with is not None:
            session.settings.resolver_command = resolve_with
        if session.settings.skip_resolvers:
            from portkit.conflicts.auto_resolve import validate_resolvers

            validate_resolvers(session.settings.skip_resolvers)
        return function(session, options=options, **others)

    return with_options(_PORT, command)
