"""The definition behind a misuse, in any tree, and the commit that changed it."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

from portkit.git.graph import first_parents
from portkit.git.log import commits_touching
from portkit.git.repo import Repo
from portkit.python.classes import Member, SourceClass, as_class, declared, decorators, is_abstract
from portkit.python.definitions import Found, find_expression, module_statements
from portkit.python.locate import files_defining
from portkit.python.misuses import Misuse, Misuses, override_misfits
from portkit.python.outline import FUNCTIONS, last_name
from portkit.python.project import ModuleLocation
from portkit_runtime._format.layout import module_stem
from portkit_runtime._format.signatures import signature_of

_MOST_LINES_KEPT = 32
_END = 1 << 30
_MOST_COMMITS_WITHOUT_A_BASE = 20
_NOT_OWNERS = {"type", "class", "super", "Unknown", "None", "module", "Self"}


class UsedDefinition:
    """What a misuse at the head refers to. `view` gives the misuses of any commit."""

    def __init__(self, misuse: Misuse, head: Misuses, view: Callable[[str], Misuses]) -> None:
        self.misuse = misuse
        self._head = head
        self._view = view
        self._here = head.project.at(module_stem(misuse.path))
        self._home: ModuleLocation | None = None
        self._module: ModuleLocation | None = None
        self.owner, self.member = self._names()
        if not self.owner and self.call:  # The caller may have a function of the same name.
            called = find_expression(head.project, self._here, self.call.func, _END)
            if isinstance(called, Found) and getattr(called.node, "name", None) == self.member:
                self._home = called.location
        if isinstance(found := self._owner_in(head), SourceClass):
            self._home, self.owner = found.location, found.node.name
        elif found:
            self._module = found
        elif not self.owner and (function := self._named(head, self.member)):
            self._home = function.location

    @cached_property
    def enclosing(self) -> list[ast.AST]:
        """The nodes around the use, outermost first."""
        nodes: list[ast.AST] = []
        body = module_statements(self._head.project, self._here) or []
        first = bisect_left(body, self.misuse.line, key=lambda node: node.end_lineno or 0)
        last = bisect_right(body, self.misuse.line, key=lambda node: node.lineno)
        level: list[ast.AST] = list(body[first:last])
        while level:
            level = [node for node in level if _spans(node, self.misuse.line)]
            nodes += level
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        return nodes

    @property
    def label(self) -> str:
        """The used thing, for a message."""
        if self.member == "__init__":
            return self.owner
        return ".".join(filter(None, (self.owner, self.member)))

    @property
    def takes_nothing(self) -> bool:
        """Whether it is the call of a class in which ty found no constructor."""
        return bool(self.call) and "object" in (self.misuse.owner, self.misuse.member)

    @cached_property
    def owner_class(self) -> SourceClass | None:
        found = self._owner_in(self._head)
        return found if isinstance(found, SourceClass) else None

    @cached_property
    def paths(self) -> list[str]:
        """The files in which the definition is, or would be."""
        line = self._head.classes.ancestors(self.owner_class) if self.owner_class else []
        homes = [self._home, self._module, *(one.location for one in line if one)]
        return list(dict.fromkeys(home.path for home in homes if home))

    def at(self, view: Misuses) -> Member | None:
        """The definition in a tree, if it is there."""
        owner = self._owner_in(view)
        if isinstance(owner, SourceClass):
            return view.classes.member(owner, self.member)
        if owner is None and (own := self.owner_class):  # It is the other side's subclass.
            bases = filter(None, self._head.classes.ancestors(own)[1:])
            there = (self._class_in(view, base.node.name, base.location) for base in bases)
            members = (view.classes.member(base, self.member) for base in there if base)
            return next(filter(None, members), None)
        if owner is not None:
            node = declared(module_statements(view.project, owner) or ()).get(self.member)
            return Member(owner, self.member, node) if node else None
        found = None if self.owner else self._named(view, self.member)
        return Member(found.location, self.member, found.node) if found and found.node else None

    def state(self, view: Misuses) -> object:
        """The one thing about the definition in a tree that decides whether the use fits."""
        kind, parameter = self.misuse.kind, self.misuse.parameter
        member = self.at(view)
        node = member and member.node
        if kind in ("attribute", "union"):
            return member is None
        if kind == "abstract":
            return node is not None and is_abstract(node)
        if kind == "override":
            return parameter in override_misfits(self._override, node)
        if not isinstance(node, FUNCTIONS):
            return None
        signature = signature_of(node.args)
        if kind == "missing":
            given = len(self.call.args) + self._is_bound(node) if self.call else 0
            return parameter in signature.required and parameter not in signature.positional[:given]
        if kind == "unknown":
            named = [argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)]
            return parameter in named or signature.more_keywords
        return signature.positional, signature.more_positional

    def changed_by(self, tip: str, base: str | None) -> str | None:
        """The commit after `base` that made the definition what it is at `tip`."""
        repo = self._head.project.repo
        wanted = self.state(self._view(tip))

        def has_it(commit: str) -> bool:
            return self.state(self._view(commit)) == wanted

        if base is None:
            paths = self.paths
            recent = commits_touching(repo, tip, (), paths, _MOST_COMMITS_WITHOUT_A_BASE)
            older = ((oid, repo.objects.commit(oid).parents[0]) for oid in recent if paths)
            return next((oid for oid, parent in older if not has_it(parent)), None)
        line = repo.shared(_lines_of_history)(tip, base)
        if not line or has_it(base):
            return None
        commit = line[bisect_left(line, True, hi=len(line) - 1, key=has_it)]
        first, *merged = repo.objects.commit(commit).parents or [commit]
        if has_it(first):
            return None
        inside = (self.changed_by(parent, first) for parent in merged if has_it(parent))
        return next(inside, None) or commit

    def _is_bound(self, function: ast.AST) -> bool:
        """Whether the call leaves the function's first argument to Python."""
        if not self.owner or "staticmethod" in decorators(function):
            return False
        return "classmethod" in decorators(function) or not self._is_called_on_a_class

    @cached_property
    def _is_called_on_a_class(self) -> bool:
        holder = getattr(self.call and self.call.func, "value", None)
        found = holder and find_expression(self._head.project, self._here, holder, _END)
        return as_class(found) is not None

    @cached_property
    def _override(self) -> ast.AST | None:
        around = self._head.class_around(self.misuse.path, self.misuse.line)
        return declared(around.node).get(self.misuse.member) if around else None

    def _names(self) -> tuple[str, str]:
        """The owner and the member, from ty's words or else from the code."""
        misuse = self.misuse
        owner, member = misuse.owner, misuse.member
        around = self._head.class_around(misuse.path, misuse.line)
        if around and misuse.kind in ("override", "abstract"):
            base = self._head.overridden(around, member)
            self._home = base and base.location
            return base.name.partition(".")[0] if base else "", member
        if misuse.kind in ("attribute", "union"):
            if around and "Self@" in owner:
                bases = self._head.classes.ancestors(around)[1:] if "super" in owner else []
                chosen = next(filter(None, bases), around)
                self._home = chosen.location
                return chosen.node.name, member
            words = re.findall(r"[A-Za-z_][\w.]*", owner)
            return next((word for word in words if word not in _NOT_OWNERS), owner), member
        if self.takes_nothing and last_name(self.call) != "__init__":
            owner = member = ""
        if not member and self.call:
            member = last_name(self.call)
            if around and member in ("cls", "__init__"):
                bases = self._head.classes.ancestors(around)
                member = next(filter(None, bases[member != "cls" :]), around).node.name
        if not owner and as_class(self._named(self._head, member)):
            return member, "__init__"
        return owner, member

    @cached_property
    def call(self) -> ast.Call | None:
        """The call at fault, if the misuse is one."""
        place = self.misuse.line, self.misuse.column - 1
        for node in reversed(self.enclosing):
            if isinstance(node, ast.Call):
                given: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
                parts = [node] if self.misuse.kind == "missing" else given
                if place in [(part.lineno, part.col_offset) for part in parts]:
                    return node
        return None

    def _owner_in(self, view: Misuses) -> SourceClass | ModuleLocation | None:
        if not self.owner:
            return None
        if self.misuse.kind == "attribute" and self._home is None:
            module = view.project.find(self.owner, self.misuse.path)
            if module.kind in ("module", "package", "namespace"):
                return module
        return self._class_in(view, self.owner.rpartition(".")[2], self._home or self._here)

    def _class_in(self, view: Misuses, name: str, home: ModuleLocation) -> SourceClass | None:
        return view.classes.named(home.path, name) or as_class(self._named(view, name))

    def _named(self, view: Misuses, name: str) -> Found | None:
        """The class or function of that name: where the head has it, as imported, or anywhere."""
        project = view.project
        if not name.isidentifier():
            return None

        def look(stem: str) -> Found | None:
            found = find_expression(project, project.at(stem), ast.Name(name), _END)
            is_defined = isinstance(found, Found) and hasattr(found.node, "decorator_list")
            return found if isinstance(found, Found) and is_defined else None

        for location in filter(None, (self._home, self._here)):
            if found := look(location.stem):
                return found
        paths = files_defining(project, name, near=self.misuse.path)
        if len(paths) > 1:
            paths = [path for path in paths if path in self._imported]
        return look(module_stem(paths[0])) if len(paths) == 1 else None

    @cached_property
    def _imported(self) -> set[str]:
        """The files that the user's file imports, under any name and at any depth."""
        project = self._head.project
        outline = project.sources.outline(self._here.oid) if self._here.oid else None
        found = []
        for one in outline.imports if outline else ():
            module = project.find(one.module, self.misuse.path)
            found += [module, project.child(module, one.name)] if one.name else [module]
        return {location.path for location in found if location.oid}


def _lines_of_history(repo: Repo) -> Callable[[str, str], list[str]]:
    """`first_parents`, asked once for all the findings."""
    return lru_cache(_MOST_LINES_KEPT)(partial(first_parents, repo))


def _spans(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", line) <= line <= getattr(node, "end_lineno", line)
