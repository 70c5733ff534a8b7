"""The `hooks` check: each hook's target exists, fits, and has not changed under a replacement."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from portkit.checks.commit_range import CommitRange
from portkit.checks.hook_names import broken_imports, undefined_names
from portkit.checks.patch_judge import PatchJudge, PatchSite
from portkit.errors import PortkitError
from portkit.git.refs import find_commit
from portkit.git.repo import Repo
from portkit.model import Check, Finding, Result
from portkit.python.hooks import DeclaredHook, module_hooks
from portkit.python.outline import outline_of
from portkit.python.project import Project
from portkit.python.project_version import why_ruled_out
from portkit.text import short
from portkit_runtime._format.manifest import Module, is_release, load_module

if TYPE_CHECKING:
    from portkit.upstreams.opener import UpstreamOpener

_MOST_REASONS = 4


def check_hooks(commit_range: CommitRange, result: Result) -> Check:
    check = Check("hooks", "passed", command="static analysis of each hook and its target")
    trees = dict.fromkeys((commit_range.base_tree, commit_range.head_tree))
    repo = commit_range.repo
    hooked = [
        module
        for module in map(load_module, result.modules)
        if module.hooks and not why_ruled_out(repo, commit_range.base, module)
    ]
    if any(is_release(module.base) for module in hooked):
        repo = _opener(repo).repo
    projects = [Project(repo, tree) for tree in trees]
    modules = [_ModuleCheck(module, projects) for module in hooked]
    supplied = _supplied(modules)
    for module in modules:
        check.findings += module.run(supplied)
    check.findings += _double_replacements(modules)
    gaps = dict.fromkeys((m.module.name, text) for m in modules for text in m.gaps)
    if gaps:
        check.result = "unavailable"
    commit_range.gaps += [Finding("", 0, f"hooks: {text}", module=name) for name, text in gaps]
    said = [f"{name}: {text}" for name, text in gaps]
    more = [f"and {len(said) - _MOST_REASONS} more"] if len(said) > _MOST_REASONS else []
    check.reason = "; ".join(said[:_MOST_REASONS] + more) or None
    return check


def changed_targets(
    module: Module, project: Project, applied: Container[str]
) -> tuple[dict[str, list[Finding]], list[str]]:
    """What has changed since the base under each `applied` target, and what cannot be told."""
    check = _ModuleCheck(module, [project])
    changed = {
        hook.target: list(check.judge(hook, hook.target, only_changes=True))
        for hook in check.hooks
        if hook.target and hook.target in applied and hook.verb in ("replace", "assign")
        if check.is_ours(hook.target.partition(":")[0].partition(".")[0])
    }
    unknown = [hook for hook in check.hooks if hook.target is None]
    return changed, check.gaps + list(map(_only_at_run_time, unknown))


def objections(
    module: Module, project: Project, stood_down: Container[str], supplied: set[str]
) -> list[Finding]:
    """All that the check finds, given the hooks that stood down and what other modules add."""
    check = _ModuleCheck(module, [project])
    check.hooks = [
        hook._replace(conditional=False)
        for hook in check.hooks
        if hook.target not in stood_down and (hook.target or "").partition(":")[0] not in supplied
    ]
    return check.run(supplied | _supplied([check]))


def _supplied(modules: list[_ModuleCheck]) -> set[str]:
    """The targets that some hook adds, which may therefore be imported."""
    return {
        hook.target
        for module in modules
        for hook in module.hooks
        if hook.target and (hook.creates or hook.verb in ("stand_in", "setattr"))
    }


def _opener(repo: Repo) -> UpstreamOpener:
    from portkit.upstreams.opener import opener_for

    return opener_for(repo)


def _only_at_run_time(hook: DeclaredHook) -> str:
    return f"the target at {hook.file}:{hook.line} is only known at run time"


def _double_replacements(modules: list[_ModuleCheck]) -> Iterator[Finding]:
    """Find two replacements of one target, other than variants with different `[when]` tables."""
    earlier: dict[str, list[Module]] = {}
    for check in modules:
        ours = check.module
        for hook in check.hooks:
            if hook.verb != "replace" or hook.conditional or not hook.target:
                continue
            others = earlier.setdefault(hook.target, [])
            rivals = [it.name for it in others if it is not ours and not ours.is_variant_of(it)]
            if rivals:
                message = f"{hook.target} is already replaced by {rivals[0]}"
                yield Finding(f"{ours.name}/{hook.file}", hook.line, message, module=ours.name)
            others.append(ours)


class _ModuleCheck:
    """The check of one patch module's hooks. `gaps` collects what could not be checked."""

    def __init__(self, module: Module, projects: list[Project]) -> None:
        self.module = module
        self._read = module_hooks(module.path)
        self.hooks = self._read.hooks
        self.gaps: list[str] = []
        self._projects = projects
        repo = projects[0].repo
        label = module.base if is_release(module.base) else short(module.base)
        self._no_base = "set a base in patch.toml, to see if what it replaces has changed"
        if module.base:
            self._no_base = f"fetch its base, {label}, to see what has changed"
        if is_release(module.base):
            try:
                _opener(repo).open_base(module.base)
            except PortkitError as error:
                self._no_base = f"its base cannot be read, as {error.message}"
        base = find_commit(repo, module.base) if module.base else None
        self._base = Project(repo, repo.objects.tree_of(base)) if base else None
        self._judge = PatchJudge(projects, self._base, label)

    def run(self, supplied: set[str]) -> list[Finding]:
        """`supplied` holds the targets that some hook adds, which may therefore be imported."""
        name = self.module.name
        findings = [Finding(f"{name}/{file}", *error) for file, error in self._read.errors.items()]
        for file, (source, tree) in self._read.files.items():
            outline = outline_of(tree, source)
            faults = [
                *undefined_names(source, tree, outline),
                *broken_imports(outline, self._projects, supplied),
            ]
            findings += [Finding(f"{name}/{file}", *fault) for fault in faults]
        for hook in self.hooks:
            if hook.verb == "stand_in":
                continue
            if hook.target is None:
                self.gaps.append(_only_at_run_time(hook))
            elif not self.is_ours(package := hook.target.partition(":")[0].partition(".")[0]):
                self.gaps.append(f"{package} is not in this repository")
            elif not hook.conditional:
                findings += self.judge(hook, hook.target)
            else:
                self.gaps += [
                    f"{finding.message}, which matters unless the hook stands down at run time"
                    for finding in self.judge(hook, hook.target)
                ]
        for finding in findings:
            finding.module = name
        return findings

    def is_ours(self, package: str) -> bool:
        projects = [*self._projects, *filter(None, [self._base])]
        return package == self.module.package.partition(".")[0] or any(
            project.has_top_level(package) for project in projects
        )

    def judge(
        self, hook: DeclaredHook, target: str, only_changes: bool = False
    ) -> Iterator[Finding]:
        if (":" in target) == (hook.verb == "after_import"):
            form = "package.module" if ":" in target else "package.module:name"
            yield self._at_hook(hook, f"{hook.verb} needs a target like {form}, not {target!r}")
            return
        if hook.source is not None and hook.replacement is None:
            yield from self._unfollowed(hook, hook.source)
        where = f"{hook.file}:{hook.line}"
        site = PatchSite(target, hook.verb, where, hook.replacement, hook.creates, hook.key)
        if hook.verb == "setattr":
            if self._judge.look_up(site)[1] is None:
                return  # The base lacks it too, so it is the vendor's own addition.
            site = site._replace(verb="assign")
        for verdict, message, path, line, detail, _ in self._judge.objections(site):
            if verdict == "unknown":
                self.gaps.append(message)
            elif verdict == "no base":
                self.gaps.append(self._no_base)
            elif not only_changes or verdict == "changed" or detail:
                yield (
                    Finding(path, line, message, detail=detail)
                    if path
                    else self._at_hook(hook, message)
                )

    def _unfollowed(self, hook: DeclaredHook, source: str) -> Iterator[Finding]:
        """Report a named replacement that is certainly missing. Any other is a gap."""
        module, _, names = source.partition(":")
        name = names.partition(".")[0]
        file = self._read.vendor.file(module, os.path.join(self.module.path, hook.file))
        outline = outline_of(file.tree, Path(file.path).read_bytes()) if file else None
        is_plain = outline and not (outline.stars or outline.makes_names)
        if outline and is_plain and outline.names.isdisjoint({name, "__getattr__"}):
            yield self._at_hook(
                hook, f"the replacement {source} is missing: {module} has no {name}"
            )
        else:
            what = source or f"at {hook.file}:{hook.line}"
            self.gaps.append(f"the replacement {what} cannot be read; put its folder on PYTHONPATH")

    def _at_hook(self, hook: DeclaredHook, message: str) -> Finding:
        return Finding(f"{self.module.name}/{hook.file}", hook.line, message)
