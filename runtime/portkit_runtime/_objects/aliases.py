"""Finding the other names of an object that cannot be patched in place, and moving them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

Reference = tuple[Any, Any]
"""A dict, list or class and a key in it, or a function and the index of a default argument."""
_MOST_DECORATORS = 6
_OURS = ("portkit_runtime", "portkit_patches")


def move(references: list[Reference], old: object, new: object) -> None:
    """Point each reference at `new`."""
    for holder, key in references:
        if isinstance(holder, FunctionType):
            defaults = holder.__defaults__ or ()
            holder.__defaults__ = (*defaults[:key], new, *defaults[key + 1 :])
        elif isinstance(holder, dict):
            dict.__setitem__(holder, key, new)
        elif isinstance(holder, list):
            holder[key : key + 1] = [new]
        # A function in a builtin's place would be bound to the instance.
        elif hasattr(type(old), "__get__") == hasattr(type(new), "__get__"):
            try:
                type.__setattr__(holder, key, new)
            except TypeError:
                continue  # A class written in C.


def holders(old: object, new: object, spare: str) -> tuple[list[Reference], list[Reference]]:
    """The references to `old` and to `new`, in globals and two levels below them.

    The module `spare` is left out. The garbage collector would miss frozen objects.
    """
    level: list[Any] = [space for name, space in _namespaces() if name != spare]
    seen = {id(space) for _, space in _namespaces(everything=True)} | {id(old), id(new)}
    wanted = {id(old), id(new)}
    found: list[tuple[Any, Any, Any]] = []
    for depth in range(3):
        below = []
        for holder in level:
            contents = _contents(holder)
            if not wanted.isdisjoint(map(id, contents.values())):
                found += [(holder, key, it) for key, it in contents.items() if id(it) in wanted]
            for held in contents.values() if depth < 2 and type(holder) is not list else ():
                if id(held) not in seen:
                    seen.add(id(held))
                    below += _inside(held, depth, spare)
        level = below
    return [it[:2] for it in found if it[2] is old], [it[:2] for it in found if it[2] is new]


def _contents(holder: Any) -> dict[Any, Any]:
    """A copy of what a holder holds, by key, since another thread may be importing."""
    kind = type(holder)
    if kind is dict:
        return dict.copy(holder)
    if kind is FunctionType or kind is list:
        return dict(enumerate(holder if kind is list else holder.__defaults__ or ()))
    if issubclass(kind, dict):
        return dict(dict.items(holder))
    members: dict[str, Any] = type.__getattribute__(holder, "__dict__").copy()
    return members


def _inside(value: Any, depth: int, spare: str) -> list[Any]:
    """The holders inside a value. It is asked nothing, since a lazy proxy would import."""
    kind = type(value)
    if kind is FunctionType:
        found = [value] if value.__defaults__ else []
        if value.__kwdefaults__:
            found.append(value.__kwdefaults__)
        if found and _is_spared(value.__module__, spare):
            return []
        wrapped = getattr(value, "__wrapped__", None)
        if wrapped is not None and depth < _MOST_DECORATORS:
            found += _inside(wrapped, depth + 1, spare)
        return found
    if kind is list or issubclass(kind, dict):
        return [value]
    if depth == 0 and issubclass(kind, type):
        home = type.__getattribute__(value, "__dict__").get("__module__")
        return [] if _is_spared(home, spare) else [value]
    if depth or kind.__module__ == "builtins":
        return []
    try:
        inside = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return []
    return [inside] if type(inside) is dict else []


def _is_spared(module: object, spare: str) -> bool:
    return isinstance(module, str) and (module == spare or module.startswith(_OURS))


def importers(value: object, module: str, name: str) -> list[Reference]:
    """The globals that got `value` by `from module import name`, directly or passed along.

    Identity proves nothing for `True` or `torch.float32`, so each holder's source is consulted.
    """
    wanted = id(value)
    candidates = {
        holder: space
        for holder, space in _namespaces()
        if holder != module and wanted in map(id, list(space.values()))
    }
    sources = {holder: _source(space) for holder, space in candidates.items()}
    known = [(module, name)]
    for origin, original_name in known:
        for holder, space in candidates.items():
            for alias in _imported_as(sources[holder], space, origin, original_name):
                if alias in space and space[alias] is value and (holder, alias) not in known:
                    known.append((holder, alias))
    return [(candidates[holder], alias) for holder, alias in known[1:]]


def _source(space: dict[str, Any]) -> str | None:
    try:
        source: str | None = space["__loader__"].get_source(space["__name__"])
    except Exception:
        return None
    return source


def _imported_as(source: str | None, space: dict[str, Any], origin: str, name: str) -> list[str]:
    """The names that `source` gives to `from origin import name`.

    Without source, as in `python -c`, the same name for the same object has to do.
    """
    if source is None:
        return [name] if space.get("__name__") == "__main__" else []
    if name not in source and name not in space:
        return []
    import ast

    package = (space.get("__package__") or "").split(".")
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            if ".".join([*base, *filter(None, [node.module])]) == origin:
                found += [item.asname or name for item in node.names if item.name in (name, "*")]
    return found


def _namespaces(everything: bool = False) -> Iterator[tuple[str, dict[str, Any]]]:
    """The globals of each imported module, by default not the standard library's or ours."""
    seen = set()
    for name, module in sys.modules.copy().items():
        top = name.partition(".")[0]
        if everything or not (top in _OURS or top in sys.stdlib_module_names):
            try:
                space = object.__getattribute__(module, "__dict__")
            except AttributeError:
                continue
            if id(space) not in seen:
                seen.add(id(space))
                yield name, space
