"""Finding the upstream commit that landed another version of a change."""

from __future__ import annotations

import re

from portkit.git.log import commits_touching
from portkit.git.repo import Repo
from portkit.history.classified_commits import Step, read_steps
from portkit.history.fingerprints import Delta, delta
from portkit.model import Culprit, Record
from portkit.replay.loop import change_edits

_MOST_CANDIDATES = 400
_MOST_PATHS = 200
_NUMBERS = re.compile(r"(?: ?\(#\d+\))+$")
_Lines = set[tuple[str, bytes, bool]]


def find_landed(repo: Repo, record: Record, onto: str, since: str) -> Culprit | None:
    """Find the upstream commit after `since` that makes most of the record's edits.

    A matching title or pull request number lowers the bar, but proves nothing by itself.
    """
    edits = change_edits(repo, record.change)[:_MOST_PATHS] if record.change else []
    ours = changed_code(delta(repo, edits))
    if not ours:
        return None
    paths = {edit.path for edit in edits}
    best, best_score = None, 0.0
    candidates = commits_touching(repo, onto, [since], sorted(paths), _MOST_CANDIDATES)
    for step in read_steps(repo, candidates):
        theirs = changed_code(delta(repo, [edit for edit in step.edits if edit.path in paths]))
        score = _likeness(ours, theirs)
        if ours & theirs and _names_change(record, step):
            score += 0.5
        if score >= max(best_score, 0.5):
            best, best_score = step, score
    if best is None:
        return None
    return Culprit(best.oid, best.commit.subject, "landed", sorted(paths & best.paths))


def changed_code(change: Delta) -> _Lines:
    """Return the added and removed lines that hold a word, without their spaces."""
    return {
        (path, b"".join(line.split()), more > 0)
        for (path, line), more in change.items()
        if re.search(rb"\w", line) and not line.startswith(b"\n")
    }


def _likeness(ours: _Lines, theirs: _Lines) -> float:
    # Any two edits of one line remove the same text, so only additions count if there are any.
    if added := {line for line in ours if line[2]}:
        ours, theirs = added, {line for line in theirs if line[2]}
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def title_of(subject: str) -> str:
    """Return a subject without its case and its pull request numbers."""
    return _NUMBERS.sub("", subject).casefold()


def _names_change(record: Record, step: Step) -> bool:
    """Whether a commit has the record's title, pull request number or commit id."""
    subject = step.commit.subject
    return (
        title_of(subject) == title_of(record.subject)
        or f"(#{record.pull_request})" in subject
        or (record.source is not None and record.source in step.commit.message)
    )
