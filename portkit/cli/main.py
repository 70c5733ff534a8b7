"""The `portkit` command: finds a subcommand, and turns every failure into a message and a code."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from portkit.cli.terminal import print_error
from portkit.errors import PortkitError

_ABOUT = """\
Keep a vendor's changes as patches, and carry them to any upstream revision.
Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 conflict."""
# Summaries stand here so that `portkit --help` imports no command.
SECTIONS = {
    "Start here": {
        "demo": "Run the whole job on a sample.",
        "scan": "Say what each of a fork's commits is.",
        "port": "Port commits onto a new clean branch, check them and report.",
        "check": "Check a merge, or a range of commits.",
        "audit": "Check a plugin's hand-written monkeypatches against upstream.",
    },
    "At a conflict": {
        "status": "Show the operation in progress, or the last one.",
        "conflicts": "Show what each side did at every open hunk.",
        "take": "Resolve hunks or files by choosing a side.",
        "continue": "Go on after resolving a conflict.",
        "skip": "Leave the conflicting change out and go on.",
        "abort": "Give up the operation in progress.",
        "kept": "List or move out the folders saved from conflict worktrees.",
        "resolutions": "List, share or forget remembered resolutions.",
    },
    "Follow upstream": {
        "init": "Set a fork up for portkit.",
        "extract": "Turn commits into patch modules.",
        "forecast": "Say what breaks on other upstream refs.",
        "apply": "Build a branch from patch modules.",
        "undo": "Put back the branch that the last operation moved.",
        "refresh": "Write a branch's edits back into its modules.",
        "bisect": "Name the first module with which a command fails.",
        "ci": "Run the steps of the nightly job.",
        "report": "Merge saved JSON results into one report.",
    },
    "Manage modules": {
        "list": "List the modules.",
        "show": "Describe a module.",
        "diff": "Say what changed in the modules between two releases.",
        "blame": "Say which modules change a file, a line or a name.",
        "new": "Start a module, or adopt a quilt series.",
        "edit": "Rename, move, join or split modules.",
        "drop": "Remove a module.",
        "export": "Write modules as files for git am and quilt.",
    },
    "At run time": {
        "run": "Run a command with modules active.",
        "verify": "Check that every target is patched in this environment.",
        "bake": "Write a wheel of upstream with modules in its source.",
        "test": "Run a module's tests unpatched, as commits and at run time.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}
_FILES = {"continue": "continue_", "list": "list_"}

BAD_INPUT = 2
INTERRUPTED = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"portkit.cli.commands.{_FILES.get(cmd_name, cmd_name)}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from portkit_runtime._format.errors import closest

            near = closest(args[0], COMMANDS)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near}?" if near else ""))
        ctx.meta["arguments"] = args[1:]
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Fit the help on one screen: without --help-all, only one section has summaries."""
        self.format_usage(ctx, formatter)
        formatter.write(f"\n{_ABOUT}\n")
        sections = list(SECTIONS.items())
        in_full = len(sections) if ctx.meta.get("help_all") else 1
        for title, section in sections[:in_full]:
            with formatter.section(title):
                formatter.write_dl(list(section.items()))
        if rest := [(title, " ".join(section)) for title, section in sections[in_full:]]:
            with formatter.section("More commands (`portkit --help-all` says what each does)"):
                formatter.write_dl(rest)
        click.Command.format_options(self, ctx, formatter)


def _show_all_help(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        ctx.meta["help_all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


@click.group(cls=_LazyGroup, help=_ABOUT, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "directory",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    help="Run as if started in DIR.",
)
@click.option("--config", metavar="FILE", help="Read settings from FILE.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    hidden=True,
    expose_value=False,
    callback=_show_all_help,
)
@click.version_option(package_name="portkit", message="portkit %(version)s")
@click.pass_context
def portkit(ctx: click.Context, directory: str | None, config: str | None, as_json: bool) -> None:
    if directory:
        os.chdir(directory)
    ctx.meta.update(config=config, as_json=as_json)


def run(args: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    own = args[: args.index("--")] if "--" in args else args
    as_json = "--json" in own
    try:
        code = portkit.main(list(args), "portkit", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt):
        print_error("interrupted", "`portkit status` shows where things stand.", as_json)
        return INTERRUPTED
    except Exception as error:
        if not args and isinstance(error, click.UsageError):
            error.show()
        else:
            print_error(*_describe(error), as_json)
        return BAD_INPUT
    return code if isinstance(code, int) else 0


def _describe(error: Exception) -> tuple[str, str]:
    from portkit_runtime._format.errors import PatchError

    if isinstance(error, PortkitError | PatchError):
        return error.message, error.hint
    if isinstance(error, click.ClickException):
        ctx = getattr(error, "ctx", None)
        return error.format_message(), f"See `{ctx.command_path if ctx else 'portkit'} --help`."
    if isinstance(error, OSError):
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return f"{place}{error.strerror or error}", "Fix that, then run the command again."
    if os.environ.get("PORTKIT_DEBUG"):
        raise error
    return (
        f"internal error: {type(error).__name__}: {error}",
        "This is a bug in portkit. Run again with PORTKIT_DEBUG=1 and report the traceback.",
    )


def main() -> NoReturn:
    # Syntax trees and git objects are many and hold few cycles, so looking for those is waste.
    gc.set_threshold(200_000, 20, 20)
    # A cancelled CI job cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    code = run(sys.argv[1:])
    gc.freeze()  # Or Python would spend seconds taking the syntax trees apart as it exits.
    sys.exit(code)
