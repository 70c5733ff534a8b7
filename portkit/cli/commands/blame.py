from __future__ import annotations

import os
import re

import click

from portkit.cli.completion import tag_names
from portkit.cli.selection_options import patches_folder, patches_option
from portkit.cli.session import Session, with_session
from portkit.cli.terminal import echo, echo_table, styled
from portkit.errors import PortkitError
from portkit.interpreter import active_python
from portkit.modules.folder import reading, shown
from portkit.modules.review.blame import Blame, Blamer
from portkit.modules.review.versions import FolderVersion, read_version
from portkit.modules.selection import SelectionArgs
from portkit.trial.environments import import_roots, installed_folders
from portkit_runtime._format.selection import Catalog


@click.command("blame")
@with_session
@click.argument("target", metavar="PATH[:LINE]|MODULE:NAME")
@click.option("--onto", metavar="REF", help="The upstream.  [default: the modules' newest base]")
@click.option(
    "--tag",
    "tags",
    multiple=True,
    metavar="TAG",
    shell_complete=tag_names,
    help="Look only at the folder's modules with this tag. Repeats.",
)
@patches_option
def command(
    session: Session, target: str, onto: str | None, tags: list[str], patches: str | None
) -> None:
    """Say which modules change a file, a line or a Python name, and why. None of them is run.

    LINE counts in the file as the modules leave it. For a name, installed modules count too.

    \b
      portkit blame engine/core.py:120
      portkit blame engine.core:Engine.step
    """
    repo, folder = session.repo_if_any, patches_folder(session, patches)
    is_name = bool(re.fullmatch(r"[\w.]+:[^\W\d][\w.]*", target))
    if not (is_name or os.path.isdir(folder)):
        raise PortkitError(f"there is no folder {shown(folder)}", "Name it with --patches.")
    with reading(folder):
        own = read_version(repo, folder, onto) if os.path.isdir(folder) else FolderVersion([], None)
        modules = own.modules
        if tags:
            chosen = {m.name for m in SelectionArgs(folder, (), tags, (), False).select().modules}
            modules = [module for module in modules if module.name in chosen]
        blamer = Blamer(repo, folder, modules, own.base)
        if is_name:
            python, hidden = active_python(), {module.name for module in own.modules}
            installed = [
                m for m in Catalog(installed_folders(python)).own() if m.name not in hidden
            ]
            blame = blamer.name(target, installed, import_roots(python))
        elif found := re.fullmatch(r"(.+):([0-9]{1,9})", target):
            blame = blamer.line(_from_the_top(session, found[1]), int(found[2]))
        else:
            blame = blamer.path(_from_the_top(session, target))
    answer = [
        {"name": it.name, "reason": it.reason or it.summary, "status": it.status, "path": it.path}
        for it in blame.modules
    ]
    payload = {"status": "ok", "base": own.base, "text": blame.text, "modules": answer}
    session.emit(payload, lambda: _show(target, blame))


def _from_the_top(session: Session, path: str) -> str:
    """A path in the repository, from one that is given as git takes it."""
    top = session.repo_if_any and session.repo.checkout
    return os.path.relpath(os.path.abspath(path), top or ".")


def _show(target: str, blame: Blame) -> None:
    if blame.text is not None:
        echo(styled(f"{target}: ", dim=True), blame.text.strip())
    rows = [
        [
            styled(module.name, "cyan"),
            " ".join((module.reason or module.summary).split())
            + (f" ({module.status})" if module.status else ""),
        ]
        for module in blame.modules
    ]
    echo_table(rows, indent="  ")
    if not rows:
        echo(f"No module changes {target}.")
