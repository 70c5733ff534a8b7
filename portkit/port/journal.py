"""The record of the operation in progress and of the last one, kept in `.git/portkit/`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from portkit.codec import check_format, decode, encode
from portkit.errors import PortkitError
from portkit.files import lock_folder, write_atomically
from portkit.git.repo import Repo
from portkit.model import ResolveMode, Result
from portkit.settings import Settings

FORMAT = 2
CURRENT = "operation.json"
LAST = "last.json"


@dataclass
class Options:
    """The flags that a port or an apply was started with."""

    command: str = "port"
    branch: str | None = None
    force: bool = False
    dry_run: bool = False
    check: bool = True
    fix_whitespace: bool = False
    resolve: ResolveMode = False
    at_once: bool = False
    signoff: bool = False
    reports: list[str] = field(default_factory=list)
    """Absolute paths."""
    merge_with: str | None = None
    """The published commit that the result is merged with, instead of replacing it."""
    restacked: bool = False
    """Whether that commit's modules are older than the folder's, whatever files they make."""


@dataclass
class Operation:
    """A port or an apply, with all that is needed to continue, abort or undo it."""

    options: Options
    settings: Settings
    """Those it began with, since `continue` may run among the ported files."""
    result: Result
    previous: str | None = None
    """What the branch held at the start."""
    phase: Literal["opening", "conflict", "landing", "aborting", "undone"] = "landing"
    """`opening` precedes a usable conflict worktree, and `landing` the branch's move."""
    stopped: bool = False
    """Whether it has met a conflict, and so may hold a person's work."""


def state_path(repo: Repo, name: str) -> str:
    """Return the path of a file in `.git/portkit/`."""
    return os.path.join(repo.common_dir, "portkit", name)


def save(repo: Repo, operation: Operation, name: str = CURRENT) -> None:
    """Write the operation to the journal, after the objects that it names."""
    repo.objects.flush()
    for record in operation.result.commits:
        if record.change is not None:
            record.change.edits = record.change.diffs = None
    document = {"format": FORMAT, **encode(operation)}
    write_atomically(state_path(repo, name), json.dumps(document).encode())


def load(repo: Repo, name: str = CURRENT, *, records: bool = True) -> Operation | None:
    """Read an operation from the journal; None if there is none.

    Without `records` it has no commits, which take nearly all of the time to read.
    """
    path = state_path(repo, name)
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        version = document.pop("format", None) if isinstance(document, dict) else None
        hint = "Upgrade portkit, or finish the operation with the version that began it."
        if version != 1:
            check_format(version, FORMAT, path, hint)
        if not records and isinstance(document.get("result"), dict):
            document["result"]["commits"] = []
        operation = decode(Operation, document)
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise PortkitError(
            f"{path} is damaged: {error}",
            f"Copy any edits you need from {state_path(repo, 'worktree')}, delete the damaged "
            "file and start again. No branch depends on it.",
        ) from None
    if version == 1:
        _migrate_format_1(operation.result)
    return operation


def _migrate_format_1(result: Result) -> None:
    """Fill in each record's cause, which format 1 held only as these words of its reason."""
    for record in result.commits:
        if record.reason == "a merge":
            record.cause = "plain-merge"
        elif "; upstream landed another version as " in (record.reason or ""):
            record.cause = "landed"


def promote(repo: Repo) -> None:
    """Make the operation in progress the last one."""
    os.replace(state_path(repo, CURRENT), state_path(repo, LAST))


def discard(repo: Repo) -> None:
    """Delete the record of the operation in progress."""
    with suppress(FileNotFoundError):
        os.remove(state_path(repo, CURRENT))


@contextmanager
def locked(repo: Repo) -> Iterator[None]:
    """Keep other portkit processes out of this repository."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_folder(repo.common_dir, wait=False))
        except BlockingIOError:
            raise PortkitError(
                "another portkit is working in this repository", "Wait for it to finish."
            ) from None
        yield
