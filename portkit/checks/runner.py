"""Run the built-in checks and the configured commands on a result."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from portkit.checks.commit_range import CommitRange
from portkit.checks.merge_commit import from_each_parent, new_to_all
from portkit.errors import GitError, PortkitError
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.model import Check, Finding, Progress, Result, no_progress
from portkit.settings import Settings

BUILT_IN = ("diff", "compile", "names", "interfaces", "hooks")
AUDIT = "audit"
"""What a waiver calls the findings of `portkit audit`."""
ADVISORY = ("interfaces",)
"""Checks whose findings only warn, unless they are enforced."""


def run_checks(
    repo: Repo,
    result: Result,
    settings: Settings,
    progress: Progress = no_progress,
    *,
    skip: bool = False,
    only: Collection[str] | None = None,
    commit_range: CommitRange | None = None,
    merge: bool = False,
) -> list[Check]:
    """Check `result.onto..result.head`. With `skip`, list the same checks as skipped.

    `hooks` is listed only when a selected module has hooks. A caller that wants the range's
    `gaps` brings its own `commit_range`. With `merge`, the head is judged against each parent.
    """
    validate_check_settings(settings, only or ())
    commit_range = commit_range or CommitRange(repo, result.onto, result.head or result.onto)
    built_in = built_in_checks(settings)
    names = [*built_in, *(command.name for command in settings.checks)]
    if not any(os.path.isfile(os.path.join(folder, "hooks.py")) for folder in result.modules):
        names.remove("hooks")
    names = [name for name in names if only is None or name in only]
    checks: dict[str, Check] = {}
    for name in names:
        reason = "--no-check was given" if skip else _why_skipped(name, commit_range, settings)
        if reason:
            checks[name] = Check(name, "skipped", reason)
    due = [name for name in names if name not in checks]
    steps = from_each_parent(repo, commit_range.head) if merge else [commit_range]
    if due:
        edits = (edit for step in steps for edit in step.edits)
        prefetch(repo, (entry for edit in edits for entry in (edit.old, edit.new)))
    if "compile" in due:  # It goes on beside `diff` and `names`.
        from portkit.checks.compile import start_compiling

        with suppress(GitError):  # The check itself will meet it again, and report it.
            start_compiling(steps[0], settings)
    if "compile" in due and "names" in due:
        due.remove("compile")
        due.insert(due.index("names") + 1, "compile")
    for done, name in enumerate(due):
        progress(f"Checking {name}", done, len(due) if name in built_in else 0)
        run = partial(_run, name, result=result, settings=settings, progress=progress)
        if name not in built_in:
            check = run(commit_range)
            _suggest_bisect(check, result, settings)
        elif merge and name != "interfaces":  # That one looks at all the parents by itself.
            check = new_to_all(steps, run)
        else:
            check = run(steps[0])
        checks[name] = check
        _name_modules(check, result)
        waive(check, settings)
        # A check's own result says whether it could look everywhere; any finding overrides that.
        if check.findings:
            advisory = name in ADVISORY and name not in (*settings.enforce, *(only or ()))
            check.result = "warned" if advisory else "failed"
    return [checks[name] for name in names]


def built_in_checks(settings: Settings) -> list[str]:
    """The built-in checks. A configured command may take the name and place of an advisory one."""
    taken = {command.name for command in settings.checks}.intersection(ADVISORY)
    return [name for name in BUILT_IN if name not in taken]


def validate_check_settings(settings: Settings, only: Collection[str] = ()) -> None:
    """Refuse settings that would quietly do nothing, such as a misspelt check's name."""
    known = built_in_checks(settings)
    for command in settings.checks:
        if command.name in known:
            raise PortkitError(
                f"there is already a check called {command.name!r}",
                f"Give each [[checks]] table a name of its own, other than {', '.join(BUILT_IN)}.",
            )
        known.append(command.name)
    for key, names, allowed in (
        ("--only", only, known),
        ("skip_checks", settings.skip_checks, known),
        ("enforce", settings.enforce, known),
        ("[[waivers]]", [waiver.check for waiver in settings.waivers], [*BUILT_IN, AUDIT]),
    ):
        if unknown := [name for name in names if name not in allowed]:
            raise PortkitError(
                f"{key} cannot name the check {unknown[0]!r}", f"Use one of {', '.join(allowed)}."
            )


def _why_skipped(name: str, commit_range: CommitRange, settings: Settings) -> str | None:
    if name in settings.skip_checks:
        return "listed in the skip_checks setting"
    if name != "hooks" and commit_range.head == commit_range.base:
        return "there are no commits to check"
    return None


def _run(
    name: str, commit_range: CommitRange, result: Result, settings: Settings, progress: Progress
) -> Check:
    try:
        return _dispatch(name, commit_range, result, settings, progress)
    except GitError as error:  # Such as a blob that a partial clone cannot fetch.
        commit_range.gaps.append(Finding("", 0, f"{name}: {error.message}"))
        required = any(c.required for c in settings.checks if c.name == name)
        return Check(name, "unavailable", error.message, required=required)


def _dispatch(
    name: str, commit_range: CommitRange, result: Result, settings: Settings, progress: Progress
) -> Check:
    # Each is imported here, so that a port pays only for the checks that it runs.
    if configured := next((command for command in settings.checks if command.name == name), None):
        from portkit.checks.configured_commands import check_command

        return check_command(commit_range, configured)
    if name == "diff":
        from portkit.checks.diff import check_diff

        return check_diff(commit_range)
    if name == "compile":
        from portkit.checks.compile import check_compile

        return check_compile(commit_range, settings)
    if name == "names":
        from portkit.checks.names import check_names

        return check_names(commit_range, result, progress)
    if name == "hooks":
        from portkit.checks.hooks import check_hooks

        return check_hooks(commit_range, result)
    if not any(edit.path.endswith(".py") for edit in commit_range.edits):
        return Check("interfaces", "passed")
    from portkit.checks.interfaces import check_interfaces

    return check_interfaces(commit_range, result)


def _suggest_bisect(check: Check, result: Result, settings: Settings) -> None:
    if check.result == "failed" and result.modules:
        from portkit.checks.configured_commands import bisect_advice

        configured = next(command for command in settings.checks if command.name == check.name)
        check.reason = f"{check.reason}; {bisect_advice(configured, result, settings)}"


def _name_modules(check: Check, result: Result) -> None:
    modules = {record.ported: record.module for record in result.commits if record.ported}
    for finding in check.findings:
        finding.module = finding.module or modules.get(finding.commit or "")


def waive(check: Check, settings: Settings) -> None:
    """Move the findings that a waiver covers to `check.waived`."""
    # Imported here so that a port with --no-check does not load the run time.
    from portkit_runtime._format.globs import matches_group_glob

    kept: list[Finding] = []
    reasons: dict[str, None] = {}
    for finding in check.findings:
        waivers = (
            waiver
            for waiver in settings.waivers
            if waiver.check == check.name
            and waiver.path  # As a glob, an empty path would be the whole tree.
            and matches_group_glob(finding.path, waiver.path)
            and waiver.message in finding.message
        )
        if waiver := next(waivers, None):
            check.waived.append(finding)
            reasons[waiver.reason] = None
        else:
            kept.append(finding)
    check.findings = kept
    if check.waived:
        check.reason = "; ".join(filter(None, (check.reason, f"waived: {', '.join(reasons)}")))
