"""Find the unchanged files that may use a definition that a range changed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from portkit.git.search import files_matching
from portkit.git.trees import read_file
from portkit.model import Edit
from portkit.python.classes import Classes, SourceClass, assigned, declared, decorators, heading
from portkit.python.definitions import module_statements
from portkit.python.outline import FUNCTIONS
from portkit.python.project import Project
from portkit.text import to_text
from portkit_runtime._format.layout import module_stem
from portkit_runtime._format.signatures import misfits, signature_of

_CLASS = re.compile(r"class (\w+)(?:\[.*\])?\(([^:]*)\):")


def affected_users(base: Project, head: Project, edits: Sequence[Edit]) -> set[str]:
    """The files that name something whose interface `edits` change. It errs to more."""
    names: set[str] = set()
    classes: set[str] = set()
    for path, old, _ in edits:
        if old and old.is_file:
            before, after = (
                declared(module_statements(project, project.at(module_stem(path))) or ())
                for project in (base, head)
            )
            for name, node in before.items():
                if not isinstance(node, ast.ClassDef):
                    names.update([name] if _breaks_uses(node, after.get(name)) else [])
                    continue
                owner = SourceClass(base.at(module_stem(path)), node)
                changed = set(_changed_members(base, owner, after.get(name)))
                classes.update([name] if changed else [])
                names.update(member for member in changed if not member.startswith("__"))
    paths = set(_naming(head, names))
    seen = set(classes)
    while classes:  # A subclass passes the change on under its own name.
        found = _naming(head, classes)
        paths.update(found)
        texts = (to_text(read_file(head.repo, head.tree, path) or b"") for path in found)
        classes = {name for text in texts for name in subclasses(text, classes)} - seen
        seen |= classes
    return paths


def subclasses(source: str, bases: set[str]) -> list[str]:
    """The names of the classes in `source` that list one of `bases`."""
    headers = _CLASS.findall(source)
    return [name for name, listed in headers if bases & set(re.findall(r"\w+", listed))]


def _naming(project: Project, names: set[str]) -> list[str]:
    return files_matching(project.repo, project.tree, names, ["*.py"], words=True)


def _breaks_uses(old: ast.AST, new: ast.AST | None) -> bool:
    if isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS):
        before, after = signature_of(old.args), signature_of(new.args)
        return decorators(old) != decorators(new) or bool(misfits(after, before, after))
    if isinstance(old, ast.ImportFrom) and isinstance(new, ast.ImportFrom):
        return old.module != new.module
    return type(old) is not type(new)


def _changed_members(base: Project, owner: SourceClass, new: ast.AST | None) -> Iterator[str]:
    """The members whose uses may break, and `__class__` if only subclasses or constructors may."""
    old = owner.node
    before = assigned(old) | declared(old)
    if not isinstance(new, ast.ClassDef):
        yield from ("__class__", *before)
        return
    after = assigned(new) | declared(new)
    yield from (name for name, node in before.items() if _breaks_uses(node, after.get(name)))
    if heading(old) != heading(new) or _shape(old) != _shape(new):
        yield "__class__"
    if heading(old) != heading(new):  # What it inherited may be gone.
        line = Classes(base).ancestors(owner)
        for one in filter(None, line[1:]):
            yield from (assigned(one.node) | declared(one.node)).keys() - after.keys()


def _shape(node: ast.ClassDef) -> list[object]:
    """What a subclass or a call of the class depends on: its methods and its required fields."""
    return [
        heading(member) if isinstance(member, FUNCTIONS) else name
        for name, member in declared(node).items()
        if isinstance(member, FUNCTIONS) or getattr(member, "value", True) is None
    ]
