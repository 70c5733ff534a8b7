"""The `diff` check: whitespace faults and conflict markers in the lines that a range adds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from portkit.checks.commit_range import CommitRange
from portkit.cleanup.whitespace import strip_lines
from portkit.git.trees import read_file
from portkit.git.whitespace import WhitespaceFault, whitespace_faults
from portkit.model import Check, Finding
from portkit.python.abridge import lines_ending_in_strings
from portkit_runtime._format.lines import split_lines

_CRLF = (
    "git counts a CRLF line ending as trailing whitespace; to allow it, put "
    "whitespace=cr-at-eol in .gitattributes or set core.whitespace to cr-at-eol"
)
_FIXABLE = "a port with --fix-whitespace removes trailing whitespace"
_KEPT = (
    "--fix-whitespace leaves whitespace that has a meaning, as in a Python string: "
    "edit those lines or add a waiver"
)
_MOST_FILES_TRIED = 20


def check_diff(commit_range: CommitRange) -> Check:
    faults = whitespace_faults(commit_range.repo, commit_range.base_tree, commit_range.head_tree)
    findings = [
        Finding(path, line, message, commit_range.wrote_line(path, line))
        for path, line, message, _ in faults
    ]
    command = f"git diff --check {commit_range.base[:12]} {commit_range.head[:12]}"
    reason = "; ".join(dict.fromkeys(_advice(commit_range, faults))) or None
    return Check("diff", "passed", reason, findings, command=command)


def _advice(commit_range: CommitRange, faults: list[WhitespaceFault]) -> Iterator[str]:
    spaced: dict[str, set[int]] = {}
    for path, line, message, text in faults:
        if "trailing" in message and text.removesuffix("\r").endswith((" ", "\t")):
            spaced.setdefault(path, set()).add(line - 1)
        elif "trailing" in message and text.endswith("\r"):
            yield _CRLF
    if commit_range.other_parents:  # Nobody ports a merge, and most of these faults are a parent's.
        return
    said: set[str] = set()
    for path, indices in islice(spaced.items(), _MOST_FILES_TRIED):
        if said == {_KEPT, _FIXABLE}:
            break
        data = read_file(commit_range.repo, commit_range.head_tree, path) or b""
        if path.endswith(".py") and indices.isdisjoint(lines_ending_in_strings(data)):
            advice = [_FIXABLE]  # Trying the fix would take a parse of the file, and another.
        else:
            old, new = map(split_lines, (data, strip_lines(path, data, indices, at_eof=False)))
            same = (old[at : at + 1] == new[at : at + 1] for at in sorted(indices))
            advice = [_KEPT if is_same else _FIXABLE for is_same in same]
        said.update(advice)
        yield from advice
