"""Finding the other names of an object that cannot be patched in place, and moving them."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from portkit_runtime._typing import Any

Place = tuple[Any, Any]
"""A dict or a list, and a key in it."""


def move(places: list[Place], old: object, new: object) -> None:
    for holder, key in places:
        if (key in holder if isinstance(holder, dict) else key < len(holder)) and holder[
            key
        ] is old:
            holder[key] = new


def holders(value: object, spare: str = "") -> list[Place]:
    """Module globals and registries that hold `value`, but for those of the module `spare`.

    A registry is a dict or list that is a global, or an attribute of a global class or instance,
    or a value in such a dict. The garbage collector is not asked, as it cannot see frozen objects.
    """
    wanted = id(value)
    level: list[Any] = [space for name, space in _namespaces() if name != spare]
    seen = {id(space) for _, space in _namespaces(everything=True)}
    places: list[Place] = []
    for depth in range(3):
        below = []
        for holder in level:
            values = list(holder if isinstance(holder, list) else holder.values())
            if isinstance(holder, (dict, list)) and wanted in map(id, values):
                pairs = enumerate(values) if isinstance(holder, list) else list(holder.items())
                places += [(holder, key) for key, held in pairs if held is value]
            for held in values if depth < 2 and not isinstance(holder, list) else ():
                if id(held) not in seen and (inside := _inside(held, depth)) is not None:
                    seen.add(id(held))
                    below.append(inside)
        level = below
    return places


def _inside(value: object, depth: int) -> Any:
    """Asks the object nothing, since a lazy proxy would answer by importing something."""
    kind = type(value)
    if kind is list or (issubclass(kind, dict) and kind.__module__ in ("builtins", "collections")):
        return value
    if depth or (kind.__module__ == "builtins" and kind is not type):
        return None
    try:
        inside = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None
    return inside if type(inside) in (dict, type(type.__dict__)) else None


def importers(value: object, module: str, name: str) -> list[Place]:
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
    """Without source, as in `python -c`, the same name for the same object has to do."""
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
    """Hooks keep the originals that they imported, and the standard library is left alone."""
    seen = set()
    for name, module in sys.modules.copy().items():
        top = name.partition(".")[0]
        ours = top in ("portkit_runtime", "portkit_patches")
        if everything or not (ours or top in sys.stdlib_module_names):
            try:
                space = object.__getattribute__(module, "__dict__")
            except AttributeError:
                continue
            if id(space) not in seen:
                seen.add(id(space))
                yield name, space
