"""Rewrite a copy of untyped source so that ty can follow it. Every line keeps its number.

ty infers no return type, lets a class whose base it cannot see have any attribute, and loses the
signature of a function under torch's decorators or a cache. The whole tree passes through here, so
patterns pick out the few places that are worth parsing.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

from portkit.python.outline import FUNCTIONS, scope_statements
from portkit.python.parse import parse

_MOST_BASES = 8
UNSEEN_BASES = "".join(
    f"class UnseenBase{number}:\n"
    "    def __init__(self, *args, **kwargs): ...\n"
    "    def __call__(self, *args, **kwargs): ...\n"
    for number in range(_MOST_BASES)
)
"""A stub of the classes that take the place of bases from other packages."""

_BASES = re.compile(r"(class \w+\()((?:[^()]|\([^()]*\))*)(?=\):)")
_BASE = re.compile(r"(?:^|(?<=,))(\s*)(\w+)[\w.]*(\([^()\n]*\))?(?=\s*(?:,|$))")
_UNTYPED = re.compile(
    r"\n( *)(?:async )?def \w+\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    r"(?=(:[^\n]*(?:\n\1[ \t][^\n]*|\n(?=\n))*))"
)
_KEEPS_SIGNATURE = re.compile(
    r"\n *@(?:torch\.(?:inference_mode|no_grad|enable_grad|compile)|(?:functools\.)?(?:lru_)?cache)"
    r"(?:\([^()\n]*\))? *(?:#[^\n]*)?(?=\n)"
)
ADDED_BY_DECORATORS = {"cache_clear", "cache_info", "cache_parameters", "__wrapped__"}
"""The attributes that a function lacks only because its decorator is left out."""
_CLASS_NAME = re.compile(r"(?:\w+\.)*_?[A-Z]\w*")
_MAY_RETURN_INSTANCE = re.compile(r"return (?:(?:\w+\.)*_?[A-Z]\w*\(|[\w.]+$)", re.M)


def with_implied_types(source: str, is_installed: Callable[[str], bool]) -> str:
    """`source` with plain return types written out, and stand-ins for bases that ty cannot see.

    `is_installed` says whether a module comes from another package.
    """
    origins = cache(partial(_origins, source))

    def bases(header: re.Match[str]) -> str:
        numbers = iter(range(_MOST_BASES))

        def base(found: re.Match[str]) -> str:
            unseen = found[3] or is_installed(origins().get(found[2], ""))
            number = next(numbers, None) if unseen else None
            return found[0] if number is None else f"{found[1]}UnseenBase{number}"

        return header[0] if "[" in header[2] else header[1] + _BASE.sub(base, header[2])

    def returns(function: re.Match[str]) -> str:
        if not _MAY_RETURN_INSTANCE.search(function[2]):
            return function[0]
        made = _returned_class(function[0].lstrip() + function[2], source)
        return f'{function[0]} -> "{made}"' if made else function[0]

    return _UNTYPED.sub(returns, _BASES.sub(bases, _KEEPS_SIGNATURE.sub("\n", source)))


def _origins(source: str) -> dict[str, str]:
    """For each word in the unindented imports, the module of the first that has it."""
    origins: dict[str, str] = {}
    for module, rest in re.findall(r"\n(?:from ([\w.]+) )?import (\([^)]*|[^\n]*)", "\n" + source):
        for word in re.findall(r"\w+", rest):
            origins.setdefault(word, module or rest.split()[0].rstrip(","))
    return origins


def _returned_class(text: str, source: str) -> str | None:
    """The one class of which the function in `text` returns instances, if that is plain to see."""
    names = re.findall(r"return ([\w.]+)$", text, re.M)
    made = {
        _assigned_class(name, source if name.startswith(("self.", "_")) else text)
        for name in names
        if name != "None"
    }
    tree = None if None in made or "yield" in text else parse(text)
    if tree is None or not isinstance(function := tree.body[0], FUNCTIONS):
        return None
    for statement in scope_statements(function.body):
        value = statement.value if isinstance(statement, ast.Return) else None
        if isinstance(value, ast.Call):
            made.add(ast.unparse(value.func))
        elif value and ast.unparse(value) not in names:
            return None
    only = made.pop() if len(made) == 1 else None
    return only if only and _CLASS_NAME.fullmatch(only) else None


def _assigned_class(name: str, scope: str) -> str | None:
    """The class in `name = Class(...)`, if `scope` assigns nothing else to the name but None."""
    pieces = scope.split(f"{name} = ")
    values = {
        re.split(r"[^\w.(]|(?<=\()", after, maxsplit=1)[0]
        for before, after in pairwise(pieces)
        if before[-1:].isspace()
    } - {"None"}
    value = values.pop() if len(values) == 1 else ""
    return value[:-1] if value.endswith("(") and _CLASS_NAME.fullmatch(value[:-1]) else None
