"""Telling `verify` which replaced functions differ, as installed, from their module's base."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from portkit.model import Check, Progress
from portkit.settings import Settings
from portkit.trial.verify import Verified
from portkit_runtime._format.manifest import Module, is_release
from portkit_runtime._format.states import APPLIED, FAILED


def compare_with_bases(
    found: Verified, modules: Sequence[Module], python: str, settings: Settings, progress: Progress
) -> None:
    """Fail each module in `found` that replaces what has changed since its `NAME==VERSION`."""
    entries = {entry["name"]: entry for entry in found.modules if _replaced(entry)}
    due = [module for module in modules if module.name in entries and is_release(module.base)]
    if not due or "hooks" in settings.skip_checks:
        return
    # Imported here, as no other module needs git or the static checks in order to be verified.
    from portkit.checks.hooks import changed_targets
    from portkit.checks.runner import waive
    from portkit.python.project import Project
    from portkit.upstreams.opened import INSTALLED
    from portkit.upstreams.opener import UpstreamOpener

    packages = {
        module.package or target.partition(":")[0]
        for module in due
        for target in _replaced(entries[module.name])
    }
    with ExitStack() as cleanup:
        opener = UpstreamOpener(None, cleanup, progress, python)
        project = Project(opener.repo, opener.open(INSTALLED, packages).tree)
        for module in due:
            entry, base = entries[module.name], opener.open_base(module.base)
            if base.name == INSTALLED:
                gap = f"pip could not fetch {module.base}, which is the installed version"
                found.warnings.append(f"{module.name} was not compared with its base: {gap}")
                continue
            changed, gaps = changed_targets(module, project, _replaced(entry))
            found.warnings.extend(f"{module.name}: {gap}" for gap in dict.fromkeys(gaps))
            for target, findings in changed.items():
                check = Check("hooks", "passed", findings=findings)
                waive(check, settings)
                _fail(entry, target, check)


def _replaced(entry: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries of the targets that the module has replaced or assigned, by name."""
    return {
        target["target"]: target
        for target in entry["targets"]
        if target["by"] in ("replace", "assign") and target["state"] == APPLIED
    }


def _fail(entry: dict[str, Any], target: str, check: Check) -> None:
    if not check.findings:
        return
    said = [text for it in check.findings for text in (it.message, it.detail) if text]
    _replaced(entry)[target].update(state=FAILED, reason=check.findings[0].message)
    earlier = [entry["reason"]] if entry["state"] == FAILED else []
    entry.update(state=FAILED, reason="\n".join([*earlier, *said]))
