"""Noting each place where a plugin stores into an object that is not its own."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from portkit.python.outline import last_name
from portkit.python.plugin.expressions import Invocation
from portkit.python.plugin.statements import Walker
from portkit.python.plugin.values import (
    Computed,
    Defined,
    Entries,
    Imported,
    Namespace,
    Position,
    Scope,
    Values,
    is_code,
    is_named,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource

_ITSELF = re.compile(r"(self|cls)(\.__dict__)?|vars\(self\)")
_KEEPS_ORIGINAL = re.compile(r"(?i)(?:^|_)(?:orig|original|old|saved|unpatched|upstream)(?:_|$)")
_CHANGES_TABLE = ("append", "extend", "insert", "add", "pop", "remove", "discard", "clear")
_NOT_CODE = ("os.environ", "sys.path", "sys.argv", "sys.meta_path")


@dataclass
class Monkeypatch:
    """One place where the plugin sets an attribute, an item or an entry of `sys.modules`."""

    position: Position
    form: str
    """`attribute`, `item`, `setattr`, `sys.modules`, `call` or `decorator`."""
    targets: list[Imported]
    """The alternatives, as after a guarded import. Empty if the target cannot be followed."""
    written: str
    """The target as the source spells it."""
    values: Values = ()
    key: str | None = None
    conditions: tuple[str, ...] = ()
    probed: frozenset[str] = frozenset()
    """The dotted names whose absence the code around it allows for."""
    reads_first: bool = False
    """The code reads the target before it sets it, and so expects it to exist."""
    everywhere: bool = False
    """It reaches all holders of the name: it changes the object, or its helper rebinds them."""
    calls: dict[ast.AST, set[Imported]] = field(default_factory=dict)
    """For each function among the values, the imported things that it calls."""


@dataclass
class PluginScan:
    """All that was found in a plugin's files."""

    patches: list[Monkeypatch]
    import_conditions: dict[Position, tuple[str, ...] | None]
    """For each import, the tests that lead to it; None if its failure is caught."""
    file_conditions: dict[str, tuple[str, ...]]
    """For each of the plugin's files that another imports, the tests that lead to that."""
    files: list[SourceFile]
    """Those that were asked for, and those that replacements come from."""
    read: set[str]
    """The dotted names that the plugin reads."""
    asked_for: set[str]
    """The attribute names that it gives to `getattr` or `hasattr`, or keeps an original under."""


