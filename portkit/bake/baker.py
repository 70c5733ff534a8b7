"""Applying modules to a built upstream, and writing the result as a wheel."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from portkit.bake.distribution import Distribution, local_label
from portkit.bake.wheel_file import write_wheel
from portkit.errors import PortkitError
from portkit.forecast.attempt import Attempt
from portkit.forecast.items import ForecastItem, items_of
from portkit.forecast.planners import modules_planner, open_for_modules
from portkit.forecast.variants import set_aside
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Progress
from portkit.modules.installed_commits import installed_commits
from portkit.settings import Settings
from portkit.text import listed
from portkit.upstreams.members import LARGEST_FILE, Member
from portkit.upstreams.native import is_native
from portkit.upstreams.opener import UpstreamOpener
from portkit_runtime._format import baked, versions
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Selection

_MOST_PATHS = 5
_FROM_SOURCE = (
    "Build a wheel from the branch that `portkit apply` makes, or move that change to a module "
    "of its own and leave it out (`--without NAME`)."
)


@dataclass
class BakedModule:
    """What became of one selected module."""

    name: str
    state: Literal["baked", "upstream", "not baked", "conflict", "broken"]
    reason: str | None = None
    files: list[str] = field(default_factory=list)
    """The installed paths that it changes, or in which it is in trouble."""
    left_out: list[str] = field(default_factory=list)
    """Its tests and docs, which the wheel does not hold."""


@dataclass
class Baked:
    """The outcome of `bake`. Its JSON is these fields, by name."""

    status: Literal["ok", "conflict", "checks-failed"]
    name: str
    version: str
    modules: list[BakedModule]
    warnings: list[str]
    wheel: str | None = None
    """The file's absolute path, if it was written."""
    sha256: str | None = None


def bake(
    opener: UpstreamOpener,
    selection: Selection,
    onto: str,
    out: str,
    label: str,
    settings: Settings,
    progress: Progress,
) -> Baked:
    """Write a patched wheel in the folder `out`, unless a module conflicts or is broken."""
    label = local_label(label)
    _check_out(out, onto)
    open_for_modules(opener, [onto], selection)
    repo, upstream = opener.repo, opener.open(onto)
    distribution = Distribution(repo, upstream, label)
    plan = modules_planner(repo, selection, settings)(onto)
    items = [item for item in items_of(plan) if item.module and item.module.has_source]
    tried = {item.name: item.module for item in items if item.module}
    left_out = {name: _left_out(repo, upstream.tree, module) for name, module in tried.items()}
    _refuse_variants(items)
    for module in tried.values():
        _check_version(module, distribution)
    # Hooks are not baked, so they are no reason to refuse a wheel.
    settings = replace(settings, skip_checks=[*settings.skip_checks, "hooks"])
    attempt = Attempt(repo, items, upstream.commit, settings, resolve=False, explain=True)
    outcomes = {item.name: _outcome(item, attempt, left_out[item.name]) for item in items}
    reasons = {record.module: record.reason for record in plan.commits}
    modules = [
        outcomes.get(it.name) or BakedModule(it.name, "not baked", _why_not(it, reasons[it.name]))
        for it in selection.modules
    ]
    warnings = plan.warnings + _warnings(attempt, distribution)
    result = Baked("ok", distribution.name, distribution.version, modules, warnings)
    if attempt.conflicts or attempt.findings:
        return replace(result, status="conflict" if attempt.conflicts else "checks-failed")
    changes = _changes(repo, upstream.tree, attempt.tree, distribution)
    if not changes:
        warnings.append("no module changes a file, so only the version is new")
    held = [(tried[it.name], it.files) for it in modules if it.state in ("baked", "upstream")]
    note = baked.write_note(f"{distribution.name}=={distribution.old_version}", held)
    result.wheel = os.path.abspath(os.path.join(out, distribution.wheel_name))
    files = distribution.with_changes(changes, note)
    result.sha256 = write_wheel(result.wheel, files, distribution.info, progress)
    return result


def _check_out(out: str, onto: str) -> None:
    if not out or (os.path.lexists(out) and not os.path.isdir(out)):
        raise PortkitError(f"--out {out} is not a folder", "Name the folder to write the wheel in.")
    inside = f"{os.path.realpath(out)}/".startswith(f"{os.path.realpath(onto)}/")
    if inside and os.path.isdir(onto):
        raise PortkitError(
            f"--out {out} is inside {onto}, so the next wheel would hold this one",
            "Name a folder outside it.",
        )


