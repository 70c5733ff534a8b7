"""The brief for a stop: each open hunk with all that helps to decide it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby
from typing import Any, NamedTuple

from portkit.conflicts.moved_code import Destination
from portkit.conflicts.open_hunks import OpenHunk
from portkit.conflicts.suggest import Suggester, Suggestion
from portkit.conflicts.upstream_edits import UpstreamEdits, stopped_change
from portkit.diff.align import differences
from portkit.diff.unified import with_context
from portkit.errors import GitError
from portkit.git.objects import SUBMODULE
from portkit.git.repo import Repo
from portkit.model import Commit, Conflict, Entry, Record, Result
from portkit.parallel import Spread
from portkit.replay.hunk_owners import hunk_owners
from portkit.replay.patching import content_of
from portkit.settings import Settings
from portkit.text import short, to_bytes, to_text
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.headings import Outline, indent_of
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.manifest import load_module

_FEWEST_TO_COMPARE = 6
_SECONDS_TO_TRACE = 0.005

_Traced = tuple[list[Commit], Destination | None]
"""Upstream's commits behind a hunk, and where its code went."""


class VendorReason(NamedTuple):
    """A module and why it exists, or a commit that is in no module and its subject."""

    name: str
    reason: str


@dataclass
class HunkBrief:
    """An open hunk, and what is known about it."""

    hunk: OpenHunk
    inside: str
    """The Python class or function that it is in."""
    modules: list[VendorReason]
    commits: list[Commit]
    suggestion: Suggestion | None
    moved_to: Destination | None

    @property
    def upstream_diff(self) -> list[str]:
        return self._diff(self.hunk.file.ours, (self.hunk.untrimmed or self.hunk.sides).ours)

    @property
    def vendor_diff(self) -> list[str]:
        return self._diff(self.hunk.file.theirs, (self.hunk.untrimmed or self.hunk.sides).theirs)

    @property
    def sides_diff(self) -> list[str]:
        """From upstream's lines to the vendor's, if both sides mostly wrote the same; else none."""
        _, ours, theirs = self.hunk.sides
        lines = _signed_lines(ours, theirs)
        longer = max(map(_count_signed, (self.upstream_diff, self.vendor_diff)))
        is_telling = longer >= _FEWEST_TO_COMPARE and 2 * _count_signed(lines) <= longer
        return lines if ours and theirs and is_telling else []

    @property
    def suggested(self) -> list[str]:
        """The suggestion as lines to show."""
        if self.suggestion is None:
            return []
        outcome, file = self.suggestion.choice.outcome, self.hunk.file
        if outcome is None:
            return ["(no such file)"]
        if outcome in (self.hunk.sides.ours, file.ours):
            return ["(upstream's side)"]
        if outcome in (self.hunk.sides.theirs, file.theirs):
            return ["(the vendor's side)"]
        lines = split_lines(self.suggestion.text)
        return [" " + line.rstrip("\r\n") for line in lines] or ["(no lines)"]

    def _diff(self, entry: Entry | None, text: str) -> list[str]:
        """Return one side's edit as signed lines, or as a remark in brackets."""
        base = self.hunk.file.base
        if self.hunk.block is None and entry is None:
            return ["(deleted or renamed the file)" if base else "(no version of this file)"]
        lines = _signed_lines(self.hunk.sides.base, text)
        if lines or entry is None or self.hunk.block:
            return lines or ["(only what both sides did)"]
        if entry.mode == SUBMODULE:
            return [f"(points the submodule at {short(entry.oid)})"]
        if base and base.oid == entry.oid:
            return ["(renamed the file)" if base == entry else f"(set its mode to {entry.mode})"]
        return [f"({'changed' if base else 'added'} the file, which cannot be shown as lines)"]


def _signed_lines(before: str, after: str) -> list[str]:
    old, new = split_lines(before), split_lines(after)
    lines: list[str] = []
    for _, part in with_context(old, new, differences(old, new), context=2):
        lines += ["..."] * bool(lines) + [sign + line.rstrip("\r\n") for sign, line in part]
    return lines


def _count_signed(lines: Sequence[str]) -> int:
    return sum(line.startswith(("+", "-")) for line in lines)


