"""What the start-up path needs of `typing` and `collections`, which are too slow to import."""

from __future__ import annotations

__all__ = [
    "Any",
    "Callable",
    "Iterable",
    "Iterator",
    "Mapping",
    "MutableMapping",
    "NamedTuple",
    "NoReturn",
    "Sequence",
    "TypeVar",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
    from typing import Any, NamedTuple, NoReturn, TypeVar
else:
    from _collections_abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
    from _operator import itemgetter

    Any = NoReturn = object
    TypeVar = str

    class _Builder(type):
        def __new__(cls, name, bases, members):
            made = super().__new__(cls, name, bases, {**members, "__slots__": ()})
            made._fields = tuple(made.__annotations__)
            made._field_defaults = {key: members[key] for key in made._fields if key in members}
            for index, field in enumerate(made._fields):
                setattr(made, field, property(itemgetter(index)))
            return made

    class NamedTuple(tuple, metaclass=_Builder):
        def __new__(cls, *args, **kwargs):
            values = {**cls._field_defaults, **dict(zip(cls._fields, args, strict=False)), **kwargs}
            if values.keys() != set(cls._fields) or len(args) > len(values):
                raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
            return super().__new__(cls, map(values.get, cls._fields))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}(**{self._asdict()})"

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(*self, **changes)
