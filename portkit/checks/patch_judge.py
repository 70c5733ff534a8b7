"""Judging one change to upstream's Python objects, however it was written down."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from portkit.checks.finding_hints import module_clue, name_clue, spelling_clue
from portkit.diff.unified import unified_diff
from portkit.python.definitions import Found, Lookup, Missing, Unknown, find_target
from portkit.python.outline import DEFINITIONS, FUNCTIONS, bound_names, scope_statements
from portkit.python.project import ModuleLocation, Project
from portkit.python.replacements import Replacement
from portkit_runtime._format.signatures import misfits, signature_of


class PatchSite(NamedTuple):
    """What a hook or a monkeypatch does to one target."""

    target: str
    """`package.module:Class.name`, or a Python module alone."""
    verb: str
    """`wrap`, `replace` or `assign`. With any other, the target need only exist."""
    where: str
    """The file and line that a message gives for it."""
    replacement: Replacement | None = None
    creates: bool = False
    """It adds the attribute, so only the attribute's owner need exist."""
    key: str | None = None
    """The existing dict entry that it sets."""
    calls_original: bool | None = None
    """Whether the replacement does, if that is known better than its own text can tell."""


class Objection(NamedTuple):
    """Something wrong with a site, or that could not be told."""

    verdict: Literal["missing", "signature", "changed", "unknown", "no base"]
    message: str
    path: str = ""
    """Upstream's file, if there is one to point at."""
    line: int = 1
    detail: str | None = None
    """Upstream's diff since the base."""
    site: PatchSite | None = None
    """What was compared: the site itself, or one method of its subclass."""


