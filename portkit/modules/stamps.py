"""The record of which branch a module was last refreshed from.

It is the name of an empty file. Git merges two people's files, where two versions of a line in
the manifest would conflict.
"""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from portkit.git.log import paths_ever_added
from portkit.git.repo import Repo
from portkit.modules.manifest_writer import remove_keys
from portkit.modules.trailers import folder_label
from portkit_runtime._format.manifest import MANIFEST, Module

_STAMP = re.compile(r"\.refreshed-([0-9a-f]+)-([0-9a-f]+)")


def is_stamp(file_name: str) -> bool:
    return _STAMP.fullmatch(file_name) is not None


def read_stamps(module: Module) -> list[tuple[str, str]]:
    """Each start of a branch tip that was read, with the digest of what was written from it."""
    found = (_STAMP.fullmatch(name) for name in os.listdir(module.path))
    tip, _, written = module.refreshed.partition(" ")
    return [(stamp[1], stamp[2]) for stamp in found if stamp] + ([(tip, written)] if tip else [])


def tips_ever_read(repo: Repo, folder: str) -> tuple[str, ...]:
    """The start of each branch tip that a stamp names, in the folder or in its history."""
    committed = paths_ever_added(repo, f"{glob.escape(folder_label(repo, folder))}/*/.refreshed-*")
    paths = map(Path, [*committed, *map(str, Path(folder).glob("*/.refreshed-*"))])
    return tuple({stamp[1] for path in paths if (stamp := _STAMP.fullmatch(path.name))})


def write_stamp(module: Path, tip: str, written: str) -> None:
    """Replace the stamps of the folder `module`, and the manifest's older form of them."""
    for name in filter(is_stamp, os.listdir(module)):
        (module / name).unlink()
    if b"refreshed" in (module / MANIFEST).read_bytes():
        remove_keys(module, ["refreshed"])
    add_stamp(module, tip, written)


def add_stamp(module: Path, tip: str, written: str) -> None:
    """Give the folder `module` one more stamp."""
    (module / f".refreshed-{tip[:12]}-{written}").touch()
