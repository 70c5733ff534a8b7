"""A command of the user's that follows `--`."""

from __future__ import annotations

import click

from portkit.errors import PortkitError


class TakesACommand(click.Command):
    """Sets aside what follows `--`, which click would take for more module names."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


def trailing_command(example: str) -> list[str]:
    """The words after `--`. Without any, the error shows `example`."""
    words: list[str] = click.get_current_context().meta["command"]
    if not words:
        raise PortkitError("no command to run", f"Put it after `--`: {example}")
    return words
