"""The open hunks of a stop on the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from portkit.cli.terminal import echo, echo_table, styled
from portkit.conflicts.open_hunks import OpenHunk
from portkit.port.decide import OpenStop
from portkit.text import listed, plural, printable, short

if TYPE_CHECKING:
    from portkit.conflicts.brief import HunkBrief

_MOST_LINES = 20
_MOST_IN_A_RUN = 6
_MOST_NAMES = 3
_SIGN_COLORS = {"+": "green", "-": "red"}


def show_briefs(stop: OpenStop, briefs: Sequence[HunkBrief], *, in_full: bool) -> None:
    """Print each hunk, then what is left and how to settle it."""
    for brief in briefs:
        _show_brief(brief, in_full)
    if not stop.conflict.merge.files:
        echo("\n".join(stop.conflict.merge.messages))
        echo(f"There is no hunk to choose from. Make the change in {stop.conflict.worktree}.")
        return
    _show_what_is_left(stop)
    if briefs:
        steps = [["portkit take upstream|vendor|both ID-or-PATH...", "choose a side"]]
        if count := sum(brief.suggestion is not None for brief in briefs):
            names = "ID-or-PATH..." if in_full else "."
            steps.append([f"portkit take suggestion {names}", f"use {plural(count, 'suggestion')}"])
        echo_table([[styled(command, bold=True), effect] for command, effect in steps], indent="  ")
        echo(f"Or edit the files in {stop.conflict.worktree}")


def show_taken(side: str, taken: Sequence[OpenHunk], stop: OpenStop) -> None:
    paths = list(dict.fromkeys(hunk.path for hunk in taken))
    echo(f"Took {side} for {plural(len(taken), 'hunk')} in {printable(listed(paths, 5), '')}.")
    _show_what_is_left(stop)


def _show_what_is_left(stop: OpenStop) -> None:
    paths = {hunk.path for hunk in stop.hunks}
    if stop.hunks:
        echo(f"{plural(len(stop.hunks), 'hunk')} open in {plural(len(paths), 'file')}.")
    if others := [path for path in stop.unresolved if path not in paths]:
        echo(printable(f"Finish in an editor, as markers remain: {', '.join(others)}", ""))
    elif not stop.hunks:
        echo("No hunk is open. Go on with `portkit continue`.")


def _show_brief(brief: HunkBrief, in_full: bool) -> None:
    hunk = brief.hunk
    place = printable(f"{hunk.path}:{hunk.line}" if hunk.line else hunk.path, "")
    inside = styled(f"  in {brief.inside}", dim=True) if brief.inside else ""
    echo(styled(hunk.id, "cyan", bold=True), "  ", styled(place, bold=True), inside)
    commits = [(short(commit.oid), commit.subject) for commit in brief.commits]
    upstream, vendor = brief.upstream_diff, brief.vendor_diff
    alike = {line for line in {*upstream} & {*vendor} if line.startswith("+")}

    def show(title: str, sources: Sequence[tuple[str, str]], lines: Sequence[str]) -> None:
        _show_sources(title, sources, in_full)
        for line in lines if in_full else _shortened(lines, hunk):
            echo("    ", styled(line, _SIGN_COLORS.get(line[:1]), dim=line in alike))

    show("upstream", commits, upstream)
    if moved := brief.moved_to:
        advice = f"The code went to {moved.path}:{moved.line}, so your edit belongs there."
        echo("    ", styled(printable(advice, ""), "magenta"))
    show("vendor", brief.modules, vendor)
    if between := brief.sides_diff:
        show("difference", [("", "from upstream's lines to the vendor's")], between)
    if brief.suggestion:
        show("suggestion", [(brief.suggestion.by, "")], brief.suggested)
    echo()


def _show_sources(title: str, sources: Sequence[tuple[str, str]], in_full: bool) -> None:
    shown = list(sources if in_full else sources[:_MOST_NAMES])
    if len(shown) < len(sources):
        shown.append(("...", f"and {len(sources) - len(shown)} more"))
    rows = [
        [styled("" if number else title, bold=True), styled(name, "yellow"), " ".join(why.split())]
        for number, (name, why) in enumerate(shown or [("", "")])
    ]
    echo_table(rows, indent="  ")


def _shortened(lines: Sequence[str], hunk: OpenHunk) -> Sequence[str]:
    """Cut a long diff, first within each run of one sign, so that removals do not hide the rest."""
    if len(lines) <= _MOST_LINES:
        return lines
    kept: list[str] = []
    for _, group in groupby(lines, lambda line: line[:1]):
        run = list(group)
        kept += [*run[:_MOST_IN_A_RUN], "..."] if run[_MOST_IN_A_RUN + 1 :] else run
    return [*kept[:_MOST_LINES], f"(all {len(lines)} lines: portkit conflicts {hunk.id})"]
