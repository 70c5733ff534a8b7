"""Comparing a patch with its diffstat, which shows whether it is cut off or was edited."""

from __future__ import annotations

import re

from portkit_runtime._format.diff import DAMAGED, FileDiff
from portkit_runtime._format.errors import PatchError

DIFFSTAT = re.compile(
    rb"(?m)^ (\d{1,9}) files? changed(?:, (\d{1,9}) ins[^,\n]*)?(?:, (\d{1,9}) del.*)?\r?\n"
    rb"(?: (?:create|delete|rename|copy|mode|rewrite) .*\n)*(?:\r?\n)+(?=diff --git )"
)


def check_diffstat(body: bytes, files: list[FileDiff], source: str) -> list[str]:
    """Warn of a patch that holds less than its diffstat lists, or refuse it if it is cut off."""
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
    if re.search(rb"\n(?!-- ?\Z)[ +-].*\Z", body):
        raise PatchError(
            f"{source}: the patch is cut off: it ends inside a line, short of its diffstat", DAMAGED
        )
    return [
        f"{source}: holds less than its diffstat lists ({held[0]} of {listed[0]} files, "
        f"{sum(held[1:])} of {sum(listed[1:])} lines); it is read as edited by hand, but if nobody "
        "edited it, it is cut off"
    ]