class StoreFinder(Walker):
    """Finds the sites that are assignments, `setattr` calls or changes to a table."""

    def __init__(
        self,
        files: Sequence[SourceFile],
        vendor: VendorSource,
        is_upstream: Callable[[str], bool],
    ) -> None:
        super().__init__(vendor, is_upstream)
        self.asked_files = {file.path: file for file in files}
        self.sites: list[Monkeypatch] = []

    def store(self, target: ast.Attribute | ast.Subscript, values: Values, scope: Scope) -> None:
        owners = self.evaluate(target.value, scope)
        if isinstance(target, ast.Subscript):
            self._set_item(owners, self.evaluate(target.slice, scope), values, target, scope)
        elif target.attr == "__code__":
            self.add_site(
                "attribute", self._foreign(owners), values, target.value, scope
            ).everywhere = True
        else:
            self._set("attribute", owners, (target.attr,), values, target, scope)

    def change_table(self, table: ast.expr, node: ast.expr, scope: Scope) -> None:
        foreign = self._foreign(self.evaluate(table, scope))
        if tables := [it for it in foreign if it.name != "sys.modules"]:
            self.add_site("item", tables, (), node, scope).everywhere = True

    def is_store(self, call: Invocation, scope: Scope) -> bool:
        """Take note of `setattr`, or of a dict's `update` or `setdefault`, if it is one."""
        node, name = call.node, call.name
        is_setattr = name in ("setattr", "delattr", "__setattr__") and len(call.positional) > 1
        if is_setattr and not only(Defined, call.callee) and not only(str, call.argument(0)):
            if name != "__setattr__" or len(call.positional) == 3:
                names = self.resolve(call.argument(1))
                self._set("setattr", call.argument(0), names, call.argument(2), node, scope)
            return True
        if not isinstance(node.func, ast.Attribute):
            if name == "exec" and not call.callee:
                self.add_site("call", [], (), node, scope)
            return False
        # Only the capitals tell `HOOKS.add` from a Python module's function `add`.
        if name in _CHANGES_TABLE and last_name(node.func.value).isupper():
            self.change_table(node.func.value, node.func.value, scope)
        if name not in ("update", "setdefault", "__setitem__"):
            return False
        if isinstance(node.func.value, ast.Call) and last_name(node.func.value) != "vars":
            return False
        owners = self.evaluate(node.func.value, scope)
        pairs = [((key,), values) for key, values in call.keywords.items() if key != "**"]
        entries: list[tuple[Values, Values]] = [*pairs]
        if name != "update":
            entries.append((call.argument(0), call.argument(1)))
        for table in only(Entries, self.resolve(call.argument(0))) if name == "update" else ():
            entries += zip(table.keys, table.values or (), strict=False)
        for keys, values in entries or [((), ())]:
            self._set_item(owners, keys, values, node, scope)
        return True

    def _set(
        self, form: str, owners: Values, names: Values, values: Values, node: ast.expr, scope: Scope
    ) -> None:
        """Take note that an attribute is set, unless it is plainly the plugin's own business."""
        owners = self.resolve(owners)
        foreign, texts = self._foreign(owners), only(str, names)
        for name in texts:
            if _KEEPS_ORIGINAL.search(name) and (originals := only(Imported, values)):
                self.saved[name] = tuple(originals)
                self.asked_for.add(name)
            if foreign:
                self.add_site(form, [owner.child(name) for owner in foreign], values, node, scope)
        if foreign and texts:
            return
        owner = node.args[0] if isinstance(node, ast.Call) else getattr(node, "value", node)
        is_ours = bool(_ITSELF.fullmatch(ast.unparse(owner))) and not owners
        is_ours = is_ours or any(not isinstance(it, Computed) for it in owners)
        looked_up = any(it.looked_up for it in only(Computed, owners))
        at_top = isinstance(scope.node, ast.Module)
        is_namesake = any(it.name.endswith(tuple(texts)) for it in only(Imported, values))
        suspect = looked_up or at_top or not texts or is_namesake or is_code(self.resolve(values))
        if foreign or (suspect and not is_ours):
            self.add_site(form, [], values, node, scope)

    def _set_item(
        self, owners: Values, keys: Values, values: Values, node: ast.expr, scope: Scope
    ) -> None:
        texts = only(str, self.resolve(keys))
        if is_named(owners, "sys.modules"):
            for name in texts:
                if not self.own_file(name):
                    self.add_site("sys.modules", [Imported(name, name)], values, node, scope)
            if not texts:
                self.add_site("sys.modules", [], values, node, scope)
            return
        for namespace in only(Namespace, owners):
            self._set(
                "attribute",
                namespace.owners,
                tuple(texts),
                values,
                getattr(node, "func", node),
                scope,
            )
        for table in only(Entries, owners):
            if table.values is not None and texts and keys not in table.keys:
                table.keys.append(keys)
                table.values.append(values)
        if foreign := self._foreign(owners):
            patch = self.add_site("item", foreign, values, node, scope)
            patch.key, patch.everywhere = texts[0] if texts else None, True
        elif any(it.looked_up for it in only(Computed, owners)):
            self.add_site("item", [], values, node, scope)

    def _foreign(self, values: Values) -> list[Imported]:
        """Those of the values that are imported from outside the plugin."""
        return [
            value
            for value in only(Imported, self.resolve(values))
            if value.package and not self.own_file(value.package)
            if not value.name.startswith(_NOT_CODE)
        ]

    def add_site(
        self, form: str, targets: list[Imported], values: Values, node: ast.expr, scope: Scope
    ) -> Monkeypatch:
        naming = node.args[:2] if isinstance(node, ast.Call) else [node]
        position = scope.source_of(naming) or Position(scope.file.path, node.lineno)
        if position.path not in self.asked_files:
            position = Position(scope.file.path, node.lineno)
        probed = frozenset().union(*(it.probed for it in (*self.stack, *scope.chain())))
        written = ", ".join(map(ast.unparse, naming[: 2 if form == "setattr" else 1] or [node]))
        patch = Monkeypatch(
            position, form, targets, written, values, None, self.tests_leading_here(), probed
        )
        patch.reads_first = any(it.name in outer.read for it in targets for outer in scope.chain())
        self.sites.append(patch)
        return patch

    def tests_leading_here(self) -> tuple[str, ...]:
        """The tests that lead here, but for those that only ask whether an import worked."""
        texts = (it if isinstance(it, str) else _test_text(it) for it in self.conditions)
        return tuple(text for text in texts if not re.fullmatch(r"\w+ is not None", text))


def _test_text(test: ast.expr) -> str:
    text = ast.unparse(test)
    return f"({text})" if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else text
