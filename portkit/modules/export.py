"""Writing a replayed plan as numbered mails, with a quilt series."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from portkit.commit_message import add_trailers
from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit.git.commits import committer_identity, person
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.model import Progress, Result
from portkit.modules.folder import reading, slug
from portkit.modules.ledger_fields import with_ledger
from portkit.modules.patch_file import render_mail
from portkit.modules.plan import plan_modules
from portkit.modules.selection import SelectionArgs
from portkit.modules.tree_diff import diff_files
from portkit.port.operation import replay_plan
from portkit.replay.patching import SYMLINK
from portkit.settings import Settings
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.mail import MISREAD, Mail, plain_message
from portkit_runtime._format.manifest import load_module

_HEADER = b"# Written by portkit export.\n"
_OUR_TRAILER = re.compile(r"(?<=\n)(?:Portkit-[A-Za-z-]+|Consolidated-from): .*\n")


def export(
    repo: Repo,
    choice: SelectionArgs,
    onto: str,
    out: str,
    settings: Settings,
    progress: Progress,
    force: bool,
    *,
    trailers: bool = True,
) -> tuple[Result, list[str]]:
    """Replay the modules and write them to `out`, unless one conflicts. Also return the names."""
    if Path(out).resolve().is_relative_to(Path(choice.folder).resolve()):
        raise PortkitError(f"--out {out} is in the patches folder", "Export to another folder.")
    with reading(choice.folder):
        result = plan_modules(repo, choice.select(), onto, upstream=settings.upstream, dated=False)
    result.conflict = replay_plan(repo, result, settings, progress)
    if result.conflict:
        result.status = "conflict"
        return result, []
    files = export_files(repo, result, trailers=trailers)
    write_export(out, files, force=force)
    return result, list(files)


def export_files(repo: Repo, result: Result, *, trailers: bool = True) -> dict[str, bytes]:
    """Each file's name and content, in order. Adds to `result.warnings`."""
    tree = repo.objects.tree_of(result.onto)
    files: dict[str, bytes] = {}
    modules = {module.name: module for module in map(load_module, result.modules)}
    for record in result.commits:
        if record.tree is None or record.change is None:
            continue
        change = record.change
        message = plain_message(change.message)
        if trailers:
            message = with_ledger(message, modules[record.module or ""])
            message = add_trailers(message, change.trailers[:1])
        else:
            message = plain_message(_OUR_TRAILER.sub("", message))
        author = change.author or person(committer_identity(repo))
        mail = Mail(message, author, record.source, diff_files(repo, tree, record.tree))
        name = f"{len(files) + 1:04}-{slug(record.subject)}.patch"
        files[name] = render_mail(mail, own=trailers)
        result.warnings += (f"{name}: {warning}" for warning in _misreadings(mail))
        tree = record.tree
    return files


def _misreadings(mail: Mail) -> Iterator[str]:
    subject, _, body = mail.message.partition("\n")
    lines = [line for diff in mail.files for hunk in diff.hunks for line in hunk.lines]
    beyond_quilt = [diff.path for diff in mail.files if _is_beyond_quilt(diff)]
    if re.match(r"(?i)\[|re:|:", subject):
        yield "git am would cut the start of the subject; use `git am -k`"
    if re.search(r"=\?.*\?=|\s\s|\t", subject):
        yield "git am would decode or respace the subject"
    if re.search(rf"(?m)^>*(?:{MISREAD})", body):
        yield (
            "git am would misread lines of the message, such as `---` or a quoted diff, so they "
            "are quoted with `>`"
        )
    if any(line.endswith(b"\r\n") for line in lines):
        yield "it has CRLF lines; use `git am --keep-cr`, and QUILT_PATCH_OPTS=--binary for quilt"
    if beyond_quilt:
        yield f"quilt cannot apply the change to {', '.join(beyond_quilt)}; git am can"


def _is_beyond_quilt(diff: FileDiff) -> bool:
    """Whether it is a binary file, link or submodule, or a file left empty, which quilt removes."""
    emptied = diff.new_path and diff.old_id != diff.new_id and not any(h.new for h in diff.hunks)
    return bool(diff.binary or emptied or {diff.old_mode, diff.new_mode} & {SYMLINK, SUBMODULE})


def write_export(out: str, files: dict[str, bytes], *, force: bool) -> None:
    """Write the files to `out`, replacing an earlier export so that no stale patch is left."""
    folder = Path(out)
    series = folder / "series"
    saved = read_bytes(str(series)) if series.exists() else b""
    present = set(os.listdir(folder)) if folder.exists() else set()
    listed = {"series", *os.fsdecode(saved).split("\n")} if saved.startswith(_HEADER) else set()
    ours = present & listed
    clashes = sorted(present.intersection(["series", *files]) - ours)
    if clashes and not force:
        raise PortkitError(
            f"{folder / clashes[0]} exists, and is not from an earlier export",
            "Choose another folder with --out, or overwrite it with --force.",
        )
    for name, data in files.items():
        write_atomically(folder / name, data)
    write_atomically(series, _HEADER + "".join(f"{name}\n" for name in files).encode())
    for name in ours.difference(["series", *files]):
        (folder / name).unlink()
