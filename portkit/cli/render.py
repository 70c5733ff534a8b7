"""A result on the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.cli.terminal import Styled, echo, echo_table, styled, warn
from portkit.git.merge.messages import conflict_messages
from portkit.model import Check, Conflict, Culprit, Finding, Merge, Record, Resolution, Result
from portkit.text import listed, plural, printable, short

EXIT_CODES = {"ok": 0, "ported": 0, "checks-failed": 1, "conflict": 3}

_CHECK_COLORS = {
    "passed": "green",
    "warned": "yellow",
    "failed": "red",
    "unavailable": "yellow",
    "skipped": None,
}
_MOST_FINDINGS = 50
_MOST_LEFT_BEHIND = 15
_MOST_RESOLVED = 2
_MOST_LOST = 3
_MOST_OWNERS = 3
_LAST_OUTPUT_LINES = 20


def show_result(result: Result, drop: Sequence[str] = ()) -> None:
    """Print the commits, then the conflict or the checks, then a summary line."""
    done = result.commits
    if result.conflict:
        done = [] if result.conflict.at_once else done[: result.conflict.index]
    echo_table([_record_row(record) for record in done], indent="  ")
    if done:
        echo()
    if result.base_evidence:
        show_base(result)
    if drop:
        echo("\n".join(drop), "\n")
    show_left_behind(result)
    _show_dropped_edits(result)
    warn(*result.warnings)
    if result.conflict:
        _show_conflict(result, result.conflict)
        return
    if any(check.result != "skipped" for check in result.checks):
        show_checks(result.checks)
        echo()
    if advice := _what_is_next(result):
        echo(advice)
    echo(_summary(result))


def _what_is_next(result: Result) -> str | None:
    """Say how resolutions and mended faults get from the branch into the modules."""
    is_resolved = any(record.resolved for record in result.commits)
    if not result.modules or result.dry_run or not is_resolved or result.head == result.onto:
        return None
    refresh = printable(f"`portkit refresh --branch {result.branch}`", "")
    if any(check.blocks for check in result.checks):
        return f"Mend the faults on the branch with `git commit --fixup`, then run {refresh}."
    return f"To keep the resolutions in the modules, run {refresh}."


def _show_dropped_edits(result: Result) -> None:
    """List the resolutions' notes, however many files were resolved."""
    resolved = [item for record in result.commits for item in record.resolved]
    resolved += result.conflict.merge.resolved if result.conflict else []
    if notes := dict.fromkeys(f"{item.path}: {item.note}" for item in resolved if item.note):
        echo("Edits dropped with a deleted file:")
        _show_indented(list(notes), "  ")
        echo()


def _record_row(record: Record) -> list[str]:
    remarks = [record.reason] if record.reason and record.cause != "plain-merge" else []
    remarks += _resolutions(record.resolved)
    remarks += record.notes
    outcome = styled(f"-> {short(record.ported)}", "green") if record.ported else None
    return [
        record.module or styled(short(record.source), "yellow"),
        outcome or styled("" if record.kind == "vendor" else record.kind, "cyan"),
        with_remarks(record.subject, remarks),
    ]


def with_remarks(subject: str, remarks: Sequence[str]) -> Styled:
    remark = styled(printable(f"  ({'; '.join(remarks)})", ""), dim=True) if remarks else ""
    return Styled(printable(subject, "") + remark)


def _resolutions(resolved: Sequence[Resolution]) -> list[str]:
    ways: dict[str, list[str]] = {}
    for item in resolved:
        ways.setdefault(item.path, []).append(item.by)
    if len(ways) > _MOST_RESOLVED:
        names = dict.fromkeys(item.by for item in resolved)
        return [f"{len(ways)} files resolved by {', '.join(names)}"]
    return [f"{path} resolved by {', '.join(names)}" for path, names in ways.items()]


def show_base(result: Result) -> None:
    echo("Base: ", styled(short(result.base), "yellow"))
    echo_table([[line] for line in result.base_evidence], indent="  ")
    echo()