def _left_out(repo: Repo, tree: str, module: Module) -> list[str]:
    """The module's paths that the wheel can do without. Any other that it lacks is refused."""
    parts = installed_commits(repo, tree, module)
    if native := list(filter(is_native, parts.unreached)):
        raise _compiled_code(f"{module.name} changes", native)
    if parts.unreached:
        paths = listed(parts.unreached, _MOST_PATHS)
        raise PortkitError(
            f"{module.name} changes {paths}, which is not installed with the package", _FROM_SOURCE
        )
    return parts.aside


def _compiled_code(opening: str, paths: Sequence[str]) -> PortkitError:
    return PortkitError(
        f"{opening} compiled code, which only a build can do: {listed(paths, _MOST_PATHS)}",
        _FROM_SOURCE,
    )


def _refuse_variants(items: list[ForecastItem]) -> None:
    if variant := next(iter(set_aside(items)), None):
        raise PortkitError(
            f"{variant.name} and a later module change one file under different [when] tables",
            "A wheel holds one variant. Leave the others out with --without.",
        )


def _check_version(module: Module, distribution: Distribution) -> None:
    version = versions.parse(distribution.old_version)
    if module.versions and version and not versions.allows(module.versions, version):
        raise PortkitError(
            f"{module.name} is for {distribution.name} {module.versions}, "
            f"and this is {distribution.old_version}",
            "Test the module on this version and widen `versions`, or bake one that it names.",
        )


def _outcome(item: ForecastItem, attempt: Attempt, left_out: list[str]) -> BakedModule:
    outcome = BakedModule(item.name, "baked", None, attempt.files(item), left_out)
    if item in attempt.conflicts:
        return replace(outcome, state="conflict", reason="\n".join(attempt.remarks(item)) or None)
    if findings := attempt.findings.get(item):
        said = (f"{it.path}:{it.line}: {it.message}" for it in findings)
        return replace(outcome, state="broken", reason="\n".join(said))
    if not item.changes:
        return replace(outcome, state="not baked", reason="it changes no installed file")
    if attempt.verdict(item) == "upstream":
        return replace(outcome, state="upstream", reason="upstream has it already")
    if item.module and item.module.hooks and not baked.replaces_hooks(item.module):
        outcome.reason = "its hooks are not baked, and still need the run time"
    return replace(outcome, files=[edit.path for edit in attempt.edits(item)])


def _why_not(module: Module, planned: str | None) -> str | None:
    only_hooks = module.hooks and not module.has_source
    return "it has only hooks, which need the run time" if only_hooks else planned


def _warnings(attempt: Attempt, distribution: Distribution) -> list[str]:
    warnings = attempt.warnings()
    for item in attempt.items:
        when = item.module and item.module.when
        if when and any(when._replace(versions="")):
            warnings.append(
                f"{item.name} has a [when], which a wheel cannot test: it always applies"
            )
        if item.changes:
            warnings += (f"{item.name}: {gap.message}" for gap in attempt.gaps.get(item, ()))
        settled = attempt.resolved.get(item, ())
        warnings += (f"{item.name}: {it.path} resolved by {it.by}" for it in settled)
    if lost := distribution.lost():
        warnings.append(
            f"the wheel lacks {listed(lost, _MOST_PATHS)}; bake from a wheel to keep it"
        )
    return warnings


def _changes(repo: Repo, old: str, new: str, upstream: Distribution) -> dict[str, Member | None]:
    """The files that differ between two trees, refusing any that a wheel would get wrong."""
    edits = diff_trees(repo, old, new)
    # Python imports `name.cpython-312-x86_64-linux-gnu.so` rather than `name.py`.
    compiled = {
        os.path.join(folder, f"{name.partition('.')[0]}.py")
        for folder, name in map(os.path.split, upstream.files)
        if name.endswith((".so", ".pyd"))
    }
    native = [edit.path for edit in edits if is_native(edit.path) or edit.path in compiled]
    if native:
        raise _compiled_code("the modules change", native)
    changes: dict[str, Member | None] = {}
    for path, before, after in edits:
        is_large = before and path in upstream.files and upstream.files[path].size > LARGEST_FILE
        if is_large or (after and not after.is_file):
            what = f"larger than {LARGEST_FILE >> 20} MiB" if is_large else "a link"
            raise PortkitError(f"{path} cannot be baked, as it is {what}", _FROM_SOURCE)
        changes[path] = after and Member.of(
            path, repo.objects.read(after.oid), after.mode == "100755"
        )
    return changes
