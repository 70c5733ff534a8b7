"""What the start-up path needs of `typing`, whose import alone would use half of its time."""

from __future__ import annotations

__all__ = ["Any", "NamedTuple", "NoReturn", "TypeVar"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NamedTuple, NoReturn, TypeVar
else:
    from collections import namedtuple

    Any = NoReturn = object
    TypeVar = str

    class _Builder(type):
        def __new__(cls, name, bases, members):
            draft = super().__new__(cls, name, (), members)
            if not bases:
                return draft
            fields = list(draft.__annotations__)
            defaults = [members[field] for field in fields if field in members]
            others = {key: value for key, value in members.items() if key not in fields}
            base = namedtuple(name, fields, defaults=defaults)
            return type(name, (base,), {**others, "__slots__": ()})

    class NamedTuple(metaclass=_Builder):
        pass
