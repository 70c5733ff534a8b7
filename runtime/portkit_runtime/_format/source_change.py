"""A module's source change, applied to bytes: added files, then rules, then patches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import partial

from portkit_runtime._format.binary import apply_binary
from portkit_runtime._format.diff import FileDiff, has_id
from portkit_runtime._format.diff_targets import Read, no_tree
from portkit_runtime._format.errors import Misfit
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.module_patches import module_mails
from portkit_runtime._format.placement import Warn, apply_hunks
from portkit_runtime._format.rules import apply_rule, check_count, check_rule, covers

Apply = Callable[[FileDiff, "bytes | None", "bytes | None"], bytes]
"""A function to use in place of `apply_diff`."""


class SourceChange:
    """A module's added files, rules and patches, read and ready to apply."""

    def __init__(self, module: Module, read: Read = no_tree) -> None:
        self.module = module
        self.mails = [mail for _, _, mail in module_mails(module, read)]
        self.diffs = [diff for mail in self.mails for diff in mail.files]
        self.paths = {*module.files, *(path for diff in self.diffs for path in diff.paths)}
        """The paths that it names outright; rules add those that their globs cover."""
        self.warnings: list[str] = []
        """What was in doubt in reading the patches, and in the last `apply`'s placing of hunks."""

    def touches(self, path: str) -> bool:
        return path in self.paths or any(covers(rule, path) for rule in self.module.rules)

    def apply(
        self, read: Read, paths: Iterable[str], wanted: Callable[[str], bool] | None = None
    ) -> dict[str, bytes | None]:
        """The new content of each path that differs, with None for a deleted file.

        Raises `Misfit` if any part neither fits nor is already there.
        `paths` are the files that exist, for the rules' globs. With `wanted`, added files and
        patches for other paths are passed over, as for tests that an installed package lacks.
        """
        changed: dict[str, bytes | None] = {}
        self.warnings = [warning for mail in self.mails for warning in mail.warnings]

        def current(path: str) -> bytes | None:
            return changed[path] if path in changed else read(path)

        for path in filter(wanted, self.module.files):
            data = added_content(self.module, path)
            if current(path) not in (None, data):
                raise Misfit(f"{self.module.name}: adds {path}, which exists with other content")
            changed[path] = data
        known = sorted({*paths, *changed}) if self.module.rules else []
        for number, rule in enumerate(self.module.rules, 1):
            source = f"{self.module.manifest}: rule {number}"
            check_rule(rule, source)
            results = {
                path: apply_rule(rule, path, content, source)
                for path in known
                if covers(rule, path) and (content := current(path)) is not None
            }
            check_count(rule, results, f"{self.module.name}: rule {number}")
            changed.update((path, result.data) for path, result in results.items() if result.lines)
        changed.update(self._patched(current, wanted))
        return {path: data for path, data in changed.items() if data != read(path)}

    def _patched(self, read: Read, wanted: Callable[[str], bool] | None) -> dict[str, bytes | None]:
        commits = [
            [diff for diff in mail.files if wanted is None or any(map(wanted, diff.paths))]
            for mail in self.mails
        ]
        try:
            return _apply_commits(commits, read, self.warnings.append)
        except Misfit as error:
            self.warnings = []
            if len(commits) > 1 and all_applied(commits, read):
                return {}
            raise Misfit(
                f"{self.module.name}: {error.message}",
                "Apply the module to this version with `portkit apply`, and refresh it.",
            ) from None


def _apply_commits(
    commits: list[list[FileDiff]], read: Read, warn: Warn | None = None
) -> dict[str, bytes | None]:
    changed: dict[str, bytes | None] = {}
    apply = partial(apply_diff, warn=warn)
    for diffs in commits:
        changed.update(apply_diffs(diffs, lambda p: changed[p] if p in changed else read(p), apply))
    return changed


def all_applied(commits: list[list[FileDiff]], read: Read) -> bool:
    """Whether each commit of a series is proved to be applied, once the later ones are undone."""
    undone: dict[str, bytes | None] = {}

    def before(path: str) -> bytes | None:
        return undone[path] if path in undone else read(path)

    try:
        for diffs in reversed(commits):
            if any(diff.binary or diff.copy or _deletes_unseen(diff) for diff in diffs):
                return False
            if any(data != before(path) for path, data in apply_diffs(diffs, before).items()):
                return False
            undone.update(apply_diffs([_reversed(diff) for diff in diffs], before))
        redone = _apply_commits(commits, before)
    except Misfit:
        return False
    return all(data == read(path) for path, data in {**undone, **redone}.items())


