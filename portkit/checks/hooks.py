"""The `hooks` check: each hook's target exists, fits, and has not changed under a replacement."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from portkit.checks.commit_range import CommitRange
from portkit.checks.finding_hints import module_clue, name_clue, spelling_clue
from portkit.diff.unified import unified_diff
from portkit.git.refs import find_commit
from portkit.model import Check, Finding, Result
from portkit.python.definitions import Found, Lookup, Missing, Unknown, find_target
from portkit.python.hooks import DeclaredHook, module_hooks
from portkit.python.outline import DEFINITIONS, FUNCTIONS, bound_names, scope_statements
from portkit.python.project import ModuleLocation, Project
from portkit.text import short
from portkit_runtime._format.manifest import Module, load_module
from portkit_runtime._format.signatures import misfits, signature_of

_MOST_REASONS = 4


def check_hooks(commit_range: CommitRange, result: Result) -> Check:
    check = Check("hooks", "passed", command="static analysis of each hook and its target")
    trees = dict.fromkeys((commit_range.base_tree, commit_range.head_tree))
    projects = [Project(commit_range.repo, tree) for tree in trees]
    modules = [_ModuleCheck(m, projects) for m in map(load_module, result.modules) if m.hooks]
    for module in modules:
        check.findings += module.run()
    check.findings += _double_replacements(modules)
    gaps = dict.fromkeys((m.module.name, text) for m in modules for text in m.gaps)
    if gaps:
        check.result = "unavailable"
    commit_range.gaps += [Finding("", 0, f"hooks: {text}", module=name) for name, text in gaps]
    said = [f"{name}: {text}" for name, text in gaps]
    more = [f"and {len(said) - _MOST_REASONS} more"] if len(said) > _MOST_REASONS else []
    check.reason = "; ".join(said[:_MOST_REASONS] + more) or None
    return check


def _double_replacements(modules: list[_ModuleCheck]) -> Iterator[Finding]:
    first: dict[str, str] = {}
    for check in modules:
        name = check.module.name
        for hook in check.hooks:
            sure = hook.verb == "replace" and not hook.conditional
            if sure and hook.target and first.setdefault(hook.target, name) != name:
                message = f"{hook.target} is already replaced by {first[hook.target]}"
                yield Finding(f"{name}/{hook.file}", hook.line, message, module=name)


class _ModuleCheck:
    """The check of one patch module's hooks. `gaps` collects what could not be checked."""

    def __init__(self, module: Module, projects: list[Project]) -> None:
        self.module = module
        self.hooks, self._unreadable = module_hooks(module.path)
        self.gaps: list[str] = []
        self._projects = projects
        self._repo = repo = projects[0].repo
        base = find_commit(repo, module.base) if module.base else None
        self._base = Project(repo, repo.objects.tree_of(base)) if base else None

    def run(self) -> list[Finding]:
        name = self.module.name
        findings = [Finding(f"{name}/{file}", *error) for file, error in self._unreadable.items()]
        for hook in self.hooks:
            if hook.verb == "stand_in":
                continue
            if hook.target is None:
                self.gaps.append(f"the target at {hook.file}:{hook.line} is only known at run time")
            elif not self._is_ours(package := hook.target.partition(":")[0].partition(".")[0]):
                self.gaps.append(f"{package} is not in this repository")
            elif not hook.conditional:
                findings += self._check(hook, hook.target)
            else:
                self.gaps += [
                    f"{finding.message}, which matters unless the hook stands down at run time"
                    for finding in self._check(hook, hook.target)
                ]
        for finding in findings:
            finding.module = name
        return findings

    def _is_ours(self, package: str) -> bool:
        projects = [*self._projects, *filter(None, [self._base])]
        return package == self.module.package.partition(".")[0] or any(
            project.has_top_level(package) for project in projects
        )

    def _check(self, hook: DeclaredHook, target: str) -> Iterator[Finding]:
        module, _, attributes = target.partition(":")
        names = attributes.split(".") if attributes else []
        if bool(names) == (hook.verb == "after_import"):
            form = "package.module" if names else "package.module:name"
            yield self._at_hook(hook, f"{hook.verb} needs a target like {form}, not {target!r}")
            return
        names = names[:-1] if hook.creates else names
        # Hooks meet upstream as it is; the result is asked only for what a module itself adds.
        tries = [_find(project, module, names) for project in self._projects]
        found = next((attempt for attempt in tries if not isinstance(attempt, Missing)), tries[0])
        if isinstance(found, Unknown):
            self.gaps.append(f"{target} cannot be checked, as {found.why}")
        elif isinstance(found, Missing):
            yield self._missing(hook, found, module)
        else:
            then = _find(self._base, module, names) if self._base else None
            yield from self._compare(hook, found, then)

    def _compare(self, hook: DeclaredHook, found: Found, then: Lookup | None) -> Iterator[Finding]:
        old = then if isinstance(then, Found) else None
        problems = _signature_problems(hook, found.node, old and old.node)
        changed = old is not None and _code_of(old.node) != _code_of(found.node)
        if hook.verb == "replace" and changed:
            problems.append(f"has changed upstream since the base, {short(self.module.base)}")
        elif hook.verb == "replace" and not self.module.base:
            self.gaps.append("set a base in patch.toml, to see if what it replaces has changed")
        elif hook.verb == "replace" and self._base is None:
            self.gaps.append(f"fetch its base, {short(self.module.base)}, to see what has changed")
        had_key = old is not None and _has_key(old.node, hook.key)
        if hook.key is not None and had_key and _has_key(found.node, hook.key) is False:
            problems.append(f"no longer has the key {hook.key!r}")
        if problems:
            detail = self._diff(old, found) if old and changed else None
            line = getattr(found.node, "lineno", 1)
            message = f"{hook.target} {', and '.join(problems)}"
            yield Finding(found.location.path, line, message, detail=detail)

    def _missing(self, hook: DeclaredHook, missing: Missing, module: str) -> Finding:
        project, location = self._projects[0], missing.location
        if not missing.name:
            moved = module_clue(project, list(filter(None, [self._base])), location.stem)
            return self._at_hook(hook, f"{hook.target} is missing: no module {module}{moved}")
        if missing.owner:
            members = [n for s in scope_statements(missing.owner.body) for n in bound_names(s)]
            clue = ""
        else:
            members = sorted(project.names(location) or ())
            clue = name_clue(project, missing.name, near=location.stem)
        clue = clue or spelling_clue(missing.name, members)
        owner = missing.owner.name if missing.owner else "the module"
        message = f"{hook.target} is missing: {owner} has no {missing.name}{clue}"
        return Finding(location.path, missing.owner.lineno if missing.owner else 1, message)

    def _at_hook(self, hook: DeclaredHook, message: str) -> Finding:
        return Finding(f"{self.module.name}/{hook.file}", hook.line, message)

    def _diff(self, old: Found, new: Found) -> str:
        labels = f"{old.location.path} at {short(self.module.base)}", f"{new.location.path} now"
        return unified_diff(self._text(old), self._text(new), *labels).removesuffix("\n")

    def _text(self, found: Found) -> list[str]:
        if not isinstance(node := found.node, ast.stmt):
            return []
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        lines = self._repo.objects.read(found.location.oid).splitlines()
        return [line.decode(errors="replace") + "\n" for line in lines[first - 1 : node.end_lineno]]


