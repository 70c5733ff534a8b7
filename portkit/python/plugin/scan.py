"""Scanning a plugin: walking all its code, and following each site to its replacement."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from portkit.python.outline import FUNCTIONS, last_name, source_module
from portkit.python.plugin.helper_calls import HelperCallFinder
from portkit.python.plugin.sites import Monkeypatch, PluginScan
from portkit.python.plugin.values import (
    Computed,
    Defined,
    Imported,
    Position,
    Scope,
    Values,
    either,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource
from portkit.settings import PatchHelper


def scan_plugin(
    files: Sequence[SourceFile],
    vendor: VendorSource,
    is_upstream: Callable[[str], bool],
    helpers: Sequence[PatchHelper] = (),
) -> PluginScan:
    """Find the monkeypatches in `files`, following names into the rest of `vendor`."""
    return _Scanner(files, vendor, is_upstream, helpers).scan()


class _Scanner(HelperCallFinder):
    def __init__(
        self,
        files: Sequence[SourceFile],
        vendor: VendorSource,
        is_upstream: Callable[[str], bool],
        helpers: Sequence[PatchHelper],
    ) -> None:
        super().__init__(files, vendor, is_upstream, helpers)
        self._scan = PluginScan([], {}, {}, [], self.read, self.asked_for)

    def scan(self) -> PluginScan:
        for file in self.asked_files.values():
            self.file_scope(file)
        self._enter_the_rest()
        merged: dict[object, Monkeypatch] = {}
        for patch in self.sites:
            first = merged.setdefault((patch.position, *patch.targets, patch.key), patch)
            first.values = either(first.values, patch.values)
            first.conditions = min(first.conditions, patch.conditions, key=len)
            first.probed &= patch.probed
        patches = [it for it in merged.values() if it.position.path in self.asked_files]
        files = dict(self.asked_files)
        for patch in patches:
            self._follow_replacements(patch)
            files |= {it.scope.file.path: it.scope.file for it in only(Defined, patch.values)}
        patches += [
            Monkeypatch(position, "attribute", [], "code that is too involved to follow")
            for position in dict.fromkeys(self.unfinished)
            if position.path in self.asked_files
        ]
        patches.sort(key=lambda patch: patch.position)
        return replace(self._scan, patches=patches, files=list(files.values()))

    def _enter_the_rest(self) -> None:
        """Walk the functions that no call has reached, callers first, so that guards are seen."""
        nodes = (node for file in self.asked_files.values() for node in ast.walk(file.tree))
        called = {last_name(node) for node in nodes if isinstance(node, ast.Call)}
        while waiting := [
            function
            for node, function in self.functions.items()
            if node not in self.entered and function.scope.file.path in self.asked_files
        ]:
            for function in sorted(waiting, key=lambda it: getattr(it.node, "name", "") in called):
                if function.node not in self.entered:
                    self._enter_alone(function)

    def _enter_alone(self, function: Defined, arguments: Sequence[Values] = ()) -> Scope:
        file = function.scope.file
        with self.afresh(Position(file.path, function.node.lineno)):
            self.entered.add(function.node)
            return self.enter(function, arguments, again=True)
        return Scope(file, function.node)

    def _follow_replacements(self, patch: Monkeypatch) -> None:
        """Trace the values into other files, and see which of them call the original."""
        with self.afresh(patch.position):
            patch.values = self.resolve(patch.values)
        if patch.form in ("call", "decorator"):
            patch.values = either(*(self._made_by(it, patch) or (it,) for it in patch.values))
        for function in only(Defined, patch.values):
            if not isinstance(function.node, ast.ClassDef):
                called = [Imported(name, "") for name in self._enter_alone(function).called]
                reached = (it for name in called for it in only(Imported, self.resolve((name,))))
                patch.calls[function.node] = set(reached)

    def _made_by(self, value: object, patch: Monkeypatch) -> Values:
        """The wrapper that a function makes, if a helper is to call it with the original."""
        if not (isinstance(value, Defined) and isinstance(value.node, FUNCTIONS)):
            return ()
        if len(value.node.args.args) != 1:
            return ()
        scope = self._enter_alone(value, [tuple(patch.targets)])
        made = [it for it in only(Defined, scope.returned) if it.scope is scope]
        is_factory = value.node.name.endswith(("wrapper", "decorator"))
        if is_factory and not made:
            return (Computed(tuple(patch.targets), is_code=True),)
        names = {target.name for target in patch.targets}
        return tuple(
            it
            for it in made
            if is_factory
            or (isinstance(it.node, FUNCTIONS) and self._enter_alone(it).called & names)
        )

    def imports(self, statement: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        conditions = self.tests_leading_here()
        position = Position(scope.file.path, statement.lineno)
        seen = self._scan.import_conditions
        if "ImportError" in self.caught:
            seen.setdefault(position, None)
        elif (earlier := seen.get(position)) is None or len(conditions) < len(earlier):
            seen[position] = conditions
        if scope.file.path in self.asked_files:
            module = source_module(statement) if isinstance(statement, ast.ImportFrom) else ""
            start = module + "." * bool(module.strip("."))
            for alias in statement.names:
                if self.vendor.path(start + alias.name, scope.file.path) in self.asked_files:
                    path = self.vendor.path(start + alias.name, scope.file.path) or ""
                    earlier = self._scan.file_conditions.get(path, conditions)
                    self._scan.file_conditions[path] = min(earlier, conditions, key=len)
