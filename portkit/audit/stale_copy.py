"""Showing a stale copy as the vendor's edit, upstream's change, and the two merged."""

from __future__ import annotations

import ast
from pathlib import Path

from portkit.diff.three_way import ConflictHunk, hunks_in, merge_lines
from portkit.diff.unified import unified_diff
from portkit.python.definitions import Found
from portkit.python.outline import FUNCTIONS
from portkit.python.parse import parse, source_lines
from portkit.python.plugin.copies import FunctionText, as_edit_of
from portkit.python.project import Project
from portkit.python.replacements import Replacement


def upstream_text(project: Project, found: Found | None) -> FunctionText | None:
    if found and isinstance(found.node, FUNCTIONS):
        return FunctionText(found.node, source_lines(project.repo.objects.read(found.location.oid)))
    return None


def vendor_text(ours: Replacement | None) -> FunctionText | None:
    if ours and isinstance(ours.node, FUNCTIONS):
        return FunctionText(ours.node, source_lines(Path(ours.file.path).read_bytes()))
    return None


def explain_copy(
    old: FunctionText, new: FunctionText, ours: FunctionText, change: str
) -> tuple[str, str] | None:
    """A clause for the message, and the detail; None if `ours` is no copy of `old`."""
    edited = as_edit_of(old, ours)
    if edited is None:
        return None
    theirs = f"Upstream's change:\n{change}"
    if edited == old.lines:
        return "your copy has no edit, so the patch can go", theirs
    edit = unified_diff(old.lines, edited, "upstream at the base", "your copy")
    both = f"Your edit:\n{edit}\n{theirs}"
    pieces = merge_lines(ConflictHunk(*map("".join, (old.lines, new.lines, edited))))
    merged = "".join(map(str, pieces))
    if hunks_in(pieces) or not _parses(merged):
        return "your edit conflicts with that change", both
    if merged == "".join(new.lines):
        return "upstream now has your edit, so the patch can go", both
    return "your edit merges with that change", f"{both}\n\nMerged:\n{merged.rstrip()}"


def _parses(function: str) -> ast.Module | None:
    return parse(f"if True:\n{function}" if function[:1].isspace() else function)