def show_left_behind(result: Result) -> None:
    if result.left_behind:
        echo(
            styled("Left behind", "yellow", bold=True),
            ": changes that the commits do not add up to",
        )
        _show_indented(result.left_behind[:_MOST_LEFT_BEHIND], "  ")
        _show_rest(len(result.left_behind) - _MOST_LEFT_BEHIND, "  ")
        echo("A plain port may differ from the fork there; --consolidate does not.\n")


def show_checks(checks: Sequence[Check]) -> None:
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        remark = check.reason or ""
        if check.waived:  # The reason then ends with "waived: " and the waivers' own.
            remark = remark.replace("waived: ", f"{len(check.waived)} waived: ", 1)
        echo(
            f"  {printable(check.name, ''):{width}}  ",
            styled(check.result, _CHECK_COLORS[check.result]),
            f"  ({remark})" if remark else "",
        )
        for finding in check.findings[:_MOST_FINDINGS]:
            _show_finding(finding)
        _show_rest(len(check.findings) - _MOST_FINDINGS, "    ")
        if check.result == "failed" and check.output:
            _show_indented(check.output.splitlines()[-_LAST_OUTPUT_LINES:], "    ")


def check_doubts(checks: Sequence[Check], could_not: str) -> str:
    """Sentences that name the checks which warned or could not run; empty if there are none."""
    sentences = []
    for outcome, opening in (("warned", "Warned"), ("unavailable", could_not)):
        if names := [check.name for check in checks if check.result == outcome]:
            sentences.append(f"{opening}: {', '.join(names)}.")
    return " ".join(sentences)


def _show_finding(finding: Finding) -> None:
    culprit = " ".join(filter(None, (finding.module, short(finding.commit))))
    echo(
        printable(f"    {finding.path}:{finding.line}: {finding.message}", ""),
        styled(f"  ({culprit})", dim=True) if culprit else "",
    )
    _show_indented((finding.detail or "").splitlines(), "      ")


def _show_indented(lines: Sequence[str], indent: str) -> None:
    for line in lines:
        echo(indent, printable(line, "\t"))


def _show_rest(count: int, indent: str) -> None:
    if count > 0:
        echo(f"{indent}and {count} more; --json lists them all")


def _target(result: Result) -> str:
    return short(result.onto) if result.onto_name == result.onto else result.onto_name


def _summary(result: Result) -> Styled:
    ported = sum(record.ported is not None for record in result.commits)
    left_out = sum(record.kind != "vendor" for record in result.commits)
    verb = "Would port" if result.dry_run else "Ported"
    text = f"{verb} {plural(ported, 'commit')} onto {_target(result)}"
    text += f" as {result.branch} ({short(result.head)})" if result.branch else ""
    text += f"; {left_out} left out." if left_out else "."
    if failed := [check.name for check in result.checks if check.blocks]:
        kept = "" if result.dry_run else " The branch is kept."
        return styled(f"{text} Did not pass: {', '.join(failed)}.{kept}", "red", bold=True)
    if all(check.result == "skipped" for check in result.checks):
        text += " Not checked."
    if doubts := check_doubts(result.checks, "Could not run"):
        return styled(f"{text} {doubts}", "yellow", bold=True)
    return styled(text, "green", bold=True)


def _show_culprits(culprits: Sequence[Culprit]) -> None:
    echo_table([[styled(short(c.commit), "yellow"), c.subject] for c in culprits], indent="  ")


def _show_change_in_conflict(result: Result, conflict: Conflict) -> None:
    record = result.commits[conflict.index]
    label = record.module or short(record.source)
    same = not label or label == record.subject
    name = printable(record.subject if same else f"{label} ({record.subject})", "")
    echo(styled("Conflict", "red", bold=True), f": {name}")
    echo(f"does not apply to {_target(result)}" + (", in:" if conflict.merge.files else "."))
    echo_table([[file.path] for file in conflict.merge.files], indent="  ")