class PatchJudge:
    """Judges sites against upstream. Later `projects` are asked only for what the first lacks."""

    def __init__(
        self, projects: Sequence[Project], base: Project | None, base_name: str, noun: str = "hook"
    ) -> None:
        self._noun = noun
        self._projects, self._base, self._base_name = projects, base, base_name

    def objections(self, site: PatchSite) -> list[Objection]:
        """Nothing if the site is sound. A subclass may give one for each method it overrides."""
        found, old = self.look_up(site)
        if isinstance(found, Unknown):
            return [Objection("unknown", f"{site.target} cannot be checked, as {found.why}")]
        if isinstance(found, Missing):
            return [self._missing(site.target, found)]
        ours = site.replacement
        swaps = ours and site.verb != "wrap" and not site.creates
        if (
            ours
            and swaps
            and isinstance(found.node, ast.ClassDef)
            and ours.extends(found.node.name)
        ):
            return list(self._overrides(site, ours.members(above=found.node.name)))
        return list(self._compare(site, found, old))

    def look_up(self, site: PatchSite) -> tuple[Lookup, Found | None]:
        """The target as upstream has it now, and as it was at the base."""
        module, _, attributes = site.target.partition(":")
        names = attributes.split(".") if attributes else []
        names = names[:-1] if site.creates else names
        tries = [_find(project, module, names) for project in self._projects]
        found = next((attempt for attempt in tries if not isinstance(attempt, Missing)), tries[0])
        then = _find(self._base, module, names) if self._base else None
        return found, then if isinstance(then, Found) else None

    def source_of(self, found: Found) -> list[str]:
        """The lines of a definition, with its decorators."""
        if not isinstance(node := found.node, ast.stmt):
            return []
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        lines = self._projects[0].repo.objects.read(found.location.oid).splitlines()
        return [line.decode(errors="replace") + "\n" for line in lines[first - 1 : node.end_lineno]]

    def _overrides(self, site: PatchSite, methods: dict[str, Replacement]) -> Iterator[Objection]:
        """Judge each method of a subclass that upstream's class has, or had at the base."""
        if self._base is None:
            yield Objection("no base", f"{site.target} may have changed")
        for name, method in methods.items():
            override = PatchSite(f"{site.target}.{name}", "replace", site.where, method)
            found, old = self.look_up(override)
            if isinstance(found, Found):
                yield from self._compare(override, found, old)
                if old is None and self._base and self._is_new(override, method):
                    message = f"{override.target} is new upstream, and the subclass hides it"
                    yield Objection("changed", message, *found.place)
            elif old and isinstance(found, Missing):
                yield self._missing(override.target, found)
            elif old and isinstance(found, Unknown):
                yield Objection("unknown", f"{override.target} cannot be checked, as {found.why}")

    def _at_base(self, target: str) -> Lookup | None:
        module, _, attributes = target.partition(":")
        return _find(self._base, module, attributes.split(".")) if self._base else None

    def _is_new(self, override: PatchSite, method: Replacement) -> bool:
        name, then = override.target.rpartition(".")[2], self._at_base(override.target)
        return isinstance(then, Missing) and then.name == name and not method.calls_original(name)

    def _compare(self, site: PatchSite, found: Found, old: Found | None) -> Iterator[Objection]:
        name = site.target.rpartition(":")[2].rpartition(".")[2]
        ours = site.replacement
        # Assigning to a setting such as `ACT = relu` replaces no code.
        assigns_code = ours and site.verb == "assign" and getattr(found.node, "name", "") == name
        replaces = site.verb == "replace" or bool(assigns_code and not site.creates)
        takes_calls = replaces or site.verb == "wrap"
        problems = _signature_problems(site, found, old, self._noun) if takes_calls else []
        verdict: Literal["missing", "signature", "changed"] = "signature" if problems else "changed"
        changed = bool(old and old != found and _code_of(old.node) != _code_of(found.node))
        is_function = ours is not None and not isinstance(ours.node, ast.ClassDef)
        wraps = site.calls_original
        if wraps is None:
            wraps = bool(ours and is_function and ours.calls_original(name))
        if replaces and not wraps:
            if changed:
                problems.append(f"has changed upstream since the base, {self._base_name}")
            elif self._base is None:
                yield Objection("no base", f"{site.target} may have changed")
            elif old is None and isinstance(then := self._at_base(site.target), Unknown):
                message = f"{site.target} cannot be compared with the base, as there {then.why}"
                yield Objection("unknown", message)
        had_key = old is not None and _has_key(old.node, site.key)
        if site.key is not None and had_key and _has_key(found.node, site.key) is False:
            problems.append(f"no longer has the key {site.key!r}")
            verdict = "missing"
        if problems:
            message = f"{site.target} {', and '.join(problems)}"
            detail = self._diff(old, found) if old and changed else None
            yield Objection(verdict, message, *found.place, detail, site)

    def _missing(self, target: str, missing: Missing) -> Objection:
        project, location = self._projects[0], missing.location
        if not missing.name:
            moved = module_clue(project, list(filter(None, [self._base])), location.stem)
            module = target.partition(":")[0]
            return Objection("missing", f"{target} is missing: no module {module}{moved}")
        if missing.owner:
            members = [n for s in scope_statements(missing.owner.body) for n in bound_names(s)]
            clue = ""
        else:
            members = sorted(project.names(location) or ())
            clue = name_clue(project, missing.name, near=location.stem)
        clue = clue or spelling_clue(missing.name, members)
        owner = missing.owner.name if missing.owner else "the module"
        message = f"{target} is missing: {owner} has no {missing.name}{clue}"
        line = missing.owner.lineno if missing.owner else 1
        return Objection("missing", message, location.path, line)

    def _diff(self, old: Found, new: Found) -> str:
        labels = f"{old.location.path} at {self._base_name}", f"{new.location.path} now"
        return unified_diff(self.source_of(old), self.source_of(new), *labels).removesuffix("\n")


def _find(project: Project, module: str, names: list[str]) -> Lookup:
    if project.find(module).kind == "outside":
        return Missing(ModuleLocation("absent", module.replace(".", "/")), "")
    return find_target(project, module, names)


def _signature_problems(site: PatchSite, found: Found, then: Found | None, noun: str) -> list[str]:
    function = site.replacement.node if site.replacement else None
    node, old = found.node, then and then.node
    if function is None or isinstance(function, ast.ClassDef):
        return []
    if isinstance(node, ast.ClassDef) and site.verb == "wrap":
        return ["is a class, which cannot be wrapped"]
    if not isinstance(node, FUNCTIONS):
        return []
    ours = signature_of(function.args, skip=site.verb == "wrap")
    at_base = signature_of(old.args) if isinstance(old, FUNCTIONS) else None
    clauses = misfits(ours, signature_of(node.args), at_base)
    awaited = isinstance(function, ast.AsyncFunctionDef)
    if awaited and isinstance(node, ast.FunctionDef) and not node.decorator_list:
        clauses.append("it is async and upstream is not")
    if not awaited and isinstance(node, ast.AsyncFunctionDef) and isinstance(old, ast.FunctionDef):
        clauses.append("upstream has become async")
    return [f"does not fit the {noun} at {site.where} ({'; '.join(clauses)})"] if clauses else []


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
