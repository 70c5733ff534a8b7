"""Parsing Python source without warnings or exceptions."""

from __future__ import annotations

import ast
import warnings
from importlib.util import decode_source

from portkit.python.compile_worker import first_error
from portkit_runtime._format.lines import split_lines


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def parse(source: bytes | str) -> ast.Module | None:
    """The syntax tree, or None if this interpreter cannot parse the source."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    # Null bytes, bad encodings and deep nesting each raise something other than SyntaxError.
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        return None


def source_lines(source: bytes) -> list[str]:
    """The lines of a source that parses, as Python decodes and numbers them."""
    return split_lines(decode_source(source))


def compiles(source: bytes | ast.Module) -> bool:
    """Whether it compiles. The parser alone lets a repeated argument or a stray `return` pass."""
    return first_error(source) is None


def same_program(first: bytes, second: bytes) -> bool | None:
    """Whether two sources have one syntax tree; None if the first cannot be read as one."""
    before, after = parse(first), parse(second)
    if before is None:
        return None
    try:
        return after is not None and ast.dump(before) == ast.dump(after)
    except RecursionError:
        return None