def brief_hunks(
    repo: Repo, result: Result, settings: Settings, hunks: Sequence[OpenHunk], tree: str
) -> list[HunkBrief]:
    """Describe the `hunks` that stand in `tree` at the conflict of `result`."""
    conflict = result.conflict
    assert conflict is not None
    change = stopped_change(repo, result, conflict)
    upstream = UpstreamEdits(repo, change, conflict, result.onto)
    reasons = _module_reasons(result)

    def trace(of_file: list[OpenHunk]) -> list[_Traced]:
        return [_trace(repo, upstream, hunk, tree) for hunk in of_file]

    by_file = [list(of_file) for _, of_file in groupby(hunks, lambda hunk: hunk.path)]
    suggestions: dict[str, Suggestion] = {}
    with closing(Spread(trace, by_file, len(hunks) * _SECONDS_TO_TRACE)) as tracing:
        # A partial clone may lack what an explanation needs; the hunks stand without one.
        with suppress(GitError):
            suggestions = Suggester(repo, result, conflict, change, settings).suggest(hunks)
        traced = chain.from_iterable(tracing.results())

    @lru_cache(maxsize=1)
    def outline_of(entry: Entry | None) -> Outline:
        return Outline(split_lines(content_of(repo, entry) or b""))

    briefs = []
    for hunk, (commits, moved_to) in zip(hunks, traced, strict=True):
        modules = dict.fromkeys(
            VendorReason(
                record.module or short(record.source) or record.subject,
                reasons.get(record.module or "") or record.subject,
            )
            for record in _owners(repo, result, conflict, hunk)
        )
        inside = _inside(hunk, outline_of)
        suggestion = suggestions.get(hunk.id)
        briefs.append(HunkBrief(hunk, inside, [*modules], commits, suggestion, moved_to))
    return briefs


def _trace(repo: Repo, upstream: UpstreamEdits, hunk: OpenHunk, tree: str) -> _Traced:
    commits, moved_to = [], None
    with suppress(GitError):
        commits = [repo.objects.commit(oid) for oid in upstream.commits(hunk)]
        moved_to = upstream.destination(hunk, tree)
    return commits, moved_to


def brief_payload(
    result: Result, briefs: Sequence[HunkBrief], unresolved: Sequence[str]
) -> dict[str, Any]:
    """Return the JSON of `portkit conflicts`, which an outside resolver gets too."""
    conflict = result.conflict
    assert conflict is not None
    return {
        "status": "conflict",
        "worktree": conflict.worktree,
        "unresolved": list(unresolved),
        "messages": conflict.merge.remarks,
        "hunks": [_hunk_payload(brief) for brief in briefs],
    }


def _hunk_payload(brief: HunkBrief) -> dict[str, Any]:
    hunk, suggestion = brief.hunk, brief.suggestion
    return {
        "id": hunk.id,
        "path": hunk.path,
        "line": hunk.line,
        "kind": hunk.kind,
        "base": hunk.sides.base,
        "upstream": hunk.sides.ours,
        "vendor": hunk.sides.theirs,
        "modules": [module._asdict() for module in brief.modules],
        "commits": [{"commit": commit.oid, "subject": commit.subject} for commit in brief.commits],
        "suggestion": suggestion and {"by": suggestion.by, "text": suggestion.text},
        "moved_to": brief.moved_to and brief.moved_to._asdict(),
    }


def _owners(repo: Repo, result: Result, conflict: Conflict, hunk: OpenHunk) -> list[Record]:
    indexes = conflict.owners.get(hunk.path) or [conflict.index]
    if hunk.block:
        indexes = hunk_owners(repo, result.commits, indexes, hunk.file, hunk.sides)
    return [result.commits[index] for index in indexes]


def _module_reasons(result: Result) -> dict[str, str]:
    """Map each module's name to why it exists, leaving out any whose folder cannot be read."""
    reasons = {}
    for folder in filter(os.path.isdir, result.modules):
        with suppress(PatchError, OSError):
            module = load_module(folder)
            reasons[module.name] = module.reason.strip() or module.summary
    return reasons


def _inside(hunk: OpenHunk, outline_of: Callable[[Entry | None], Outline]) -> str:
    """Return the dotted name of the Python definitions around a hunk, judged by indentation."""
    if hunk.block is None or not hunk.path.endswith(".py"):
        return ""
    own = split_lines(to_bytes(hunk.sides.ours + hunk.sides.theirs))
    indent = next((indent_of(line) for line in own if line.strip()), 0)
    return to_text(outline_of(hunk.file.ours).name_at(hunk.ours_at, indent))
