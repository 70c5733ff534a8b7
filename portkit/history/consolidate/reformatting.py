"""Telling a change of layout from a change of code, and following lines through the first."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate

from portkit.git.object_reader import MissingObjectError
from portkit.git.repo import Repo
from portkit.model import Edit
from portkit.python.abridge import Functions
from portkit.python.parse import is_python, parse
from portkit_runtime._format.lines import is_binary, split_lines

_SPACE = b" \t\r\n\f\v"
_PYTHON_LAYOUT = _SPACE + b"\"'(),\\"


def without_layout(path: str, text: bytes) -> bytes:
    """Return the text without the characters that a formatter adds and removes."""
    return text.translate(None, _PYTHON_LAYOUT if is_python(path) else _SPACE)


def is_reformatted(path: str, old: bytes, new: bytes) -> bool:
    """Whether two texts differ only in white space or, in Python, in quotes and brackets too."""
    if old == new or without_layout(path, old) != without_layout(path, new) or is_binary(new):
        return False
    if is_python(path):
        versions = Functions(old), Functions(new)
        same = set(versions[0].texts).intersection(versions[1].texts)
        # Functions that are the same to the byte need no parsing.
        cut = [it.abridge(lambda text: text not in same, drop=False) for it in versions]
        before, after = (cut[0].tree, cut[1].tree) if cut[0] and cut[1] else map(parse, (old, new))
        if (syntax := _syntax(before)) is not None:
            return syntax == _syntax(after)
    return old.translate(None, _SPACE) == new.translate(None, _SPACE)


def _syntax(tree: ast.Module | None) -> str | None:
    """Return a dump of the syntax tree, without white space: formatters indent docstrings."""
    with suppress(RecursionError):
        if tree:
            return re.sub(r"\\[nrt]| ", "", ast.dump(tree))
    return None


def only_reformats(repo: Repo, edit: Edit) -> bool:
    """Whether an edit changes nothing but a file's layout."""
    path, old, new = edit
    if not (old and new and new.is_file and old.mode == new.mode):
        return False
    try:
        return repo.shared(Layouts).differ_only_in_layout(path, old.oid, new.oid)
    except MissingObjectError:
        return False


class Layouts:
    """Compares blobs as `is_reformatted` does, reading most of them only once."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self._sizes: dict[tuple[str, str], int] = {}
        """Of each path's blobs without their layout, which tells nearly all pairs apart."""
        self._answers: dict[tuple[str, str, str], bool] = {}

    def differ_only_in_layout(self, path: str, old: str, new: str) -> bool:
        if (key := (path, old, new)) not in self._answers:
            may = old != new and self._size(path, old) == self._size(path, new)
            self._answers[key] = may and is_reformatted(path, *self._objects.read_many([old, new]))
        return self._answers[key]

    def _size(self, path: str, oid: str) -> int:
        if (path, oid) not in self._sizes:
            self._sizes[path, oid] = len(without_layout(path, self._objects.read(oid)))
        return self._sizes[path, oid]


def earlier_lines(path: str, old: bytes, new: bytes) -> list[range]:
    """Return, for each line of a reformatted text, the indexes of the lines that it was made of."""
    old_ends, new_ends = (
        list(accumulate(len(without_layout(path, line)) for line in split_lines(text)))
        for text in (old, new)
    )
    return [
        range(bisect_right(old_ends, start), bisect_right(old_ends, end - 1) + 1)
        for start, end in zip([0, *new_ends], new_ends, strict=False)
    ]