def _reversed(diff: FileDiff) -> FileDiff:
    hunks = tuple(hunk.reversed() for hunk in diff.hunks)
    return FileDiff(diff.new_path, diff.old_path, "", "", diff.new_id, diff.old_id, hunks)


def added_content(module: Module, path: str) -> bytes:
    """An added file's bytes. For a link that is its target's name: it is never followed."""
    kept = module.file_path(path)
    return os.fsencode(os.readlink(kept)) if os.path.islink(kept) else read_bytes(kept)


def apply_diffs(
    diffs: list[FileDiff], read: Read, apply: Apply | None = None
) -> dict[str, bytes | None]:
    """Apply one commit's diffs. Renames and copies read the old state: files may swap."""
    vacated = {diff.old_path for diff in diffs if diff.old_path != diff.new_path and not diff.copy}
    removed: dict[str, bytes | None] = {}
    written: dict[str, bytes | None] = {}
    arrived = {diff.new_path for diff in diffs if diff.old_path not in (None, diff.new_path)}
    for diff in diffs:
        old = read(diff.old_path) if diff.old_path else None
        # Where diffs were joined into one file, a later one takes up an earlier one's result.
        if diff.old_path == diff.new_path:
            old = written.get(diff.path, old)
        elif diff.new_path is None and diff.path not in arrived:
            old = written.pop(diff.path, old)
        there = None if diff.path in vacated or diff.old_path == diff.path else read(diff.path)
        new = (apply or apply_diff)(diff, old, there)
        if diff.old_path in vacated and diff.old_path:
            removed[diff.old_path] = None
        if diff.new_path:
            written[diff.new_path] = new
    return {**removed, **written}


def apply_diff(
    diff: FileDiff, old: bytes | None, there: bytes | None = None, warn: Warn | None = None
) -> bytes:
    """The file's new content; the same content if the change is already there.

    `old` is at the diff's old path, and `there` at the path that it creates or renames to.
    """
    try:
        if diff.old_path and old is None:
            if diff.new_path is None:
                return b""
            if there is None or not _is_applied(diff, there):
                raise Misfit("the file is missing")
            return there
        new = _new_content(diff, old or b"", warn and (lambda text: warn(f"{diff.path}: {text}")))
        if diff.new_path is None and new:
            raise Misfit("the file to delete has other content")
        if there not in (None, new):
            raise Misfit("the file already exists, with other content")
    except Misfit as error:
        raise Misfit(f"{diff.path}: {error.message}") from None
    return new


def _new_content(diff: FileDiff, old: bytes, warn: Warn | None) -> bytes:
    same = not diff.old_path or has_id(old, diff.old_id)
    if not same and has_id(old, diff.new_id):
        return old
    if _deletes_unseen(diff):
        return b"" if same else old
    if diff.binary is not None:
        if not same:
            raise Misfit("the binary file is not the one that the patch was made for")
        new = apply_binary(diff.binary, old)
        if diff.binary.is_delta and diff.new_id and not has_id(new, diff.new_id):
            raise Misfit("the binary delta does not give the file that the patch names")
        return new
    try:
        new = apply_hunks(old, diff.hunks, same, warn, plain=not diff.old_id)
    except Misfit as error:
        raise Misfit(error.message + _line_ends_remark(diff, old)) from None
    if diff.old_id and not same and new != old and not all(hunk.old for hunk in diff.hunks):
        raise Misfit("a hunk has no context, and the file is not the one that it was made for")
    return new


def _deletes_unseen(diff: FileDiff) -> bool:
    """Whether it deletes a file without showing its lines, as `git diff -D` does."""
    return diff.new_path is None and not diff.hunks and diff.binary is None


def _line_ends_remark(diff: FileDiff, data: bytes) -> str:
    """The end of a misfit's message if the file and the patch end their lines differently."""
    expected = b"".join(line for hunk in diff.hunks for line in hunk.old)
    file, patch = (
        "CRLF" if text.count(b"\r\n") * 2 > text.count(b"\n") else "LF" for text in (data, expected)
    )
    differ = file != patch and b"\n" in data and b"\n" in expected
    return f": the file has {file} line ends, and the patch {patch}" if differ else ""


def _is_applied(diff: FileDiff, data: bytes) -> bool:
    try:
        return has_id(data, diff.new_id) or (
            not diff.binary and apply_hunks(data, diff.hunks) == data
        )
    except Misfit:
        return False
