"""The calls, attributes, overrides and subclasses of one tree that do not fit their definitions."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from portkit.git.trees import lookup
from portkit.python.classes import Classes, Member, SourceClass, declared, decorators, is_abstract
from portkit.python.implied_types import ADDED_BY_DECORATORS
from portkit.python.outline import FUNCTIONS, last_name
from portkit.python.project import Project
from portkit.python.reach import Reach
from portkit.python.texts import Texts
from portkit.python.ty import Diagnostic, Ty, TyError
from portkit_runtime._format.signatures import misfits, signature_of

MisuseKind = Literal[
    "missing", "surplus", "unknown", "repeated", "attribute", "union", "override", "abstract"
]

_KINDS: dict[str, MisuseKind] = {
    "missing-argument": "missing",
    "too-many-positional-arguments": "surplus",
    "unknown-argument": "unknown",
    "positional-only-parameter-as-kwarg": "unknown",
    "parameter-already-assigned": "repeated",
    "missing-attribute": "attribute",
    "missing-union-attribute": "union",
    "incompatible-method-override": "override",
}
_SUBCLASS = re.compile(rb"class[\s\\]+[^\s:(\[]+[\s\\]*[(\[]")
_QUOTED = re.compile(r"`([^`]*)`")
_CALLEE = re.compile(r" (?:of|to) (?:[a-z]+ )*`([\w.]+)`(?::|$)")


class Misuse(NamedTuple):
    """One use that does not fit. A call that lacks two arguments is two of these."""

    kind: MisuseKind
    path: str
    line: int
    owner: str
    """The class or module of the member, as far as ty names one."""
    member: str
    """The function, attribute or method that is used."""
    parameter: str = ""
    column: int = 0
    clause: str = ""
    """How an override differs from its base."""

    @property
    def key(self) -> tuple[str, ...]:
        """What identifies it in any version of its file."""
        owner = self.owner if self.kind in ("union", "override", "abstract") else ""
        return self.kind, owner, self.member, self.parameter


class Misuses:
    """Lists the misuses in one tree."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.classes = Classes(project)
        self._lines: dict[str, list[bytes]] = {}
        self._classes_by_line: dict[str, dict[int, SourceClass]] = {}

    def lines(self, path: str) -> list[bytes]:
        if path not in self._lines:
            self._lines[path] = [line.rstrip() for line in self._text(path).splitlines()]
        return self._lines[path]

    def typed(self, paths: Collection[str], reach: Reach) -> list[Misuse]:
        """Those that ty finds, given the `reach` of the files."""
        if not paths:
            return []
        found = self.project.repo.shared(Ty).check(self.project, paths, reach, _KINDS)
        return list(dict.fromkeys(misuse for one in found for misuse in self._read(one)))

    def abstract(self, paths: Collection[str]) -> list[Misuse]:
        """The abstract methods that classes lack, unless they say that they are abstract too."""
        return [
            Misuse("abstract", path, owner.node.lineno, owner.node.name, name)
            for path in paths
            if _SUBCLASS.search(self._text(path))
            for owner in self.classes.in_file(path)
            if not _says_abstract(owner.node)
            for name in self.classes.unimplemented(owner)
        ]

    def class_around(self, path: str, line: int) -> SourceClass | None:
        if path not in self._classes_by_line:
            self._classes_by_line[path] = {
                number: one
                for one in self.classes.in_file(path)
                for number in range(one.node.lineno, (one.node.end_lineno or 0) + 1)
            }
        return self._classes_by_line[path].get(line)

    def overridden(self, owner: SourceClass, name: str) -> Member | None:
        """The nearest base's method of that name."""
        bases = filter(None, self.classes.ancestors(owner)[1:])
        return next(
            (self.classes.member(base, name) for base in bases if name in declared(base.node)), None
        )

    def _text(self, path: str) -> bytes:
        repo = self.project.repo
        entry = lookup(repo, self.project.tree, path)
        return repo.shared(Texts).read(entry.oid) if entry and entry.is_file else b""

    def _read(self, found: Diagnostic) -> Iterator[Misuse]:
        kind, message = _KINDS[found.rule], found.message
        quoted = _QUOTED.findall(message)
        misuse = Misuse(kind, found.path, found.line, "", "", column=found.column)
        if not quoted and kind in ("override", "union"):
            raise TyError(f"ty's output is not understood: {message}")
        if kind == "override":
            yield from self._misfits(misuse._replace(member=quoted[0]))
        elif kind == "union":
            absent = _QUOTED.findall(message.partition(" in union ")[0])[1:]
            if "not defined on" in message and quoted[0] not in ADDED_BY_DECORATORS:
                owners = (owner for owner in absent if owner != "None")
                yield from (misuse._replace(owner=owner, member=quoted[0]) for owner in owners)
        elif kind == "attribute":
            named = re.search(r"(?:attribute|member) `(\w+)`", message)
            owner = next((text for text in quoted if not named or text != named[1]), "None")
            if named and owner not in ("None", "object") and named[1] not in ADDED_BY_DECORATORS:
                yield misuse._replace(owner=owner, member=named[1], line=found.end_line)
        else:
            callee = _CALLEE.search(message)
            owner, _, member = callee[1].rpartition(".") if callee else ("", "", "")
            parameters = _QUOTED.findall(message[: callee.start()] if callee else message)
            for parameter in parameters or [""]:
                yield misuse._replace(owner=owner, member=member, parameter=parameter)

    def _misfits(self, misuse: Misuse) -> Iterator[Misuse]:
        """One for each parameter at fault. An override that differs only in types has none."""
        if owner := self.class_around(misuse.path, misuse.line):
            ours = declared(owner.node).get(misuse.member)
            theirs = self.overridden(owner, misuse.member)
            for name, clause in override_misfits(ours, theirs and theirs.node).items():
                yield misuse._replace(owner=owner.node.name, parameter=name, clause=clause)


def override_misfits(ours: ast.AST | None, theirs: ast.AST | None) -> dict[str, str]:
    """Each parameter through which a call that suits `theirs` fails in `ours`, with a clause."""
    if not (isinstance(ours, FUNCTIONS) and isinstance(theirs, FUNCTIONS)):
        return {}
    own, base = (
        signature_of(node.args, skip="staticmethod" not in decorators(node))
        for node in (ours, theirs)
    )
    names = {*own.positional, *own.keywords, *base.positional, *base.keywords, "args", "kwargs"}
    found = {
        name: clause.replace("upstream", "the base")
        for clause in misfits(own, base, own)
        for name in re.findall(r"\w+", clause)
        if name in names
    }
    if type(ours) is not type(theirs):
        found["async"] = "only one of them is async"
    return found


def _says_abstract(node: ast.ClassDef) -> bool:
    named = {last_name(part) for part in (*node.bases, *(k.value for k in node.keywords))}
    return bool(named & {"ABCMeta", "Protocol"}) or any(map(is_abstract, node.body))
