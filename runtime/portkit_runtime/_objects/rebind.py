"""Setting an attribute or a dict entry, with its aliases, in a way that can be undone."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from portkit_runtime._format.errors import PatchError
from portkit_runtime._objects import aliases
from portkit_runtime._objects.triton_kernels import definition_of
from portkit_runtime._state.registry import ABSENT, Undo, in_reverse


def set_entry(table: Any, key: Any, value: object) -> Undo:
    old = table[key] if key in table else ABSENT  # noqa: SIM401 - not every table has `get`
    table[key] = value
    stored = table[key]

    def undo() -> None:
        if key not in table or not same(table[key], stored):
            return
        if old is ABSENT:
            del table[key]
        else:
            table[key] = old

    return undo


def set_attribute(owner: Any, name: str, value: object) -> Undo:
    """Set an attribute. Undoing deletes one that was inherited or computed on demand."""
    before = _own(owner, name)
    visible = getattr(owner, name, ABSENT) if before is ABSENT else before
    try:
        setattr(owner, name, value)
    except (AttributeError, TypeError) as error:
        raise PatchError(f"cannot be set: {error}", "Hook the code that uses it.") from None
    in_dict = _own(owner, name) is not ABSENT

    def undo() -> None:
        if not in_dict:
            setattr(owner, name, visible)
        elif _own(owner, name) is not value:
            return
        elif before is ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)

    return undo


def rebind(owner: Any, name: str, old: object, new: object, everywhere: bool) -> Undo:
    """Set an attribute and move its aliases: all references to `old`, or only imports of it."""
    undo = set_attribute(owner, name, new)
    if old is ABSENT or old is new or not isinstance(owner, ModuleType):
        return undo
    if everywhere:
        return in_reverse([undo, move_references(old, new)])
    return in_reverse([undo, move_imports(owner.__name__, name, old, new)])


def move_imports(module: str, name: str, old: object, new: object) -> Undo:
    """Move the globals that imported the name. Undoing searches again, for newer ones."""
    aliases.move(aliases.importers(old, module, name), old, new)
    return lambda: aliases.move(aliases.importers(new, module, name), new, old)


def move_references(old: object, new: object) -> Undo:
    """Move all references to `old`, except in the module that defines `new` and may need it."""
    home = getattr(
        definition_of(new), "__name__" if isinstance(new, ModuleType) else "__module__", ""
    )
    spare = "" if home == getattr(definition_of(old), "__module__", None) else home
    stale, there = aliases.holders(old, new, spare)
    settled = {(id(holder), key) for holder, key in there}
    aliases.move(stale, old, new)

    def undo() -> None:
        references = aliases.holders(old, new, spare)[1]
        aliases.move([it for it in references if (id(it[0]), it[1]) not in settled], new, old)

    return undo


def same(one: object, other: object) -> bool:
    """Whether they are one object or equal plain values. A tensor's `==` would give a tensor."""
    plain = type(one) is type(other) and type(one) in (str, bytes, int, float)
    return one is other or (plain and one == other)


def _own(owner: object, name: str) -> object:
    return getattr(owner, "__dict__", {}).get(name, ABSENT)
