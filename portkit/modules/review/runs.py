"""A module's source as runs of changed lines, with no line numbers and no object ids."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from portkit.modules.commits import ModuleCommit
from portkit.replay.recipes import added_mode
from portkit_runtime._format.binary import Binary
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.hunks import Hunk
from portkit_runtime._format.lines import is_binary, split_lines
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.source_change import added_content

Lines = tuple[bytes, ...]
_CONTEXT = 3


@dataclass(eq=False)
class Run:
    """Adjacent lines that a module removes and adds, or else one fact such as a new mode."""

    path: str
    removed: Lines = ()
    added: Lines = ()
    above: Lines = ()
    below: Lines = ()
    heading: bytes = b""
    fact: str = ""
    follows: Run | None = None
    """The run just before it, if only the lines of `above` are between them."""

    @property
    def edit(self) -> tuple[Lines, Lines, str]:
        """What it does, wherever it does it."""
        return self.removed, self.added, self.fact

    @property
    def signed(self) -> list[bytes]:
        """Its lines as a diff shows them."""
        lines = [b"-" + line for line in self.removed] + [b"+" + line for line in self.added]
        return lines or [f" ({self.fact})\n".encode(errors="surrogateescape")]


def module_runs(module: Module, commits: list[ModuleCommit]) -> list[Run]:
    """The runs of a module's added files and patches, in order."""
    runs = []
    for path in module.files:
        data = added_content(module, path)
        diff = FileDiff(None, path, new_mode=added_mode(module, path))
        content = Run(path, added=tuple(split_lines(data)))
        runs += [Run(path, fact=fact) for fact in _facts(diff)]
        runs += [_binary(diff, Binary(data)) if is_binary(data) else content] if data else []
    for diff in (diff for commit in commits for diff in commit.mail.files):
        runs += [Run(diff.path, fact=fact) for fact in _facts(diff)]
        runs += [_binary(diff, diff.binary)] if diff.binary else []
        runs += (run for hunk in diff.hunks for run in _hunk_runs(diff.path, hunk))
    return runs


def _binary(diff: FileDiff, binary: Binary) -> Run:
    """An edited file goes by its id, which is the same whether it is stored whole or as a delta."""
    checksum = (diff.old_path and diff.new_id) or hashlib.sha256(binary.data).hexdigest()
    return Run(diff.path, fact=f"binary, {binary.size:,} bytes, checksum {checksum[:6]}")


def _facts(diff: FileDiff) -> Iterator[str]:
    if diff.old_path is None:
        yield "new file"
    elif diff.new_path is None:
        yield "deleted"
    elif diff.old_path != diff.new_path:
        yield f"{'copied' if diff.copy else 'renamed'} from {diff.old_path}"
    if diff.new_mode and diff.new_mode != (diff.old_mode or "100644"):
        yield f"mode {diff.new_mode}"


def _hunk_runs(path: str, hunk: Hunk) -> Iterator[Run]:
    parts = [list(lines) for _, lines in groupby(hunk.lines, key=lambda line: line[:1] == b" ")]
    texts = [[line[1:] for line in part] for part in [[], *parts, []]]
    heading = re.sub(rb"\s*\[(?:only )?in [^\]]*\]$", b"", hunk.heading).strip()
    run = None
    for number, part in enumerate(parts):
        if part[0][:1] == b" ":
            continue
        changed = Hunk(0, 0, tuple(part))
        removed, added = changed.removed, changed.added
        above, below = list(texts[number]), texts[number + 2]
        # Lines that only come or only go can often be cut at several places: take the highest.
        block = [] if removed and added else removed or added
        for _ in range(min(len(above) - 1, _CONTEXT - 1) if block else 0):
            if block[-1] == above[-1]:
                below = [block.pop(), *below]
                block.insert(0, above.pop())
        context = tuple(above[-_CONTEXT:]), tuple(below[:_CONTEXT])
        follows = run if len(above) <= _CONTEXT else None
        yield (run := Run(path, tuple(removed), tuple(added), *context, heading, follows=follows))
