"""Working out what a plugin's expressions stand for, through its own files and functions."""

from __future__ import annotations

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import resolve_name
from itertools import product

from portkit.python.outline import last_name
from portkit.python.plugin.values import (
    LOOKED_UP,
    Computed,
    Defined,
    Entries,
    Imported,
    Namespace,
    Scope,
    Values,
    either,
    is_code,
    is_named,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource

BINDERS = ("staticmethod", "classmethod", "property")
_KEEPS_SIGNATURE = (
    *("functools.cache", "functools.lru_cache", "contextlib.contextmanager"),
    *("torch.compile", "torch.no_grad", "torch.inference_mode", "triton.jit"),
)
_SPLITS = ("split", "rsplit", "partition", "rpartition")
_BUILTINS = frozenset(dir(builtins))
_MOST_STEPS = 20
_LONGEST_TEXT = 500


@dataclass
class Invocation:
    """A call, with what is known of its parts."""

    node: ast.Call
    callee: Values
    positional: list[Values]
    keywords: dict[str, Values] = field(default_factory=dict)
    decorated: Values = ()
    """The definition below it, if it is a decorator."""

    @property
    def name(self) -> str:
        """The last name of what is called, as it was before any `as`."""
        imported = only(Imported, self.callee)
        return imported[0].name.rpartition(".")[2] if imported else last_name(self.node.func)

    @property
    def arguments(self) -> Values:
        return tuple(it for values in (*self.positional, *self.keywords.values()) for it in values)

    def argument(self, key: int | str) -> Values:
        if isinstance(key, str):
            return self.keywords.get(key, ())
        return self.positional[key] if 0 <= key < len(self.positional) else ()


class Evaluator(ABC):
    """Evaluates expressions. `is_upstream` tells the top-level packages that are not followed."""

    def __init__(self, vendor: VendorSource, is_upstream: Callable[[str], bool]) -> None:
        self.vendor, self.is_upstream = vendor, is_upstream
        self.caught: frozenset[str] = frozenset()
        """The exceptions that are caught around the code at hand."""
        self.read: set[str] = set()
        """The dotted names that the plugin reads anywhere."""
        self.asked_for: set[str] = set()
        """The attribute names that it gives to `getattr` or `hasattr`."""
        self.functions: dict[ast.AST, Defined] = {}
        self.saved: dict[str, Values] = {}
        """The attributes under which the plugin keeps somebody else's objects."""

    @abstractmethod
    def file_scope(self, file: SourceFile) -> Scope:
        """The top-level names of one of the plugin's files."""

    @abstractmethod
    def invoke(self, call: Invocation, scope: Scope) -> Values:
        """What a call returns, other than one of the few that are understood here."""

    @abstractmethod
    def assign(self, target: ast.expr, values: Values, scope: Scope, source: ast.AST) -> None:
        """Bind the target of an assignment, whose value is written as `source`."""

    def evaluate(self, node: ast.AST | None, scope: Scope) -> Values:
        match node:
            case None:
                return ()
            case ast.Constant(value=value):
                return (value,) if isinstance(value, str) else ()
            case ast.Name(id=name):
                return self._named(name, scope)
            case ast.Attribute(value=owner, attr=name):
                found = self.attribute(self.evaluate(owner, scope), name)
                self._note_read(found, scope)
                return found
            case ast.Call():
                return self.call(node, scope)
            case ast.Lambda():
                self.functions[node] = Defined(node, scope)
                return (self.functions[node],)
            case ast.Subscript(value=owner, slice=key):
                return self._item(self.evaluate(owner, scope), key, scope)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return (Entries([self.evaluate(item, scope) for item in items]),)
            case ast.Dict(keys=keys, values=values):
                known = [self.evaluate(key, scope) for key in keys]
                return (Entries(known, [self.evaluate(value, scope) for value in values]),)
            case ast.JoinedStr(values=parts):
                return _joined([self.evaluate(part, scope) for part in parts])
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return _joined([self.evaluate(left, scope), self.evaluate(right, scope)])
            case ast.FormattedValue(value=inner):
                return self.evaluate(inner, scope)
            case ast.NamedExpr(target=target, value=inner):
                self.assign(target, found := self.evaluate(inner, scope), scope, inner)
                return found
            case ast.IfExp(test=test, body=body, orelse=other):
                self.evaluate(test, scope)
                return either(self.evaluate(body, scope), self.evaluate(other, scope))
            case ast.BoolOp(values=parts):
                return either(*(self.evaluate(part, scope) for part in parts))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._comprehension(node.elt, node.generators[0], scope)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.evaluate(child, scope)
        return ()

    def attribute(self, owners: Values, name: str, steps: int = 0) -> Values:
        if name == "__dict__":
            return (Namespace(owners),)
        if name in self.saved:
            return self.saved[name]
        found: list[Values] = []
        for owner in owners:
            if name in ("__func__", "__wrapped__", "__code__", "fget"):
                found.append((owner,))
            elif isinstance(owner, Imported):
                found.append((owner.child(name),))
            elif isinstance(owner, Defined) and isinstance(owner.node, ast.ClassDef):
                found.append(self._member(owner.scope, name, steps))
            elif isinstance(owner, Computed) and owner.looked_up:
                found.append(LOOKED_UP)
        return either(*found) or (LOOKED_UP if name == "__class__" else ())

    def resolve(self, values: Values, steps: int = 0) -> Values:
        """Follow names that were imported from the plugin's own files to what they stand for."""
        return either(
            *(self._own(it, steps) or (it,) if isinstance(it, Imported) else (it,) for it in values)
        )

    def own_file(self, module: str, importer: str = "") -> SourceFile | None:
        is_foreign = not module.startswith(".") and self.is_upstream(module.partition(".")[0])
        return None if is_foreign else self.vendor.file(module, importer)

    def elements(self, values: Values) -> list[Values]:
        """What a loop over the value takes in turn; one unknown item if there is no telling."""
        listed = [key for it in only(Entries, self.resolve(values)) for key in it.keys]
        return listed or [()]

    def call(self, node: ast.Call, scope: Scope, decorated: Values = ()) -> Values:
        owner: Values = ()
        if isinstance(node.func, ast.Attribute):
            owner = self.evaluate(node.func.value, scope)
            callee = self.attribute(owner, node.func.attr)
            self._note_read(callee, scope)
        else:
            callee = self.evaluate(node.func, scope)
        positional: list[Values] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                positional += self.elements(self.evaluate(argument.value, scope))
            else:
                positional.append(self.evaluate(argument, scope))
        keywords = {it.arg or "**": self.evaluate(it.value, scope) for it in node.keywords}
        call = Invocation(node, callee, positional, keywords, decorated)
        found = self._understood(call, owner, scope)
        if found is None:
            scope.called.update(it.name for it in only(Imported, callee))
            return self.invoke(call, scope)
        return found

    def opaque(self, call: Invocation) -> Values:
        """The result of a call whose callee cannot be read."""
        parts = (*call.arguments, *only(Computed, call.callee))
        imported = [
            *only(Imported, parts),
            *(a for c in only(Computed, parts) for a in c.arguments),
        ]
        return (Computed(tuple(dict.fromkeys(imported)), is_code(parts)),)

    def _understood(self, call: Invocation, owner: Values, scope: Scope) -> Values | None:
        """The result of a builtin or a library function that finds or passes on an object."""
        name, first = call.name, call.argument(0)
        is_builtin = isinstance(call.node.func, ast.Name) and not call.callee
        if is_builtin and name in ("getattr", "hasattr"):
            names = only(str, self.resolve(call.argument(1)))
            found = either(*(self.attribute(first, it) for it in names))
            self.asked_for.update(names)
            if name == "hasattr" or len(call.positional) > 2:
                scope.probed.update(it.name for it in only(Imported, self.resolve(found)))
            else:
                self._note_read(found, scope)
            return () if name == "hasattr" else found or (LOOKED_UP if first else ())
        if is_builtin and name in BINDERS:
            return tuple(replace(it, binder=name) for it in only(Defined, self.resolve(first)))
        if is_builtin and name in ("type", "vars", "list", "tuple", "sorted"):
            return {"type": LOOKED_UP, "vars": (Namespace(first),)}.get(name, first)
        if name in ("import_module", "find_spec") or is_named(call.callee, "sys.modules.get"):
            found = _modules(self.resolve(first), scope)
            if any(it.importer for it in only(Imported, found)) and name == "import_module":
                found = _inside(only(str, call.argument(1) + call.argument("package")), found)
            if name != "import_module" or "ImportError" in self.caught:
                scope.probed.update(it.name for it in only(Imported, found))
            return found
        if is_builtin and name == "__import__":
            whole = len(call.positional) > 3 or "fromlist" in call.keywords
            names = only(str, self.resolve(first))
            return _modules(tuple(it if whole else it.partition(".")[0] for it in names), scope)
        # `lru_cache(8)(ours)` names the decorator in an inner call.
        maker = call.node.func.func if isinstance(call.node.func, ast.Call) else None
        makers = only(Imported, self.evaluate(maker, scope) or call.callee)
        if any(it.name in _KEEPS_SIGNATURE for it in makers) and (
            functions := only(Defined, self.resolve(first))
        ):
            return tuple(replace(it, is_decorated=True) for it in functions)
        if is_named(call.callee, "typing.cast"):
            return call.argument(1)
        if is_named(call.callee, "functools.update_wrapper") or (
            isinstance(call.node.func, ast.Call) and last_name(call.node.func) == "wraps"
        ):
            return first
        if name == "__get__" and is_code(owner):
            return (Computed(is_code=True),)
        return self._of_literal(call, owner)

    def _of_literal(self, call: Invocation, owner: Values) -> Values | None:
        """The result of a method of a string, list or dict that is written out."""
        name, first = call.name, call.argument(0)
        if name in _SPLITS and (texts := only(str, owner)) and any(only(str, first)):
            counts = [it.value for it in call.node.args[1:2] if isinstance(it, ast.Constant)]
            limit = [it for it in counts if isinstance(it, int) and name.endswith("split")]
            parts = (getattr(text, name)(max(only(str, first)), *limit) for text in texts)
            return tuple(Entries([(piece,) for piece in pieces]) for pieces in parts)
        if name not in ("items", "keys", "values", "append", "get"):
            return None
        for table in only(Entries, self.resolve(owner)):
            if table.values is None:
                if name == "append" and first not in table.keys:
                    table.keys.append(first)
            elif name == "items":
                pairs = zip(table.keys, table.values, strict=True)
                return (Entries([(Entries(list(pair)),) for pair in pairs]),)
            elif name == "get":
                return _entry(table, first)
            else:
                return (Entries(list(table.keys if name == "keys" else table.values)),)
        return None

    def _named(self, name: str, scope: Scope) -> Values:
        if holder := scope.holder(name):
            return holder.names[name]
        stars = only(Imported, [*scope.chain()][-1].names.get("*", ()))
        if not stars or name in _BUILTINS:
            return ()
        own = either(*(self._own(star.child(name), 0) for star in stars))
        return own or tuple(
            star.child(name) for star in stars if not self.own_file(star.name, star.importer)
        )

    def _note_read(self, found: Values, scope: Scope) -> None:
        names = {it.name for it in only(Imported, found)}
        self.read |= names
        (scope.probed if "AttributeError" in self.caught else scope.read).update(names)

    def _member(self, body: Scope, name: str, steps: int) -> Values:
        if name in body.names or steps > _MOST_STEPS:
            return body.names.get(name, ())
        bases = (self.resolve(base, steps + 1) for base in self.elements(body.names["__bases__"]))
        return next(filter(None, (self.attribute(base, name, steps + 1) for base in bases)), ())

    def _own(self, value: Imported, steps: int) -> Values:
        """What a name inside the plugin stands for; empty for any other, or a file itself."""
        relative = value.name.lstrip(".")
        dots, parts = value.name[: -len(relative) or None], relative.split(".")
        for length in range(len(parts), -1 if dots else 0, -1):
            file = self.own_file(dots + ".".join(parts[:length]), value.importer)
            if file and length < len(parts) and steps < _MOST_STEPS:
                found = self.resolve(self._named_in(file, parts[length], steps), steps + 1)
                for name in parts[length + 1 :]:
                    found = self.resolve(self.attribute(found, name, steps + 1), steps + 1)
                return found
            if file:
                break
        return ()

    def _named_in(self, file: SourceFile, name: str, steps: int) -> Values:
        names = self.file_scope(file).names
        stars = only(Imported, names.get("*", ()))
        if name in names:
            return names[name]
        return either(*(self._own(star.child(name), steps + 5) for star in stars))

    def _item(self, owners: Values, key: ast.expr, scope: Scope) -> Values:
        keys = self.evaluate(key, scope)
        if is_named(owners, "sys.modules"):
            return _modules(self.resolve(keys), scope)
        found = [
            self.attribute(it.owners, k) for it in only(Namespace, owners) for k in only(str, keys)
        ]
        for table in only(Entries, owners):
            if table.values is not None:
                found.append(_entry(table, keys))
            elif isinstance(key, ast.Constant) and isinstance(key.value, int):
                found += table.keys[key.value :][:1]
        if any(self.is_upstream(it.package) for it in only(Imported, owners)):
            found.append(LOOKED_UP)
        return either(*found)

    def _comprehension(self, item: ast.expr, loop: ast.comprehension, scope: Scope) -> Values:
        inner = Scope(scope.file, loop, scope, called=scope.called)
        items = []
        for element in self.elements(self.evaluate(loop.iter, scope)):
            self.assign(loop.target, element, inner, loop.iter)
            items.append(self.evaluate(item, inner))
        return (Entries(items),)


def _modules(names: Values, scope: Scope) -> Values:
    found = (Imported(it, it, scope.file.path * it.startswith(".")) for it in only(str, names))
    return tuple(found) or LOOKED_UP


def _inside(packages: list[str], modules: Values) -> Values:
    """The Python modules that relative names mean, where their package is written out."""
    names = (
        resolve_name(it.name, package)
        for package in packages
        for it in only(Imported, modules)
        if not it.name.startswith("." * (package.count(".") + 2)) and package
    )
    return tuple(Imported(name, name) for name in names) or modules


def _entry(table: Entries, keys: Values) -> Values:
    pairs = zip(table.keys, table.values or (), strict=True)
    return either(*(value for key, value in pairs if set(key) & set(keys)))


def _joined(parts: Sequence[Values]) -> Values:
    """The texts that these parts make end to end."""
    choices = [only(str, part)[: 1 if len(parts) > 4 else None] for part in parts]
    return either(text for it in product(*choices) if len(text := "".join(it)) < _LONGEST_TEXT)