def _show_whole_in_conflict(result: Result, conflict: Conflict) -> None:
    files = conflict.merge.files
    what = f"{plural(len(files), 'file')} to resolve" if files else "no file to resolve"
    move = f"moving {printable(result.origin, '')} to {_target(result)}"
    echo(styled("Conflict", "red", bold=True), f": {move}")
    echo(f"This is the only stop, with {what}:")
    rows = []
    for file in files:
        records = (result.commits[index] for index in conflict.owners.get(file.path, ()))
        names = list(dict.fromkeys(record.module or short(record.source) for record in records))
        rows.append([file.path, styled(listed(names, _MOST_OWNERS), dim=True)])
    echo_table(rows, indent="  ")


def _what_is_ahead(result: Result, conflict: Conflict) -> str | None:
    from portkit.port.at_once.one_stop import MOST_STOPS_COUNTED

    waiting = sum(later.change is not None for later in result.commits[conflict.index + 1 :])
    if conflict.at_once or not waiting:
        return None
    to_go = f"{plural(waiting, 'more change')} to go"
    if not conflict.stops_ahead:
        return f"{to_go}. No more stops are in sight."
    about = "At least" if conflict.stops_ahead == MOST_STOPS_COUNTED else "Expect"
    restart = "" if result.dry_run else "`portkit abort` and "
    return (
        f"{to_go}. {about} {plural(conflict.stops_ahead, 'more stop')} ahead.\n"
        f"To resolve them all in one, {restart}start again with --at-once."
    )


def _skip_effect(conflict: Conflict) -> str:
    paths = listed(conflict.skip_loses, _MOST_LOST)
    return "leave this change out" + (paths and f", and lose its clean edits to {paths}")


def _unusual_conflicts(merge: Merge) -> list[str]:
    """Describe the conflicts that are not between lines. Git calls upstream's side `HEAD`."""
    files = {file.path: file for file in merge.files}
    lines = []
    for message in conflict_messages(merge):
        if message.type == "modify/delete" and len(message.paths) == 1:
            file = files[message.paths[0]]
            deleter, editor = ("you", "upstream") if file.ours else ("upstream", "you")
            lines.append(f"({deleter} deleted {file.path}, and {editor} edited it)")
        elif message.type not in ("content", "add/add"):
            lines += message.text.splitlines()
    return lines


def _show_conflict(result: Result, conflict: Conflict) -> None:
    (_show_whole_in_conflict if conflict.at_once else _show_change_in_conflict)(result, conflict)
    _show_indented(_unusual_conflicts(conflict.merge), "  ")
    _show_indented([f"({remark})" for remark in _resolutions(conflict.merge.resolved)], "  ")
    if touched := [culprit for culprit in conflict.culprits if culprit.role == "touched"]:
        echo("\nUpstream commits that touched those lines:")
        _show_culprits(touched)
    for number, advice in enumerate(dict.fromkeys(conflict.advice + result.advice)):
        echo(f"\n{advice}")
        if number == 0:  # A culprit with another role is always the subject of the first advice.
            _show_culprits([culprit for culprit in conflict.culprits if culprit.role != "touched"])
    if ahead := _what_is_ahead(result, conflict):
        echo(f"\n{ahead}")
    if conflict.worktree is None:
        echo("\nRun this without --dry-run to resolve it.")
        return
    echo(f"\nResolve it in {conflict.worktree} and run one of:")
    steps = [
        ["portkit conflicts", "see what each side did, hunk by hunk"],
        ["portkit take", "resolve hunks or files by choosing a side"],
        ["portkit continue", "take the files as they are there, and go on"],
        *([] if conflict.at_once else [["portkit skip", _skip_effect(conflict)]]),
        ["portkit abort", "give up; no branch has moved"],
    ]
    echo_table([[styled(command, bold=True), effect] for command, effect in steps], indent="  ")
