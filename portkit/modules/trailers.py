"""The trailers that tie a commit to its module."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from portkit.commit_message import EMPTIED_TRAILER, SOURCE_TRAILER
from portkit.git.repo import Repo
from portkit.replay.loop import RESOLVED_TRAILER
from portkit.text import printable
from portkit_runtime._format.selection import bundled_folder

MODULE = "Portkit-Module"
SOURCE = SOURCE_TRAILER
BUNDLED = "(bundled)"
_MODULE_LINE = re.compile(rf"(?mi)^{MODULE}:[ \t]*(\S+)[ \t\r]*$")
_PATCH = r"(.+)/([^/\n]+)/([^/\n]+?) (\w+)(?: on ([0-9a-f]{12}))?"
_SOURCE_LINE = re.compile(rf"(?m)^{SOURCE}: {_PATCH}$")
_EMPTIED_LINE = re.compile(rf"(?m)^{EMPTIED_TRAILER}: {_PATCH}$")


class SourceTrailer(NamedTuple):
    """What `apply` made a commit from."""

    folder: str
    module: str
    file: str
    digest: str
    """Of the whole module's source."""
    base: str
    """The start of the id of the upstream commit under the branch; empty if a header has it."""

    def trailers(self) -> list[str]:
        path = printable(f"{self.folder}/{self.module}/{self.file}", "")
        return [f"{MODULE}: {self.module}", f"{SOURCE}: {path} {self.digest} on {self.base[:12]}"]


def modules_of(message: str) -> list[str]:
    """The modules that a message names: several, if their commits were squashed."""
    return _MODULE_LINE.findall(message.partition("\n")[2])


def module_of(message: str) -> str | None:
    return next(reversed(modules_of(message)), None)


def source_of(message: str) -> SourceTrailer | None:
    found = _SOURCE_LINE.findall(message)
    return SourceTrailer(*found[-1]) if found and found[-1][1] == module_of(message) else None


def emptied_in(message: str) -> list[SourceTrailer]:
    """The patches that a message says were left with nothing."""
    return [SourceTrailer(*found) for found in _EMPTIED_LINE.findall(message)]


def without_trailers(message: str) -> str:
    """The message as its author wrote it, without what `apply` put at its end."""
    if module_of(message) is None:
        return message
    head, gap, last = message.rstrip("\n").rpartition("\n\n")
    kept: list[str] = []
    applied = False
    for line in last.split("\n"):
        applied = applied or line.startswith(f"{SOURCE}: ")
        keys = (SOURCE, RESOLVED_TRAILER, EMPTIED_TRAILER, "Signed-off-by")
        added = (*(f"{key}: " for key in keys), "(cherry picked from")
        if not (_MODULE_LINE.match(line) or (applied and line.startswith(added))):
            kept.append(line)
    return (head + gap + "\n".join(kept)).rstrip("\n") + "\n"


def folder_label(repo: Repo, folder: str) -> str:
    """A folder as commits name it: from the top of the checkout, so that every clone agrees."""
    folder = os.path.realpath(folder)
    if folder == os.path.realpath(bundled_folder()):
        return BUNDLED
    return os.path.relpath(folder, os.path.realpath(repo.cwd))


def is_same_folder(repo: Repo, label: str, folder: str) -> bool:
    """Whether a label names `folder`. If its path is not here, only the last part is compared."""
    path = os.path.join(os.path.realpath(repo.cwd), label)
    if os.path.isdir(path) and os.path.isdir(folder):
        return os.path.samefile(path, folder)
    return os.path.basename(label) == printable(os.path.basename(os.path.realpath(folder)), "")
