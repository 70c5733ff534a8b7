"""Signs that a misuse which ty or the class check found will not fail in use."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator

from portkit.checks.changed_definition import UsedDefinition
from portkit.git.trees import read_file
from portkit.python.classes import Classes, assigned, declared
from portkit.python.definitions import SCOPES_KEPT
from portkit.python.mentions import files_naming
from portkit.python.outline import last_name
from portkit.python.project import Project
from portkit.python.users import descendants, subclasses
from portkit.text import to_text

_SETS_BY_NAME = re.compile(r"setattr|register_|add_module|__dict__|vars\(|__slots__")


def is_made_by_name(classes: list[ast.ClassDef], name: str) -> bool:
    """Whether `setattr`, `register_buffer` or their like may make the attribute from a string."""
    texts = list(map(_text_of, classes))
    return any(repr(name) in text for text, _ in texts) and any(sets for _, sets in texts)


@functools.lru_cache(maxsize=SCOPES_KEPT)
def _text_of(node: ast.ClassDef) -> tuple[str, bool]:
    text = ast.unparse(node)
    return text, bool(_SETS_BY_NAME.search(text))


def is_only_a_base(project: Project, name: str) -> bool:
    """Whether a class has subclasses, and is never called or handed on."""
    texts = list(_texts_naming(project, name))
    as_value = re.compile(rf"(?:= |return |\.){name}\b|(?<!class) {name}\(")
    return not any(map(as_value.search, texts)) and any(subclasses(text, {name}) for text in texts)


def members_of_subclasses(classes: Classes, owner: str) -> set[str]:
    """The attributes that the classes which derive from `owner` define."""
    derived, paths = descendants(classes.project, {owner})
    nodes = (one.node for path in paths for one in classes.in_file(path))
    return {
        name for node in nodes if node.name in derived for name in declared(node) | assigned(node)
    }


def is_defined_anywhere(project: Project, used: UsedDefinition) -> bool:
    """Whether a subclass or an assignment elsewhere may supply the attribute."""
    name = used.member
    patterns = [rf"\.{name}(:.*)? = "]
    if used.owner_class:
        patterns.append(rf"^[ \t]+(def |async def )?{name}(\(self|: | = )")
    elif project.find(used.owner, used.misuse.path).kind == "outside":
        return True  # A class of the standard library, whose subclass ty may not know.
    return any(map(re.compile("|".join(patterns), re.M).search, _texts_naming(project, name)))


def _texts_naming(project: Project, name: str) -> Iterator[str]:
    for path in files_naming(project, [name]):
        yield to_text(read_file(project.repo, project.tree, path) or b"")


def is_caught(used: UsedDefinition, error: str) -> bool:
    """Whether the use is tried with a handler for `error`, as code for several versions does."""
    guards: list[ast.expr] = []
    for node in used.enclosing:
        if isinstance(node, ast.Try) and used.misuse.line <= (node.body[-1].end_lineno or 0):
            guards += [handler.type for handler in node.handlers if handler.type]
        elif isinstance(node, ast.With):
            managers = (item.context_expr for item in node.items)
            guards += [manager for manager in managers if last_name(manager) == "suppress"]
    return any(error in map(last_name, ast.walk(guard)) for guard in guards)


def is_assignment(used: UsedDefinition) -> bool:
    return any(
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        for node in used.enclosing
        if last_name(node) == used.member
    )
