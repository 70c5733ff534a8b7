"""Telling `verify` of faults in a module's hooks that importing their targets does not reach."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy

from portkit.checks.hook_names import undefined_names
from portkit.checks.runner import waive
from portkit.errors import PortkitError
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.model import Check, Finding
from portkit.python.hooks import module_hooks
from portkit.python.outline import outline_of
from portkit.settings import Settings
from portkit.trial.verify import Verified
from portkit_runtime._format.layout import dotted_name
from portkit_runtime._format.manifest import Module, is_release
from portkit_runtime._format.states import APPLIED, FAILED, UPSTREAM


def fail_undefined_names(found: Verified, modules: Sequence[Module], settings: Settings) -> None:
    """Fail each applied module whose hooks use a name that nothing defines."""
    entries = {entry["name"]: entry for entry in found.modules}
    for module in _hooked(found, modules, settings):
        findings = [
            Finding(f"{module.name}/{file}", *fault)
            for file, (source, tree) in module_hooks(module.path).files.items()
            for fault in undefined_names(source, _unannotated(tree), outline_of(tree, source))
        ]
        if said := _unwaived(findings, settings):
            entries[module.name].update(state=FAILED, reason="\n".join(said))


def _unannotated(tree: ast.Module) -> ast.Module:
    """A copy without annotations, in which an undefined name stops no call."""
    tree = deepcopy(tree)
    for node in ast.walk(tree):
        for field in ("annotation", "returns"):
            if old := getattr(node, field, None):
                setattr(node, field, ast.copy_location(ast.Constant(None), old))
    return tree


def warn_of_drift(
    found: Verified, modules: Sequence[Module], python: str, settings: Settings, repo: Repo
) -> None:
    """Warn of what the `hooks` check finds in the install, where a base is a commit of `repo`."""
    due = [
        module
        for module in _hooked(found, modules, settings)
        if module.package and module.base
        if not is_release(module.base) and find_commit(repo, module.base)
    ]
    if not due:
        return
    from portkit.checks.hooks import objections
    from portkit.python.project import Project
    from portkit.upstreams.opened import INSTALLED
    from portkit.upstreams.opener import UpstreamOpener

    targets = {entry["name"]: entry["targets"] for entry in found.modules}
    # What the modules themselves bring is not in the installed files.
    brought = {dotted_name(path) for module in modules for path in module.files}
    brought |= {
        it["target"]
        for entry in found.modules
        for it in entry["targets"]
        if it["by"] in ("overlay", "stand_in", "assign")
    }
    with ExitStack() as cleanup:
        opener = UpstreamOpener(repo, cleanup, python=python)
        try:
            tree = opener.open(INSTALLED, {module.package for module in due}).tree
        except PortkitError as error:
            found.warnings.append(f"no module was compared with its base: {error.message}")
            return
        project = Project(opener.repo, tree)
        for module in due:
            stood_down = {it["target"] for it in targets[module.name] if it["state"] == UPSTREAM}
            said = _unwaived(objections(module, project, stood_down, brought), settings)
            found.warnings.extend(f"{module.name}: {text}" for text in said)


def _hooked(found: Verified, modules: Sequence[Module], settings: Settings) -> list[Module]:
    """The modules whose hooks have applied, unless the settings skip the `hooks` check."""
    if "hooks" in settings.skip_checks:
        return []
    applied = {entry["name"] for entry in found.modules if entry["state"] == APPLIED}
    return [it for it in modules if it.name in applied and it.runtime != "overlay"]


def _unwaived(findings: list[Finding], settings: Settings) -> list[str]:
    check = Check("hooks", "passed", findings=findings)
    waive(check, settings)
    return [f"{it.path}:{it.line}: {it.message}" for it in check.findings]
