"""The two dialects of path glob: the strict one of rules, and the loose one of settings."""

from __future__ import annotations

import posixpath
import re
from fnmatch import translate
from functools import lru_cache


def matches_rule_glob(path: str, glob: str) -> bool:
    """Whether a rule's glob matches the whole path. Only `**` crosses a slash; `[` is plain."""
    return _rule_pattern(glob).fullmatch(path) is not None


def matches_group_glob(path: str, glob: str) -> bool:
    """Whether a glob of a group, a waiver or the formatter matches the path or a folder above it.

    Wildcards are `fnmatch`'s, so `*` crosses slashes, and `**/` may also stand for no folder.
    `./ops`, `/ops` and `ops/` are all the folder `ops`. A name also matches itself literally.
    """
    return _group_pattern(glob).match(path) is not None


@lru_cache(maxsize=1024)
def _rule_pattern(glob: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/?|\*|\?)", re.sub(r"(?:\*\*+/)+", "**/", glob))
    return re.compile("".join(wildcards.get(part) or re.escape(part) for part in parts), re.S)


@lru_cache(maxsize=1024)
def _group_pattern(glob: str) -> re.Pattern[str]:
    tidy = posixpath.normpath(glob.replace("\\", "/").lstrip("/"))
    forms = {"*"} if tidy == "." else {glob, tidy, tidy.replace("**/", "")}
    patterns = [translate(form + below) for form in forms for below in ("", "/*")]
    literal = [rf"{re.escape(name)}(?:/|\Z)" for name in (glob, tidy)]
    return re.compile("|".join(patterns + literal))
