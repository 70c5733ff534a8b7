"""Telling compiled code, and its source, by a file's name."""

from __future__ import annotations

import re

_COMPILED = r"\.(so(\.\d+)*|pyd|dll|dylib|a|o|lib|exe|pyc|cubin|fatbin|hsaco)$"
_COMPILER_INPUT = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh", ".hip", ".mm"),
    *(".pyx", ".pxd", ".pxi", ".rs", ".f90", ".cmake", "CMakeLists.txt"),
)


def is_compiled(path: str) -> bool:
    return bool(re.search(_COMPILED, path))


def is_native(path: str) -> bool:
    """Whether the file is compiled code, or what a build makes that from."""
    return is_compiled(path) or path.endswith(_COMPILER_INPUT)
