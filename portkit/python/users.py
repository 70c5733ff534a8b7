"""Find the unchanged files that may use a definition that a range changed."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from portkit.git.trees import read_file
from portkit.model import Edit
from portkit.python.abridge import Functions
from portkit.python.classes import Classes, SourceClass, assigned, declared, decorators, heading
from portkit.python.definitions import module_statements
from portkit.python.mentions import files_naming
from portkit.python.outline import DEFINITIONS, FUNCTIONS
from portkit.python.project import Project
from portkit.python.texts import Texts
from portkit.text import to_text
from portkit_runtime._format.layout import module_stem
from portkit_runtime._format.signatures import misfits, signature_of

_CLASS = re.compile(r"class (\w+)(?:\[.*\])?\(([^:]*)\):")


def affected_users(base: Project, head: Project, edits: Sequence[Edit]) -> set[str]:
    """The files that name something whose interface `edits` change. It errs to more."""
    names: set[str] = set()
    called: set[str] = set()
    inherited: set[str] = set()
    for path in (path for path, old, _ in edits if old and old.is_file):
        location = base.at(module_stem(path))
        if _differ_only_in_functions(base, location.oid, head.at(location.stem).oid):
            continue
        before = declared(module_statements(base, location) or ())
        after = declared(module_statements(head, head.at(location.stem)) or ())
        for name, old in before.items():
            new = after.get(name)
            if _breaks_uses(old, new):
                names.add(name)
            if isinstance(old, ast.ClassDef):
                members = _changed_members(base, SourceClass(location, old), new)
                names.update(member for member in members if not member.startswith("__"))
                if "__init__" in members:
                    called.add(name)
                if not isinstance(new, ast.ClassDef) or _headings(old) != _headings(new):
                    inherited.add(name)
    # A subclass passes a changed constructor on under its own name.
    names |= descendants(head, called)[0]
    return descendants(head, inherited)[1].union(files_naming(head, names))


def descendants(project: Project, bases: set[str]) -> tuple[set[str], set[str]]:
    """The names of `bases` and all that derive from them, and the files of the latter."""
    names = set(bases)
    paths: set[str] = set()
    while bases:
        found = {
            path: subclasses(to_text(read_file(project.repo, project.tree, path) or b""), bases)
            for path in files_naming(project, bases)
        }
        paths.update(path for path, derived in found.items() if derived)
        bases = {name for derived in found.values() for name in derived} - names
        names |= bases
    return names, paths


def subclasses(source: str, bases: set[str]) -> list[str]:
    """The names of the classes in `source` that list one of `bases`."""
    headers = _CLASS.findall(source)
    return [name for name, listed in headers if bases & set(re.findall(r"\w+", listed))]


def _differ_only_in_functions(project: Project, *oids: str) -> bool:
    """Whether two blobs are the same but for the bodies of their top-level functions."""
    if not all(oids):
        return False
    old, new = project.repo.shared(Texts).read_many(oids)
    return Functions(old).without_bodies() == Functions(new).without_bodies()


def _breaks_uses(old: ast.AST, new: ast.AST | None) -> bool:
    if isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS):
        before, after = signature_of(old.args), signature_of(new.args)
        return decorators(old) != decorators(new) or bool(misfits(after, before, after))
    if isinstance(old, ast.ImportFrom) and isinstance(new, ast.ImportFrom):
        return old.module != new.module
    return new is None or isinstance(old, DEFINITIONS) != isinstance(new, DEFINITIONS)


def _changed_members(base: Project, owner: SourceClass, new: ast.AST | None) -> set[str]:
    """The members of a class whose uses may break."""
    before = _members(owner.node)
    if not isinstance(new, ast.ClassDef):
        return {"__init__", *before}
    after = _members(new)
    changed = {name for name, node in before.items() if _breaks_uses(node, after.get(name))}
    changed |= {"__init__"} & (after.keys() - before)
    if heading(owner.node) != heading(new):  # What it inherited may be gone.
        line = filter(None, Classes(base).ancestors(owner)[1:])
        changed.update({name for one in line for name in _members(one.node)} - after.keys())
        changed.add("__init__")
    fields = [_fields(node) for node in (owner.node, new)]
    if fields[1][: len(fields[0])] != fields[0] or any(
        must for _, must in fields[1][len(fields[0]) :]
    ):
        changed.add("__init__")
    return changed


def _members(node: ast.ClassDef) -> dict[str, ast.AST]:
    return assigned(node) | declared(node)


def _fields(node: ast.ClassDef) -> list[tuple[str, bool]]:
    """Each annotated name in a class's body, and whether it may have no default."""
    return [
        (name, statement.value is None or isinstance(statement.value, ast.Call))
        for name, statement in declared(node).items()
        if isinstance(statement, ast.AnnAssign)
    ]


def _headings(node: ast.ClassDef) -> list[str]:
    return [heading(one) for one in (node, *node.body) if isinstance(one, DEFINITIONS)]
