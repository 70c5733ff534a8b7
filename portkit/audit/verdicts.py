"""Giving each monkeypatch its verdict, with the judge of the `hooks` check."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from portkit.audit.model import FAULTS, VERDICTS, AuditedSite, Verdict
from portkit.audit.stale_copy import explain_copy, upstream_text, vendor_text
from portkit.audit.targets import dotted, is_upstream, target_of
from portkit.audit.uses import PluginUses
from portkit.checks.hook_names import broken_imports
from portkit.checks.patch_judge import Objection, PatchJudge, PatchSite
from portkit.diff.unified import unified_diff
from portkit.python.definitions import Found, Lookup, Missing, Unknown
from portkit.python.outline import DEFINITIONS, Import, Outline, outline_of
from portkit.python.parse import same_program, source_lines
from portkit.python.plugin.sites import Monkeypatch, PluginScan
from portkit.python.plugin.values import Computed, Defined, Imported, Position, Value
from portkit.python.project import Project
from portkit.python.replacements import VendorSource

_FOR_TYPES = re.compile(r"(\w+\.)?TYPE_CHECKING").fullmatch
_ASKS_UPSTREAM = re.compile(r"(?i)version|the `try`").search
"""Whether a condition may be what tells one upstream from another."""
_AT_BASE_TOO = {
    "missing": "; the base lacks it too",
    "signature": "; it does not fit at the base either",
}


@dataclass
class Judged:
    """A monkeypatch with its verdict, and what was learnt on the way."""

    patch: Monkeypatch
    site: AuditedSite
    ours: Defined | None = None
    exists: bool = False
    wraps: bool = False
    restores: bool = False
    """It puts the original back."""


class Auditor:
    """Judges what a scan found against `onto`, and against `base` if there is one."""

    def __init__(
        self,
        scan: PluginScan,
        vendor: VendorSource,
        onto: Project,
        base: Project | None,
        base_name: str,
    ) -> None:
        self._scan, self._vendor = scan, vendor
        self._onto, self._base, self._base_name = onto, base, base_name
        self._projects = [onto, *filter(None, [base])]
        self._judge = PatchJudge([onto], base, base_name, "replacement")
        self._uses = PluginUses(scan, vendor)
        self._at_base = None
        """Judges against the base, to tell the faults that a move brings from older ones."""
        if base and base.tree != onto.tree:
            self._at_base = Auditor(scan, vendor, base, None, "")
        self._supplied: set[str] = set()
        """The targets that the plugin adds, and so may import."""

    def judge(self, patch: Monkeypatch) -> Judged:
        """Judge one site. Where the plugin has variants, one that fits will do."""
        site = AuditedSite(
            _shown(patch.position.path), patch.position.line, patch.written, patch.form
        )
        if not patch.targets:
            message = f"the target of {patch.written} is only known at run time"
            return Judged(patch, replace(site, verdict="unknown", message=message))
        values: list[Value | None] = [*patch.values] or [None]
        variants = [
            self._variant(Judged(patch, replace(site)), target, value)
            for target in patch.targets
            for value in values
        ]
        best = max(variants, key=_rank)
        self._qualify(best.site, patch.conditions, patch.position.path)
        old = _AT_BASE_TOO.get(best.site.verdict)
        if old and self._at_base and self._at_base.judge(patch).site.verdict == best.site.verdict:
            best.site.message += old
        return best

    def broken_imports(self, is_built: bool) -> Iterator[AuditedSite]:
        """The plugin's imports that upstream cannot serve. Ask after the sites are judged."""
        faults: dict[str, list[str]] = {}
        for path, item, conditions in self._needed_imports():
            target = item.module if item.name in (None, "*") else f"{item.module}:{item.name}"
            if target not in faults:
                found = broken_imports(
                    Outline(imports=[item]), [self._onto], self._supplied, is_built=is_built
                )
                faults[target] = [text.replace(" in the repository", "", 1) for _, text in found]
            for message in faults[target]:
                site = AuditedSite(_shown(path), item.line, target, "import", "missing", message)
                self._qualify(site, conditions, path)
                if site.verdict == "missing" and self._base_lacks(item, is_built):
                    site.message += _AT_BASE_TOO["missing"]
                yield site

    def _base_lacks(self, item: Import, is_built: bool) -> bool:
        if not (self._base and self._at_base):
            return False
        outline = Outline(imports=[item])
        return any(broken_imports(outline, [self._base], self._supplied, is_built=is_built))

    def _needed_imports(self) -> Iterator[tuple[str, Import, tuple[str, ...]]]:
        """Each import from upstream that must succeed, with its file and its conditions."""
        is_theirs = cache(lambda module: is_upstream(module, self._projects))
        is_absent = cache(lambda module: self._onto.find(module).kind == "absent")
        swaps = (patch for patch in self._scan.patches if patch.form == "sys.modules")
        replaced = {target.name for patch in swaps for target in patch.targets}
        for path, tree in self._scan.files:
            # A Python module that is gone is one fault, however many names are asked of it.
            items = (
                it._replace(name=None, line=it.statement_line) if is_absent(it.module) else it
                for it in outline_of(tree, b"").imports
                if is_theirs(it.module) and it.module not in replaced
            )
            for item in dict.fromkeys(items):
                tests = self._scan.import_conditions.get(Position(path, item.statement_line), ())
                if tests is not None and not any(map(_FOR_TYPES, tests)):
                    yield path, item, tests

    def _qualify(self, site: AuditedSite, conditions: tuple[str, ...], path: str) -> None:
        """Say what a fault depends on. Code for another version may name what this one lacks."""
        conditions += tuple(filter(_ASKS_UPSTREAM, self._scan.file_conditions.get(path, ())))
        if site.verdict in FAULTS and conditions:
            site.message += f" (only if {' and '.join(dict.fromkeys(conditions))})"
            if site.verdict == "missing" and any(map(_ASKS_UPSTREAM, conditions)):
                site.verdict = "unknown"

    def _variant(self, judged: Judged, name: Imported, value: Value | None) -> Judged:
        patch, site = judged.patch, judged.site
        target = site.target = target_of(
            name, self._projects, is_attribute=patch.form != "sys.modules"
        )
        judged.restores = isinstance(value, Imported) and value.name == name.name
        if not is_upstream(name.name, self._projects):
            return _said(
                judged,
                "unknown",
                f"{target} cannot be checked, as it is not part of upstream",
            )
        if judged.restores:
            return _said(judged, "ok", f"{target} gets its original back")
        found, old = self._judge.look_up(PatchSite(target, "assign", ""))
        judged.exists = isinstance(found, Found)
        if not judged.exists and (excuse := self._excuse(patch, target, old)):
            self._supplied.add(target)
            return _said(judged, "ok", f"{target} {excuse}")
        if isinstance(found, Unknown) and old:
            message = (
                f"{target} is no longer where it was at the base, {self._base_name}; {found.why}"
            )
            return _said(judged, "changed", message)
        if isinstance(found, Found) and patch.form == "sys.modules":
            return self._whole_module(judged, found, old)
        if isinstance(found, Found) and _only_if_absent(patch, name):
            return _said(judged, "ok", f"{target} exists, so the patch stands down")
        ours = None
        if isinstance(value, Defined) and patch.form != "item":
            judged.ours = value
            ours = self._vendor.follow(value.scope.file, value.node)
        called = patch.calls.get(value.node, ()) if isinstance(value, Defined) else ()
        given = value.arguments if isinstance(value, Computed) else ()
        judged.wraps = any(self._is_same(it, name, found) for it in (*called, *given))
        where = f"{_shown(ours.file.path)}:{ours.node.lineno}" if ours else ""
        is_class = bool(ours and isinstance(ours.node, ast.ClassDef))
        judged_as = PatchSite(
            target, "assign", where, ours, False, patch.key, None if is_class else judged.wraps
        )
        objections = [it for it in self._judge.objections(judged_as) if it.verdict != "no base"]
        if objections:
            return self._objected(judged, objections)
        is_code = isinstance(found, Found) and isinstance(found.node, DEFINITIONS)
        if is_code and patch.form != "item" and not (ours or judged.wraps):
            return self._unread(judged)
        return _said(
            judged,
            "ok",
            f"{target} {'is wrapped' if judged.wraps else 'exists' if not ours else 'fits'}",
        )

    def _excuse(self, patch: Monkeypatch, target: str, old: Found | None) -> str:
        """Why it is no fault that the target is not found; empty if it is one, or may be."""
        name, (module, _, names) = dotted(target), target.partition(":")
        owner = self._judge.look_up(PatchSite(target, "assign", "", creates=True))[0]
        is_readable = isinstance(owner, Found) and isinstance(owner.node, ast.ClassDef | None)
        for probe in patch.probed:
            if f"{name}.".startswith(f"{probe}."):
                asked = self._find(Imported(probe, module[: len(probe)]))
                if isinstance(asked, Missing) or (probe == name and is_readable):
                    return "is absent, and the plugin allows for that"
        if old or patch.form == "item" or patch.reads_first:
            return ""
        if patch.form == "sys.modules":
            is_used = self._uses.imports(target)
        elif "." in names:
            is_used = is_readable and self._uses.reads(names.rpartition(".")[2])
        else:
            is_used = is_readable and (name in self._scan.read or self._uses.imports(module, names))
        return "is an addition, which the plugin uses" if is_used else ""

    def _find(self, name: Imported) -> Lookup:
        target = target_of(name, self._projects, is_attribute=False)
        return self._judge.look_up(PatchSite(target, "assign", ""))[0]

    def _is_same(self, called: Imported, name: Imported, found: Lookup) -> bool:
        """Whether `called` is the target's original, under that name or another module's."""
        if called.name == name.name:
            return True
        if called.package != name.package or called.name.split(".")[-1] != name.name.split(".")[-1]:
            return False
        other = self._find(called)
        return isinstance(other, Found) and isinstance(found, Found) and other.place == found.place

    def _objected(self, judged: Judged, objections: list[Objection]) -> Judged:
        messages, details = [], []
        for objection in objections:
            clause, detail = self._explained(objection, judged.patch) or (
                "",
                objection.detail or "",
            )
            messages.append("; ".join(filter(None, (objection.message, clause))))
            details += (
                [f"{objection.site.target}\n" * (len(objections) > 1) + detail]
                if detail and objection.site
                else []
            )
        judged.site.detail = "\n\n".join(details) or None
        verdict = next(it for it in VERDICTS if any(o.verdict == it for o in objections))
        return _said(judged, verdict, ". ".join(messages))

    def _explained(self, objection: Objection, patch: Monkeypatch) -> tuple[str, str] | None:
        if not (objection.site and objection.detail) or objection.site.calls_original:
            return None
        found, old = self._judge.look_up(objection.site)
        before, ours = upstream_text(self._onto, old), vendor_text(objection.site.replacement)
        if ours and patch.form == "decorator":
            ours = ours.without_decorator(patch.position.line)
        now = upstream_text(self._onto, found) if isinstance(found, Found) else None
        return (
            explain_copy(before, now, ours, objection.detail) if before and now and ours else None
        )

    def _unread(self, judged: Judged) -> Judged:
        """Judge a function or class whose replacement cannot be read."""
        target = judged.site.target
        message = f"{target} exists, but its replacement cannot be read"
        for objection in self._judge.objections(PatchSite(target, "replace", "")):
            if objection.verdict == "changed":
                message = f"{objection.message}, and its replacement cannot be read"
                judged.site.detail = objection.detail
        return _said(judged, "unknown", message)

    def _whole_module(self, judged: Judged, found: Found, old: Found | None) -> Judged:
        target, read = judged.site.target, self._onto.repo.objects.read
        if old and old.location.oid and found.location.oid:
            before, now = read(old.location.oid), read(found.location.oid)
            if not same_program(before, now):
                labels = f"{old.location.path} at {self._base_name}", f"{found.location.path} now"
                judged.site.detail = unified_diff(
                    source_lines(before), source_lines(now), *labels
                ).rstrip("\n")
                message = f"{target} has changed upstream since the base, {self._base_name}"
                return _said(judged, "changed", message)
        return _said(judged, "ok", f"{target} exists")


def _said(judged: Judged, verdict: Verdict, message: str) -> Judged:
    judged.site.verdict, judged.site.message = verdict, message
    return judged


def _rank(variant: Judged) -> tuple[bool, bool, int]:
    """Higher for the variant that is taken to run: one that replaces something, and fits."""
    return variant.exists, bool(variant.ours), VERDICTS.index(variant.site.verdict)


def _only_if_absent(patch: Monkeypatch, name: Imported) -> bool:
    test = re.compile(rf"not hasattr\([\w.]+, '{name.name.rpartition('.')[2]}'\)")
    return name.name in patch.probed and any(map(test.fullmatch, patch.conditions))


def _shown(path: str) -> str:
    return os.path.relpath(path)
