"""Walking a plugin's statements in order, down every branch and into its own functions."""

from __future__ import annotations

import ast
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from portkit.python.outline import (
    DEFINITIONS,
    FUNCTIONS,
    last_name,
    nested_statements,
    source_module,
)
from portkit.python.plugin.expressions import Evaluator, Invocation
from portkit.python.plugin.values import (
    Computed,
    Defined,
    Entries,
    Imported,
    Position,
    Scope,
    Values,
    either,
    only,
)
from portkit.python.replacements import SourceFile, VendorSource

_DEEPEST_CALL = 8
_MOST_TURNS = 20_000
"""Loop turns and calls that one file's top level, or one function, may lead to."""
_ABSENCE = frozenset({"ImportError", "AttributeError"})
_ONCE_ONLY = re.compile(r"(?i)(?<!dis)patch(ed|_mark)|applied|(?<![a-z])done")
"""A test that only keeps a patch from being made twice."""
_LEAVES = (ast.Return, ast.Continue, ast.Break)


class TooInvolvedError(Exception):
    """Walking some code would take more turns than it is allowed."""


class Walker(Evaluator):
    """Walks statements, and tells a subclass of each store into an attribute or item."""

    def __init__(self, vendor: VendorSource, is_upstream: Callable[[str], bool]) -> None:
        super().__init__(vendor, is_upstream)
        self.conditions: tuple[ast.expr | str, ...] = ()
        """The tests that lead to the statement at hand."""
        self.stack: list[Scope] = []
        self.entered: set[ast.AST] = set()
        self.unfinished: list[Position] = []
        self.turns = 0
        self._files: dict[str, Scope] = {}
        self._calls: dict[object, Scope] = {}

    @abstractmethod
    def store(self, target: ast.Attribute | ast.Subscript, values: Values, scope: Scope) -> None:
        """Take note of an assignment to an attribute or item."""

    @abstractmethod
    def change_table(self, table: ast.expr, node: ast.expr, scope: Scope) -> None:
        """Take note that `node` changes the entries of `table`, other than by setting a key."""

    @abstractmethod
    def imports(self, statement: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        """Take note of an import."""

    def file_scope(self, file: SourceFile) -> Scope:
        if file.path not in self._files:
            scope = self._files[file.path] = Scope(file, file.tree)
            with self.afresh(Position(file.path, 1)):
                self.stack = [scope]
                self._block(file.tree.body, scope)
        return self._files[file.path]

    @contextmanager
    def afresh(self, start: Position) -> Iterator[None]:
        """Walk something as if nothing led to it. If it is too involved, add it to `unfinished`."""
        before = self.conditions, self.caught, self.stack, self.turns
        self.conditions, self.caught, self.stack, self.turns = (), frozenset(), [], 0
        try:
            yield
        except (TooInvolvedError, RecursionError):
            self.unfinished.append(start)
        finally:
            self.conditions, self.caught, self.stack, self.turns = before

    def invoke(self, call: Invocation, scope: Scope) -> Values:
        callees = only(Defined, self.resolve(call.callee))
        functions = [it for it in callees if not isinstance(it.node, ast.ClassDef)]
        if not functions or len(self.stack) > _DEEPEST_CALL:
            return self.opaque(call)
        caller = scope.source_of([call.node]) or Position(scope.file.path, call.node.lineno)
        returned: list[Values] = []
        for function in functions:
            inner = self.enter(function, call.positional, call.keywords, caller)
            scope.called |= inner.called
            scope.probed |= inner.probed
            returned.append(inner.returned)
        return either(*returned) or self.opaque(call)

    def enter(
        self,
        function: Defined,
        positional: Sequence[Values] = (),
        keywords: dict[str, Values] | None = None,
        caller: Position | None = None,
        again: bool = False,
    ) -> Scope:
        """Walk a function's body with these arguments. A call that tells it nothing is reused."""
        node = function.node
        assert not isinstance(node, ast.ClassDef)
        names = [it.arg for it in (*node.args.posonlyargs, *node.args.args)]
        if "classmethod" in map(last_name, getattr(node, "decorator_list", ())):
            positional = [(), *positional]
        given = dict(zip(names, positional, strict=False)) | (keywords or {})
        given = {name: values for name, values in given.items() if _tells_something(values)}
        key = function, self.caught, caller if given else None, tuple(given.items())
        if key in self._calls and not again:
            return self._calls[key]
        self._turn()
        scope = Scope(function.scope.file, node, function.scope, given=set(given), caller=caller)
        self._calls[key] = scope
        scope.names = {it.arg: () for it in ast.walk(node.args) if isinstance(it, ast.arg)}
        defaults = [
            *zip(reversed(names), reversed(node.args.defaults), strict=False),
            *zip((it.arg for it in node.args.kwonlyargs), node.args.kw_defaults, strict=True),
        ]
        scope.names |= {name: self.evaluate(it, function.scope) for name, it in defaults} | given
        self.entered.add(node)
        self.stack.append(scope)
        if isinstance(node, ast.Lambda):
            scope.returned = self.evaluate(node.body, scope)
        else:
            self._block(node.body, scope)
        self.stack.pop()
        return scope

    def assign(self, target: ast.expr, values: Values, scope: Scope, source: ast.AST) -> None:
        if isinstance(target, ast.Name):
            if scope.source_of([source]):
                scope.caller = scope.caller or scope.source_of([source])
                scope.given.add(target.id)
            scope.bind(target.id, values)
        elif isinstance(target, (ast.Tuple, ast.List)):
            rows = [it.keys for it in only(Entries, values) if len(it.keys) == len(target.elts)]
            for index, part in enumerate(target.elts):
                self.assign(part, either(*(row[index] for row in rows)), scope, source)
        elif isinstance(target, (ast.Attribute, ast.Subscript)):
            self.store(target, values, scope)

    def _turn(self) -> None:
        self.turns += 1
        if self.turns > _MOST_TURNS:
            raise TooInvolvedError

    def _block(self, body: Iterable[ast.AST], scope: Scope) -> None:
        conditions = self.conditions
        for statement in body:
            self._statement(statement, scope)
            if isinstance(statement, ast.If):
                self.conditions += _needed_to_go_on(statement)
        self.conditions = conditions

    def _statement(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._define(node, scope)
            case ast.Assign(targets=targets, value=value):
                values = self.evaluate(value, scope)
                for target in targets:
                    self.assign(target, values, scope, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self.assign(target, self.evaluate(value, scope), scope, value)
            case ast.AugAssign(target=target, value=value):
                self.evaluate(value, scope)
                if not isinstance(target, ast.Name):
                    self.assign(target, (), scope, value)
            case ast.Delete(targets=targets):
                for target in targets:
                    if isinstance(target, ast.Attribute):
                        self.assign(target, (), scope, target)
                    elif isinstance(target, ast.Subscript):
                        self.change_table(target.value, target, scope)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                scope.outer.update(names)
            case ast.Return(value=value):
                scope.returned = either(scope.returned, self.evaluate(value, scope))
            case ast.If() | ast.Assert():
                probed = set(scope.probed)
                if isinstance(node, ast.If):
                    self._if(node, scope)
                else:
                    self.evaluate(node.test, scope)
                if scope.probed != probed and not any(map(_passes_answer_on, ast.walk(node))):
                    scope.probed &= probed
            case ast.Match(subject=subject, cases=cases):
                self.evaluate(subject, scope)
                tests = (f"{ast.unparse(subject)} matches {ast.unparse(c.pattern)}" for c in cases)
                self._branches([("", []), *zip(tests, (c.body for c in cases), strict=True)], scope)
            case ast.For(target=target, iter=items) | ast.AsyncFor(target=target, iter=items):
                self._loop(target, items, node.body, scope)
                self._block(node.orelse, scope)
            case ast.With() | ast.AsyncWith():
                self._with(node, scope)
            case _ if hasattr(node, "handlers"):
                self._try(node, scope)
            case _:
                self.evaluate(node, scope)
                self._block(nested_statements(node), scope)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        self.imports(node, scope)
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module = source_module(node)
                whole = Imported(module, module, scope.file.path if node.level else "")
                name, value = alias.name, whole if alias.name == "*" else whole.child(alias.name)
                reached = value.name
            else:
                name, reached = alias.name.partition(".")[0], alias.name
                value = Imported(reached, reached) if alias.asname else Imported(name, name)
            earlier = scope.names.get(name, ()) if name == "*" else ()
            scope.bind(alias.asname or name, (*earlier, value))
            if "ImportError" in self.caught:
                scope.probed.add(reached)
            elif isinstance(node, ast.ImportFrom):
                scope.read.add(reached)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope
    ) -> None:
        if isinstance(node, FUNCTIONS):
            defined = self.functions[node] = Defined(node, scope)
        else:
            defined = Defined(node, Scope(scope.file, node, scope))
            bases = Entries([self.evaluate(base, scope) for base in node.bases])
            defined.scope.names["__bases__"] = (bases,)
            self._block(node.body, defined.scope)
        for decorator in reversed(node.decorator_list):
            if isinstance(decorator, ast.Call):
                callee = self.call(decorator, scope, decorated=(defined,))
            else:
                callee = self.evaluate(decorator, scope)
            applied = ast.copy_location(ast.Call(ast.Constant(None), [], []), decorator)
            self.invoke(Invocation(applied, callee, [(defined,)]), scope)
        scope.bind(node.name, (defined,))

    def _if(self, node: ast.If, scope: Scope) -> None:
        test = node.test
        self.evaluate(test, scope)
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
            # `if name in TABLE`, as in an import hook, runs for each of the table's keys.
            unknown = isinstance(test.left, ast.Name) and not self.evaluate(test.left, scope)
            if unknown and only(Entries, self.evaluate(test.comparators[0], scope)):
                self._loop(test.left, test.comparators[0], node.body, scope)
                scope.names[last_name(test.left)] = ()
                self._block(node.orelse, scope)
                return
        self._branches([(test, node.body), (_opposite(test), node.orelse)], scope)

    def _branches(
        self, arms: Sequence[tuple[ast.expr | str, Sequence[ast.AST]]], scope: Scope
    ) -> None:
        """Walk each arm from the same start. Afterwards a name may be what any arm left it."""
        before, conditions, ends = scope.names, self.conditions, []
        for test, body in arms:
            scope.names = dict(before)
            if body:
                self.conditions = (*conditions, test)
                self._block(body, scope)
            ends.append(scope.names)
        self.conditions, scope.names = conditions, ends[0]
        for names in ends[1:]:
            for name, values in names.items():
                if scope.names.setdefault(name, values) is not values:
                    scope.names[name] = either(scope.names[name], values)

    def _loop(self, target: ast.expr, items: ast.expr, body: list[ast.stmt], scope: Scope) -> None:
        for element in dict.fromkeys(self.elements(self.evaluate(items, scope))):
            self._turn()
            self.assign(target, element, scope, items)
            self._block(body, scope)

    def _with(self, node: ast.With | ast.AsyncWith, scope: Scope) -> None:
        kinds: list[ast.expr | None] = []
        for item in node.items:
            self.conditions += ("its `with` block is running",)
            self.evaluate(call := item.context_expr, scope)
            self.conditions = self.conditions[:-1]
            if isinstance(call, ast.Call) and last_name(call) == "suppress":
                kinds += call.args
            if item.optional_vars:
                self.assign(item.optional_vars, (), scope, call)
        self._catching(kinds, node.body, scope)

    def _try(self, node: ast.AST, scope: Scope) -> None:
        body, handlers, orelse, last = (
            getattr(node, part) for part in ("body", "handlers", "orelse", "finalbody")
        )
        quiet = [it.type for it in handlers if not isinstance(it.body[-1], ast.Raise)]
        self._catching(quiet, body, scope)
        self._block(orelse, scope)
        if handlers:
            arms = [("the `try` before it fails", handler.body) for handler in handlers]
            self._branches([("", []), *arms], scope)
        self._block(last, scope)

    def _catching(self, kinds: list[ast.expr | None], body: list[ast.stmt], scope: Scope) -> None:
        names = {last_name(part) for it in kinds for part in ast.walk(it or ast.Name("Exception"))}
        if "ModuleNotFoundError" in names:
            names.add("ImportError")
        before = self.caught
        self.caught |= _ABSENCE if names & {"Exception", "BaseException"} else _ABSENCE & names
        self._block(body, scope)
        self.caught = before


def _opposite(test: ast.expr) -> ast.expr:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return inner
        case ast.Compare(left=left, ops=[ast.Is()], comparators=right):
            return ast.Compare(left, [ast.IsNot()], right)
        case ast.Compare(left=left, ops=[ast.IsNot()], comparators=right):
            return ast.Compare(left, [ast.Is()], right)
    return ast.UnaryOp(ast.Not(), test)


def _needed_to_go_on(node: ast.If) -> tuple[ast.expr, ...]:
    """What must hold for the code after an `if` to run, as one of its arms leaves early."""
    if isinstance(node.body[-1], _LEAVES):
        needed = _opposite(node.test)
    elif node.orelse and isinstance(node.orelse[-1], _LEAVES):
        needed = node.test
    else:
        return ()
    return () if _ONCE_ONLY.search(ast.unparse(needed)) else (needed,)


def _passes_answer_on(node: ast.AST) -> bool:
    """Whether, inside an `if`, it lets the test guard the code after that `if` too."""
    if isinstance(node, ast.Assign):
        return isinstance(node.value, ast.Constant) or isinstance(node.targets[0], ast.Attribute)
    return isinstance(node, (*_LEAVES, *DEFINITIONS, ast.NamedExpr))


def _tells_something(values: Values) -> bool:
    """Whether an argument could help to name a target or a replacement."""
    return any(not isinstance(it, Computed) or it.is_code or it.looked_up for it in values)
