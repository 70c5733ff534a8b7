from __future__ import annotations

import os
import tempfile

import click

from portkit.cli.session import Session, with_session
from portkit.cli.terminal import Styled, echo, styled
from portkit.demo.tour import build_without_tour, run_tour
from portkit.errors import PortkitError


@click.command("demo")
@with_session
@click.option("--dir", "directory", metavar="DIR", help="Build the sample here, and keep it.")
@click.option("--no-tour", is_flag=True, help="Only build the sample, in --dir.")
def command(session: Session, directory: str | None, no_tour: bool) -> None:
    """Build a small upstream and a tangled fork, and run the whole job on them.

    It ports the fork, shows the report, keeps the changes as modules, resolves a conflict, and
    delivers the modules both as commits and at run time.
    """
    if no_tour and not directory:
        raise PortkitError("--no-tour needs a folder to build the sample in", "Add --dir DIR.")
    if directory and os.path.exists(directory) and os.listdir(directory):
        raise PortkitError(f"{directory} is not empty", "Give --dir a new or empty folder.")
    scratch = session.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="portkit-demo-"))
    folder = os.path.abspath(directory or os.path.join(scratch, "engine"))
    os.makedirs(folder, exist_ok=True)
    cache = os.path.join(scratch, "cache")
    if no_tour:
        build_without_tour(folder, cache)
        session.emit(
            {"status": "ok", "directory": folder, "steps": []},
            lambda: echo(f"Built the sample repository in {folder}."),
        )
        return
    steps = []
    title = None
    for step in run_tour(folder, cache):
        steps.append({"command": step.command, "output": click.unstyle(step.output)})
        if session.as_json:
            continue
        if step.title != title:
            echo("\n" if title else "", styled(f"# {step.title}", "blue", bold=True))
            title = step.title
        echo(styled(f"$ {step.command}", bold=True))
        if step.output:
            echo(Styled(step.output))
    ending = f"It is in {folder}." if directory else "`portkit demo --dir DIR` keeps it."
    payload = {"status": "ok", "directory": folder if directory else None, "steps": steps}
    session.emit(payload, lambda: echo(f"\nThat was a sample. {ending}"))
