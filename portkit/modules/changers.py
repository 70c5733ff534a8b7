"""Which modules change one name in an installed package. None of their code is run."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from pathlib import Path

from portkit.python.hooks import module_hooks
from portkit.python.outline import bound_names, scope_statements
from portkit.python.parse import parse
from portkit.python.replacements import VendorSource
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.layout import SOURCE_ROOTS, import_name, installed_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.source_change import SourceChange


def modules_changing(target: str, modules: Iterable[Module], roots: Sequence[str]) -> list[Module]:
    """Those of `modules` whose hooks or source change reach `package.module:name`.

    `roots` are the folders that may hold the installed package. Where its file is not found
    there, a source change counts if it touches the file at all.
    """
    return [
        module
        for module in modules
        if hooks_reach(module, target) or _source_reaches(module, target, roots)
    ]


def hooks_reach(module: Module, target: str) -> bool:
    """Whether a hook names the target, something that holds it, or something inside it."""
    wanted = _parts(target)
    for hook in module_hooks(module.path).hooks if module.hooks else ():
        if hook.target and (hook.verb != "after_import" or hook.target == target):
            pairs = zip(_parts(hook.target), wanted, strict=False)
            if all(ours == theirs for ours, theirs in pairs):
                return True
    return False


def _parts(target: str) -> list[str]:
    name, _, attributes = target.partition(":")
    return [name, *filter(None, attributes.split("."))]


def usual_paths(name: str) -> list[str]:
    """The places in a repository where a Python module of this name is usually kept."""
    stem = name.replace(".", "/")
    return [
        f"{root}/{stem}{ending}".lstrip("/")
        for root in ("", *SOURCE_ROOTS)
        for ending in (".py", "/__init__.py")
    ]


def _source_reaches(module: Module, target: str, roots: Sequence[str]) -> bool:
    name, *attributes = _parts(target)
    change = SourceChange(module)
    named = [
        it for it in change.paths if import_name(installed_path(it, module.package).path) == name
    ]
    path = next(filter(change.touches, [*sorted(named), *usual_paths(name)]), None)
    installed = VendorSource(roots).file(name) if path else None
    if path is None or installed is None:
        return path is not None
    before = Path(installed.path).read_bytes()
    # A rule's count is over all its files, and only one of them is looked at here.
    rules = [rule._replace(expected=0, or_more=True) for rule in module.rules]
    change.module = module._replace(rules=tuple(rules))
    try:
        after = change.apply({path: before}.get, [path], path.__eq__).get(path, before)
    except Misfit:
        return True  # It builds on another module's change to this file.
    return _definitions(before, attributes) != _definitions(after or b"", attributes)


def _definitions(source: bytes, attributes: list[str]) -> list[str]:
    """A dump of each statement that binds the attributes, one inside the other."""
    found: list[ast.AST] = list(filter(None, [parse(source)]))
    for name in attributes:
        inside = (it for node in found for it in scope_statements(getattr(node, "body", ())))
        found = [statement for statement in inside if name in bound_names(statement)]
    return list(map(ast.dump, found))
