"""Reading files as people save them, and judging the paths that they name."""

from __future__ import annotations

import os
import stat
import sys

from portkit_runtime._format.errors import PatchError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_TEXT_BYTES = 1 << 20
MAX_FILE_BYTES = 1 << 30
MAX_PATH_DEPTH = 200
BOM = b"\xef\xbb\xbf"
_LONG_KEY = r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){64}"""


def read_bytes(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """The content of a regular file of at most `limit` bytes."""
    try:
        # Asked before opening, because opening a pipe would wait for ever.
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            raise PatchError(f"{path}: not a regular file", "Put a file there.")
        if found.st_size > limit:
            raise PatchError(f"{path}: larger than the limit of {limit >> 20} MiB", "Split it.")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise PatchError(
            f"{path}: {error.strerror}", "Check that the file exists and is readable."
        ) from None


def read_text(path: str) -> str:
    """A small UTF-8 file, without its byte-order mark and with LF line ends."""
    try:
        text = read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PatchError(f"{path}: line {line} is not UTF-8", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: str) -> dict[str, Any]:
    """The document in a small TOML file."""
    import re

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    text = read_text(path)
    # The parser takes quadratic time and memory over the parts of a dotted key.
    if text.count(".") >= 64 and re.search(_LONG_KEY, text):
        raise PatchError(f"{path}: a dotted key has more than 64 parts", "Flatten it.")
    try:
        document: dict[str, Any] = tomllib.loads(text)
    except RecursionError:
        raise PatchError(f"{path}: nested more than TOML's reader allows", "Flatten it.") from None
    except ValueError as error:
        merging = "\n<<<<<<< " in "\n" + text
        hint = "Resolve the conflict markers in it." if merging else "Correct the TOML there."
        raise PatchError(f"{path}: {error}", hint) from None
    return document


def folder_entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        raise PatchError(
            f"{folder}: {error.strerror}", "Name a readable folder of patch modules."
        ) from None


def check_path(path: str, source: str) -> None:
    """Refuse a repository path that leaves the tree or enters `.git`. `source` named it."""
    parts = path.split("/")
    if len(parts) > MAX_PATH_DEPTH:
        raise PatchError(f"{source}: a path is over {MAX_PATH_DEPTH} folders deep", "Shorten it.")
    if "\0" in path or any(part in ("", ".", "..") or _is_git_folder(part) for part in parts):
        raise PatchError(
            f"{source}: the path {path!r} leaves the tree",
            "A path starts at the top of the repository, and has no `..` or `.git` in it.",
        )


def _is_git_folder(name: str) -> bool:
    """Whether `name` is `.git` in any spelling that NTFS or HFS+ allows, as git checks."""
    if not name.isascii():
        name = "".join(letter for letter in name if letter.isprintable())
    return any(
        piece.partition(":")[0].rstrip(". ") in (".git", "git~1")
        for piece in name.lower().split("\\")
    )
