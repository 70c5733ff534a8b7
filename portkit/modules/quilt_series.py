"""Adopting the patches of a quilt series as modules."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.modules.commits import read_module_commits
from portkit.modules.folder import Update, free_name, slug, taken_names
from portkit.modules.ledger_fields import ledger_of
from portkit.modules.manifest_writer import Values, write_manifest
from portkit.modules.patch_file import render_mail
from portkit_runtime._format.files import check_path, read_bytes, read_text
from portkit_runtime._format.mail import Mail, is_own_mail, split_patch
from portkit_runtime._format.mailbox import DIFF_START
from portkit_runtime._format.manifest import PATCH_SUFFIXES, Module, check_name, load_module


class _QuiltPatch(NamedTuple):
    path: Path
    strip: int
    data: bytes
    mails: list[Mail]
    is_own: bool
    """Whether portkit wrote it, so that a manifest's `strip` does not concern it."""

    @property
    def header(self) -> str:
        """The text above the first diff, and the messages, which a mail may have encoded."""
        start = DIFF_START.search(self.data)
        above = self.data[: start.start() if start else 0].decode("utf-8-sig", errors="replace")
        return "\n".join([above.replace("\r", ""), *(mail.message for mail in self.mails)])


def adopt_series(
    update: Update, series: str, name: str | None, values: Values
) -> tuple[list[Module], list[str]]:
    """Import a series as one module called `name`, or else one for each patch. Gives warnings."""
    patches = _read_series(series)
    warnings = [text for patch in patches for mail in patch.mails for text in mail.warnings]
    if name is not None:
        check_name(name, "NAME")
        summary = values["summary"] or f"{name}, from a quilt series"
        return [_adopt(update.create(name), patches, {**values, "summary": summary})], warnings
    taken = taken_names(update.folder)
    writers: dict[str, str] = {}
    modules = []
    for patch in patches:
        name = free_name(slug(re.sub(r"^\d+[-_]", "", patch.path.stem)), taken)
        taken.add(name)
        paths = [path for mail in patch.mails for diff in mail.files for path in diff.paths]
        # With no base to try them on, a patch is taken to need the last one in the same file.
        requires = list(dict.fromkeys(writers[path] for path in paths if path in writers))
        writers.update(dict.fromkeys(paths, name))
        summary = patch.mails[0].message.partition("\n")[0].strip() or name
        own = {**values, "summary": summary, "requires": requires}
        modules.append(_adopt(update.create(name), [patch], own))
    return modules, warnings


def _read_series(series: str) -> list[_QuiltPatch]:
    patches = []
    for line in read_text(series).split("\n"):
        words = re.sub(r"(^|\s)#.*", "", line).split()
        if not words:
            continue
        check_path(words[0].removeprefix("./"), series)
        level = re.fullmatch(r"(?:-p ?(\d{1,2})|-pab)?", " ".join(words[1:]))
        if not level:
            raise PortkitError(
                f"{series}: {words[0]} has unknown options: {' '.join(words[1:])}",
                "Only -pN is understood. Run `quilt refresh` on the patch, and remove the others.",
            )
        patches.append(_read_patch(Path(series).parent / words[0], int(level[1] or 1)))
    if not patches:
        raise PortkitError(f"{series} lists no patch", "Name a quilt `series` file.")
    return patches


def _read_patch(path: Path, strip: int) -> _QuiltPatch:
    data = read_bytes(str(path))
    parts = split_patch(data, str(path), strip, strip_own=True)
    is_own = any(is_own_mail(part) for part, _ in parts)
    return _QuiltPatch(path, strip, data, [mail for _, mail in parts], is_own)


def _adopt(folder: Path, patches: Sequence[_QuiltPatch], values: Values) -> Module:
    """Make a module of patch files, copied as they are unless their `-p` is not the module's."""
    strip = next((patch.strip for patch in patches if not patch.is_own), None)
    names: list[str] = []
    for patch in patches:
        stem = patch.path.stem if patch.path.name.endswith(PATCH_SUFFIXES) else patch.path.name
        stems = {os.path.splitext(name)[0].lower() for name in names}
        names.append(free_name(stem.lstrip("."), stems) + ".patch")
        same = patch.strip == (1 if patch.is_own else strip)
        data = patch.data if same else b"".join(map(render_mail, patch.mails))
        (folder / names[-1]).write_bytes(data)
    message = patches[0].mails[0].message if len(patches) == 1 else ""
    ledger = ledger_of([patch.header for patch in patches], message)
    level = "" if strip is None else f"strip = {strip}\n"
    write_manifest(folder, {**values, **ledger, "patches": names}, level)
    module = load_module(str(folder))
    read_module_commits(module)
    return module
