"""Finding each place where a plugin changes an object that is not its own."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from portkit.python.outline import FUNCTIONS, last_name, source_module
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
    either,
    is_code,
    is_named,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource
from portkit.settings import PatchHelper

_DOTTED = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*)*")
_PATCHING = re.compile(
    r"(?i)(?<!dis)(?<!un)patch(?!es|ed|ify|_?(?:embed|size))|^wrap_(?:function|object)"
)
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


def scan_plugin(
    files: Sequence[SourceFile],
    vendor: VendorSource,
    is_upstream: Callable[[str], bool],
    helpers: Sequence[PatchHelper] = (),
) -> PluginScan:
    """Find the monkeypatches in `files`, following names into the rest of `vendor`."""
    return _SiteFinder(files, vendor, is_upstream, helpers).scan()


class _SiteFinder(Walker):
    def __init__(
        self,
        files: Sequence[SourceFile],
        vendor: VendorSource,
        is_upstream: Callable[[str], bool],
        helpers: Sequence[PatchHelper],
    ) -> None:
        super().__init__(vendor, is_upstream)
        self._asked = {file.path: file for file in files}
        self._helpers = {helper.name.rpartition(".")[2]: helper for helper in helpers}
        self._found: list[Monkeypatch] = []
        self._scan = PluginScan([], {}, {}, [], self.read, self.asked_for)

    def scan(self) -> PluginScan:
        for file in self._asked.values():
            self.file_scope(file)
        self._enter_the_rest()
        merged: dict[object, Monkeypatch] = {}
        for patch in self._found:
            first = merged.setdefault((patch.position, *patch.targets, patch.key), patch)
            first.values = either(first.values, patch.values)
            first.conditions = min(first.conditions, patch.conditions, key=len)
            first.probed &= patch.probed
        patches = [it for it in merged.values() if it.position.path in self._asked]
        files = dict(self._asked)
        for patch in patches:
            self._follow_replacements(patch)
            files |= {it.scope.file.path: it.scope.file for it in only(Defined, patch.values)}
        patches += [
            Monkeypatch(position, "attribute", [], "code that is too involved to follow")
            for position in dict.fromkeys(self.unfinished)
            if position.path in self._asked
        ]
        patches.sort(key=lambda patch: patch.position)
        return replace(self._scan, patches=patches, files=list(files.values()))

    def _enter_the_rest(self) -> None:
        """Walk the functions that no call has reached, callers first, so that guards are seen."""
        nodes = (node for file in self._asked.values() for node in ast.walk(file.tree))
        called = {last_name(node) for node in nodes if isinstance(node, ast.Call)}
        while waiting := [
            function
            for node, function in self.functions.items()
            if node not in self.entered and function.scope.file.path in self._asked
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
        conditions = self._conditions()
        position = Position(scope.file.path, statement.lineno)
        seen = self._scan.import_conditions
        if "ImportError" in self.caught:
            seen.setdefault(position, None)
        elif (earlier := seen.get(position)) is None or len(conditions) < len(earlier):
            seen[position] = conditions
        if scope.file.path in self._asked:
            module = source_module(statement) if isinstance(statement, ast.ImportFrom) else ""
            start = module + "." * bool(module.strip("."))
            for alias in statement.names:
                if self.vendor.path(start + alias.name, scope.file.path) in self._asked:
                    path = self.vendor.path(start + alias.name, scope.file.path) or ""
                    earlier = self._scan.file_conditions.get(path, conditions)
                    self._scan.file_conditions[path] = min(earlier, conditions, key=len)

    def store(self, target: ast.Attribute | ast.Subscript, values: Values, scope: Scope) -> None:
        owners = self.evaluate(target.value, scope)
        if isinstance(target, ast.Subscript):
            self._set_item(owners, self.evaluate(target.slice, scope), values, target, scope)
        elif target.attr == "__code__":
            self._add(
                "attribute", self._foreign(owners), values, target.value, scope
            ).everywhere = True
        else:
            self._set("attribute", owners, (target.attr,), values, target, scope)

    def change_table(self, table: ast.expr, node: ast.expr, scope: Scope) -> None:
        foreign = self._foreign(self.evaluate(table, scope))
        if tables := [it for it in foreign if it.name != "sys.modules"]:
            self._add("item", tables, (), node, scope).everywhere = True

    def invoke(self, call: Invocation, scope: Scope) -> Values:
        if helper := self._helpers.get(call.name):
            # Its own `setattr` is accounted for by its calls.
            self.entered.update(n for n in self.functions if getattr(n, "name", "") == call.name)
            self._add_named(call, helper, scope)
            return ()
        if self._is_store(call, scope):
            return ()
        before = len(self._found)
        helper = self._guessed_helper(call)
        if helper and call.decorated:
            self._add_named(call, helper, scope)
            self.entered.update(it.node for it in only(Defined, self.resolve(call.callee)))
            return ()
        result = super().invoke(call, scope)
        if helper and not any(patch.targets for patch in self._found[before:]):
            del self._found[before:]
            self._add_named(call, helper, scope)
        if not only(Defined, call.callee) and call.name not in ("wraps", "signature", "isinstance"):
            scope.called.update(it.name for it in only(Imported, call.arguments))
        return result

    def _is_store(self, call: Invocation, scope: Scope) -> bool:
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
                self._add("call", [], (), node, scope)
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

    def _guessed_helper(self, call: Invocation) -> PatchHelper | None:
        """How a call that no setting describes seems to name a target, if it does."""
        arguments = [self.resolve(it) for it in (*call.positional, *call.keywords.values())[:3]]
        keys: list[int | str] = [*range(len(call.positional)), *call.keywords]
        names = [any(map(_DOTTED.fullmatch, only(str, it))) for it in (*arguments, (), ())]
        says_patch = bool(_PATCHING.search(call.name)) or (
            call.name == "object" and bool(_PATCHING.search(ast.unparse(call.node.func)))
        )
        first = (
            [*only(str, arguments[0]), *(i.name for i in only(Imported, arguments[0]))]
            if keys
            else []
        )
        in_upstream = any(self.is_upstream(re.split("[.:]", it)[0]) for it in first)
        length = 2 if names[1] and not (names[0] and len(keys) == 2 and not call.decorated) else 1
        replacement = keys[length] if len(keys) > length and not call.decorated else None
        gives_code = bool(call.decorated) or any(map(is_code, arguments[length:]))
        is_dotted = length == 2 or any(re.search("[.:]", it) for it in first)
        if names[0]:
            fits = is_dotted and (says_patch or (in_upstream and gives_code))
        elif first:
            fits = says_patch and (length == 2 or bool(call.decorated))
        else:
            fits = says_patch and gives_code and bool(keys) and not is_code(arguments[0])
        return PatchHelper(call.name, keys[:length], replacement) if fits else None

    def _add_named(self, call: Invocation, helper: PatchHelper, scope: Scope) -> None:
        """Add the site of a call or decorator that names its target."""
        first, *rest = (self.resolve(call.argument(key)) for key in helper.target)
        texts = [it.partition(":") for it in only(str, first) if _DOTTED.fullmatch(it)]
        targets = only(Imported, first) + [
            Imported(f"{module}.{name}" if name else module, module if name else "")
            for module, _, name in texts
        ]
        for names in rest:
            targets = [target.child(name) for target in targets for name in only(str, names)]
        values = call.decorated
        if not values:
            given = len(helper.target) if helper.replacement is None else helper.replacement
            values = call.argument(given)
        elif isinstance(call.node.args[0] if call.node.args else None, (ast.Name, ast.Attribute)):
            # `@patch(Class)` sets the member that has the function's name.
            name = getattr(only(Defined, values)[0].node, "name", "")
            if not (rest or texts) and all(
                it.name.rpartition(".")[2][:1].isupper() for it in targets
            ):
                targets = [target.child(name) for target in targets]
        if any(
            k.arg and k.arg.startswith("create") and getattr(k.value, "value", 0) is True
            for k in call.node.keywords
        ):
            scope.probed.update(target.name for target in targets)
        form = "decorator" if call.decorated else "call"
        self._add(form, targets, values, call.node, scope).everywhere = helper.everywhere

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
                self._add(form, [owner.child(name) for owner in foreign], values, node, scope)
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
            self._add(form, [], values, node, scope)

    def _set_item(
        self, owners: Values, keys: Values, values: Values, node: ast.expr, scope: Scope
    ) -> None:
        texts = only(str, self.resolve(keys))
        if is_named(owners, "sys.modules"):
            for name in texts:
                if not self.own_file(name):
                    self._add("sys.modules", [Imported(name, name)], values, node, scope)
            if not texts:
                self._add("sys.modules", [], values, node, scope)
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
            patch = self._add("item", foreign, values, node, scope)
            patch.key, patch.everywhere = texts[0] if texts else None, True
        elif any(it.looked_up for it in only(Computed, owners)):
            self._add("item", [], values, node, scope)

    def _foreign(self, values: Values) -> list[Imported]:
        """Those of the values that are imported from outside the plugin."""
        return [
            value
            for value in only(Imported, self.resolve(values))
            if value.package and not self.own_file(value.package)
            if not value.name.startswith(_NOT_CODE)
        ]

    def _add(
        self, form: str, targets: list[Imported], values: Values, node: ast.expr, scope: Scope
    ) -> Monkeypatch:
        naming = node.args[:2] if isinstance(node, ast.Call) else [node]
        position = scope.source_of(naming) or Position(scope.file.path, node.lineno)
        if position.path not in self._asked:
            position = Position(scope.file.path, node.lineno)
        probed = frozenset().union(*(it.probed for it in (*self.stack, *scope.chain())))
        written = ", ".join(map(ast.unparse, naming[: 2 if form == "setattr" else 1] or [node]))
        patch = Monkeypatch(
            position, form, targets, written, values, None, self._conditions(), probed
        )
        patch.reads_first = any(it.name in outer.read for it in targets for outer in scope.chain())
        self._found.append(patch)
        return patch

    def _conditions(self) -> tuple[str, ...]:
        """The tests that lead here, but for those that only ask whether an import worked."""
        texts = (it if isinstance(it, str) else _test_text(it) for it in self.conditions)
        return tuple(text for text in texts if not re.fullmatch(r"\w+ is not None", text))


def _test_text(test: ast.expr) -> str:
    text = ast.unparse(test)
    return f"({text})" if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else text
