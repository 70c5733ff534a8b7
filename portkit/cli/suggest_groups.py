"""`extract --suggest-groups`: writing the draft, and showing it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from portkit.cli.session import Session
from portkit.cli.terminal import echo, echo_table, styled, warn
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.history.port_plan import Sources, fork_of
from portkit.history.suggest.groups import render_groups, suggest_groups
from portkit.text import plural


def write_suggestion(
    session: Session,
    sources: Sources,
    onto: str,
    path: str,
    tags: Sequence[str],
    *,
    force: bool,
    dry_run: bool,
) -> None:
    """Draft the groups of the fork in `sources`, and write them to `path`."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise PortkitError(f"--suggest-groups {path} names a folder", "Name a file to write.")
    if os.path.isfile(path) and os.path.getsize(path) and not (force or dry_run):
        raise PortkitError(
            f"{path} exists, and may hold your corrections",
            "Name another file, or replace it with --force.",
        )
    fork = fork_of(session.repo, sources, onto, session.settings, session.progress)
    suggestions = suggest_groups(session.repo, fork, tags, session.progress) if fork.steps else []
    if not suggestions:
        raise PortkitError(
            f"{fork.name} changes nothing of upstream's, so there is nothing to group",
            "See its commits with `portkit scan`.",
        )
    if not dry_run:
        write_atomically(path, render_groups(suggestions).encode())
    groups = [
        {"name": group.name, "summary": group.summary, "paths": group.paths, "lines": lines}
        for group, _, lines, _ in suggestions
    ]

    def show() -> None:
        warn(*fork.warnings)
        rows = [
            [styled(group.name, "cyan"), plural(files, "file"), plural(lines, "line")]
            for group, files, lines, _ in suggestions
        ]
        echo_table(rows, indent="  ")
        done = f"{'Would write' if dry_run else 'Wrote'} {plural(len(rows), 'group')} to {path}."
        echo(styled(done, "green", bold=True))
        echo(f"Correct them, then run this again with --group {shlex.quote(path)} instead.")

    fields = {"base": fork.base, "file": os.path.abspath(path), "groups": groups}
    session.emit({"status": "ok", **fields, "warnings": fork.warnings}, show)
