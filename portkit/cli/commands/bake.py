from __future__ import annotations

from dataclasses import asdict

import click

from portkit.bake.baker import Baked, BakedModule, bake
from portkit.cli.render import EXIT_CODES
from portkit.cli.selection_options import selection_options
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.modules.folder import shown
from portkit.modules.selection import SelectionArgs
from portkit.text import listed, plural

_COLORS = {"baked": "green", "upstream": "cyan", "conflict": "red", "broken": "red"}
_TROUBLE = ("conflict", "broken")


@click.command("bake")
@with_session
@selection_options
@click.option(
    "--onto",
    required=True,
    metavar="UPSTREAM",
    help="A wheel, a folder, NAME==VERSION or `installed`.",
)
@click.option("--out", required=True, metavar="DIR", help="The folder to write the wheel in.")
@click.option(
    "--label", default="patched", show_default=True, metavar="WORD", help="Ends the version."
)
def command(session: Session, choice: SelectionArgs, onto: str, out: str, label: str) -> int:
    """Write a wheel of upstream with the modules in its source, as VERSION+WORD.

    \b
      portkit bake --tag npu --onto vllm==0.28.0 --out dist --label acme
    """
    baked = bake(
        session.upstreams, choice.select(), onto, out, label, session.settings, session.progress
    )
    session.emit(asdict(baked), lambda: _show(baked, onto))
    return EXIT_CODES[baked.status]


def _show(baked: Baked, onto: str) -> None:
    rows = [
        [it.name, styled(it.state, _COLORS.get(it.state, "yellow")), _remark(it)]
        for it in baked.modules
        if baked.wheel or it.state in _TROUBLE
    ]
    echo_table(rows, indent="  ")
    for module in baked.modules:
        if module.state in _TROUBLE and module.reason:
            echo_table([[line] for line in module.reason.splitlines()], indent="    ")
    warn(*baked.warnings)
    if baked.wheel:
        echo(styled(f"Wrote {shown(baked.wheel)}", "green", bold=True))
    else:
        echo(styled(f"No wheel was written. Bring the modules up to date for {onto}.", "red"))


def _remark(module: BakedModule) -> str:
    if module.state in _TROUBLE:
        return listed(module.files, 3)
    parts = [
        plural(len(module.files), "file") if module.files else None,
        module.reason,
        f"left out: {listed(module.left_out, 3)}" if module.left_out else None,
    ]
    return "; ".join(filter(None, parts))
