"""The stored form of a remembered resolution: one JSON file for each conflicted file."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from portkit.codec import check_format, decode, encode
from portkit.conflicts.memory.anchored_edits import Splice
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.model import Entry
from portkit.settings import Settings
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import check_path, read_bytes

FORMAT = 1
_MAX_BYTES = 256 << 20
_MODES = ("100644", "100755", "120000", SUBMODULE)
_NAME = re.compile(r"([0-9a-f]{12})\.json")
_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")


@dataclass
class TextEdit:
    """Edits that are made wherever their lines are found."""

    path: str
    splices: list[Splice]
    mode: str | None = None
    """If the person changed it."""


@dataclass
class Replacement:
    """A whole file, link or submodule, which is set only when `path` is exactly as it was."""

    path: str
    when: list[Entry | None]
    """The three stages of a conflict, or the one entry of a path that had none."""
    entry: Entry | None = None
    content: str | None = None
    """In base64; left out when one of the stages has it, or it is too large."""


@dataclass
class Memo:
    """How a person resolved one conflicted file."""

    saved: str
    """In UTC, as ISO 8601."""
    resolution: TextEdit | Replacement
    elsewhere: list[TextEdit | Replacement] = field(default_factory=list)
    """What was done at the same stop to files that had no conflict."""
    subject: str = ""
    """Of the change that it was made for."""


class Stored(NamedTuple):
    """Where a memo is kept: in this clone, or `shared` in the team's folder."""

    id: str
    file: str
    shared: bool


def memo_id(path: str, conflict: object) -> str:
    """Return an id for the conflict, so that resolving it again replaces its memo."""
    return hashlib.sha256(json.dumps([path, conflict]).encode()).hexdigest()[:12]


def stored_memos(repo: Repo, settings: Settings) -> list[Stored]:
    """List this clone's own memos, then the team's."""
    folders = ((_local_folder(repo), False), (settings.path(settings.resolutions), True))
    return [
        Stored(found[1], os.path.join(folder, name), shared)
        for folder, shared in folders
        for name in (sorted(os.listdir(folder)) if os.path.isdir(folder) else ())
        if (found := _NAME.fullmatch(name))
    ]


def save_memo(repo: Repo, name: str, memo: Memo) -> None:
    """Write a memo to this clone's own folder."""
    text = json.dumps({"format": FORMAT, **encode(memo)}, indent=1, ensure_ascii=False) + "\n"
    # Bytes that were not UTF-8 are lone surrogates by now, and come out as JSON's own escapes.
    data = text.encode("utf-8", "backslashreplace")
    write_atomically(os.path.join(_local_folder(repo), f"{name}.json"), data)


def share_memo(stored: Stored, settings: Settings) -> Stored:
    """Move a memo to the team's folder; a copy left here would hide their corrections."""
    file = os.path.join(settings.path(settings.resolutions), os.path.basename(stored.file))
    if os.path.realpath(file) != os.path.realpath(stored.file):
        write_atomically(file, read_bytes(stored.file))
        os.remove(stored.file)
    return Stored(stored.id, file, shared=True)


def forget_memo(stored: Stored) -> None:
    os.remove(stored.file)


def load_memo(stored: Stored) -> Memo:
    """Read a memo, and raise PortkitError if it is damaged."""
    hint = f"Restore the file, or run `portkit resolutions forget {stored.id}`."
    try:
        data = json.loads(read_bytes(stored.file, _MAX_BYTES))
        version = data.pop("format", None) if isinstance(data, dict) else None
        check_format(version, FORMAT, stored.file)
        memo = decode(Memo, data)
        for edit in (memo.resolution, *memo.elsewhere):
            _check(edit, stored.file)
    except PatchError as error:
        raise PortkitError(error.message, hint) from None
    except (ValueError, RecursionError) as error:
        raise PortkitError(f"{stored.file} is not a resolution: {error}", hint) from None
    return memo


def _check(edit: TextEdit | Replacement, file: str) -> None:
    check_path(edit.path, file)
    # Raises for a surrogate that stands for no byte.
    json.dumps(encode(edit), ensure_ascii=False).encode("utf-8", "surrogateescape")
    if isinstance(edit, TextEdit):
        sound = edit.mode in (None, *_MODES[:2])
    else:
        entries = [entry for entry in (edit.entry, *edit.when) if entry]
        content = edit.content or ""
        sound = all(entry.mode in _MODES and _OID.fullmatch(entry.oid) for entry in entries)
        sound = sound and len(content) % 4 == 0 and bool(_BASE64.fullmatch(content))
    if not sound:
        raise ValueError(f"the mode, object id or content for {edit.path} is damaged")


def _local_folder(repo: Repo) -> str:
    return os.path.join(repo.common_dir, "portkit", "resolutions")