def _find(project: Project, module: str, names: list[str]) -> Lookup:
    if project.find(module).kind == "outside":
        return Missing(ModuleLocation("absent", module.replace(".", "/")), "")
    return find_target(project, module, names)


def _signature_problems(hook: DeclaredHook, node: ast.AST | None, old: ast.AST | None) -> list[str]:
    if hook.verb not in ("wrap", "replace") or hook.function is None:
        return []
    if isinstance(node, ast.ClassDef) and hook.verb == "wrap":
        return ["is a class, which cannot be wrapped"]
    if not isinstance(node, FUNCTIONS):
        return []
    ours = signature_of(hook.function.args, skip=hook.verb == "wrap")
    at_base = signature_of(old.args) if isinstance(old, FUNCTIONS) else None
    clauses = misfits(ours, signature_of(node.args), at_base)
    awaited = isinstance(hook.function, ast.AsyncFunctionDef)
    if awaited and isinstance(node, ast.FunctionDef) and not node.decorator_list:
        clauses.append("it is async and upstream is not")
    if not awaited and isinstance(node, ast.AsyncFunctionDef) and isinstance(old, ast.FunctionDef):
        clauses.append("upstream has become async")
    where = f"{hook.file}:{hook.line}"
    return [f"does not fit the hook at {where} ({'; '.join(clauses)})"] if clauses else []


def _code_of(node: ast.AST | None) -> str:
    """A dump of a definition's syntax tree, without its docstring."""
    if isinstance(node, DEFINITIONS) and ast.get_docstring(node) is not None:
        node = copy.copy(node)
        node.body = node.body[1:]
    return ast.dump(node) if node else ""


def _has_key(statement: ast.AST | None, key: str | None) -> bool | None:
    """Whether the dict that a statement assigns has the key; None unless its keys are literals."""
    table = getattr(statement, "value", None)
    if not isinstance(table, ast.Dict) or not all(isinstance(k, ast.Constant) for k in table.keys):
        return None
    return key in [getattr(k, "value", None) for k in table.keys]
