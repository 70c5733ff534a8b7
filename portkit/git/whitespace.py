"""Git's whitespace rules, with attributes taken from a tree and not from the checkout."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from portkit.git.repo import Repo
from portkit.git.scratch import attribute_view
from portkit.text import to_bytes

# Git prints the path unquoted, and then the line itself for all but two kinds of fault.
_FAULT = re.compile(
    r"(.+?):(\d+): (?:(leftover conflict marker|new blank line at EOF)\.?\n"
    r"|([a-z ,]+)\.\n\+([^\n]*)\n)",
    re.S,
)


class WhitespaceFault(NamedTuple):
    """One complaint of `git diff --check`, with the text of the line."""

    path: str
    line: int
    message: str
    text: str


class WhitespaceRule(NamedTuple):
    """Whether blanks at the end of a line, and of the file, are faults."""

    at_eol: bool
    at_eof: bool


def whitespace_faults(repo: Repo, old_tree: str, new_tree: str) -> list[WhitespaceFault]:
    """Return what `git diff --check` reports between two trees."""
    command = ["diff-tree", "-r", "-M", "--check", "--no-color", old_tree, new_tree, "--"]
    output = repo.text(*command, ok=(0, 2), cwd=attribute_view(repo, new_tree))
    return [
        WhitespaceFault(path, int(line), bare or message, text)
        for path, line, bare, message, text in _FAULT.findall(output + "\n")
    ]


def whitespace_rules(repo: Repo, tree: str, paths: Collection[str]) -> dict[str, WhitespaceRule]:
    """Return each path's rule for trailing whitespace; a binary or filtered file allows any."""
    fields = repo.text(
        *("check-attr", "-z", "--stdin", "whitespace", "diff", "filter"),
        input=b"".join(to_bytes(path) + b"\0" for path in paths),
        cwd=attribute_view(repo, tree),
    ).split("\0")
    rules = {}
    for at, path in enumerate(paths):
        whitespace, diff, content_filter = fields[9 * at + 2 : 9 * at + 9 : 3]
        if "unset" in (whitespace, diff) or content_filter not in ("unspecified", "unset"):
            whitespace = "-trailing-space"
        elif whitespace == "unspecified":
            whitespace = repo.config.get("core.whitespace", "")
        rules[path] = _parse_rule(whitespace)
    return rules


def _parse_rule(value: str) -> WhitespaceRule:
    at_eol = at_eof = True
    for word in re.split(r"[,\s]+", value):
        name = word.removeprefix("-")
        if name in ("trailing-space", "blank-at-eol"):
            at_eol = name == word
        if name in ("trailing-space", "blank-at-eof"):
            at_eof = name == word
    return WhitespaceRule(at_eol, at_eof)
