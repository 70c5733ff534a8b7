"""Comparing a patch with its diffstat, which shows whether it is cut off or was edited."""

from __future__ import annotations

import re

from portkit_runtime._format.diff import DAMAGED, FileDiff
from portkit_runtime._format.errors import PatchError

DIFFSTAT = re.compile(
    rb"(?m)^ (\d{1,9}) files? changed(?:, (\d{1,9}) ins[^,\n]*)?(?:, (\d{1,9}) del.*)?\r?\n"
    rb"(?: (?:create|delete|rename|copy|mode|rewrite) .*\n)*(?:\r?\n)+(?=diff --git )"
)
_REMARK = re.compile(rb"\n[ +-].*\n+[^-+ \t@\\\r\n].*\n\Z")
_ROW = re.compile(rb"(?m)^ (\S[^|\n]*)\| +(\d{1,9}|Bin)")


def check_diffstat(body: bytes, files: list[FileDiff], source: str, ended: bool) -> list[str]:
    """Warn of a patch that holds less than its diffstat lists, or refuse it if it is cut off.

    `ended` says that something follows the diff, so that its end cannot have been lost.
    """
    stat = DIFFSTAT.search(body)
    if not stat:
        return []
    signs = [[line[0] for hunk in diff.hunks for line in hunk.lines] for diff in files]
    added, removed = ([each.count(sign) for each in signs] for sign in b"+-")
    listed = [int(number) for number in stat.groups(b"0")]
    by_id = any(not (diff.new_path or diff.hunks) for diff in files)
    held = [len(files), sum(added), listed[2] if by_id else sum(removed)]
    if all(count >= said for count, said in zip(held, listed, strict=True)):
        return []
    # A patch that is cut off agrees with its diffstat up to the cut. An edited one need not.
    rows = _ROW.findall(body, 0, stat.start())[-listed[0] :]
    sizes = [0 if size == b"Bin" else int(size) for _, size in rows]
    edited = any(count > said for count, said in zip(held, listed, strict=True))
    for number, (diff, (name, _)) in enumerate(zip(files, rows, strict=False)):
        size = added[number] + removed[number]
        short_is_cut = number == len(files) - 1 and size < sizes[number]
        edited |= size != sizes[number] and not short_is_cut
        edited |= _is_another_file(name, diff)
    reaches_last_row = len(files) >= len(rows) and [added[-1] + removed[-1]] == sizes[-1:]
    if ended or edited or reaches_last_row or _REMARK.search(body[-200:]):
        return [f"{source}: holds less than its diffstat lists; it is read as edited by hand"]
    raise PatchError(
        f"{source}: the patch is cut off: it holds less than its diffstat lists",
        f"{DAMAGED} If you shortened it on purpose, delete the diffstat.",
    )


def _is_another_file(row_name: bytes, diff: FileDiff) -> bool:
    """Whether a row is plainly not this file's. Git shortens long names and quotes odd ones."""
    name = row_name.strip().decode(errors="surrogateescape").rpartition("/")[2].lstrip(".")
    return not re.search(r'=>|[}"]', name) and not diff.path.endswith(name)
