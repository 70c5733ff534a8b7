"""Finding the upstream commits that a change is a copy of."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence

from portkit.git.commits import load_commits
from portkit.git.graph import walk
from portkit.git.repo import Repo
from portkit.history.classified_commits import Step, commit_time, read_steps, vendor_steps
from portkit.history.fingerprints import delta
from portkit.history.landed_version import changed_code, title_of
from portkit.model import Commit, Record
from portkit.replay.loop import change_edits

_LEAST_SHARE = 0.9
"""Of a change's lines that must be upstream's. A copy is often adapted a little."""
_CLOCK_SLACK = 7 * 24 * 3600


class BackportFinder:
    """Compares records with the commits that upstream's `tips` have after `base`."""

    def __init__(
        self, repo: Repo, records: Sequence[Record], tips: Collection[str], base: str
    ) -> None:
        self._repo = repo
        self._upstream: dict[Hashable, list[Step]] = defaultdict(list)
        oids = list(dict.fromkeys(oid for record in records for oid in _sources(record)))
        sources = load_commits(repo, oids)
        until = max(map(commit_time, sources), default=0) + _CLOCK_SLACK
        newer = walk(repo, tips, [base], f"--min-age={until}")
        # A commit at a shallow clone's edge has no parent to be compared with.
        for step in vendor_steps(read_steps(repo, [oid for oid in newer if newer[oid]])):
            for mark in (step.oid, *_marks(step)):
                self._upstream[mark].append(step)
        self._steps = {step.oid: step for step in read_steps(repo, oids if self._upstream else [])}

    def originals(self, record: Record) -> list[Commit]:
        """Return the upstream commits that the record's change copies; none if it is its own."""
        if not self._upstream or record.change is None:
            return []
        sources = (self._steps[oid] for oid in _sources(record))
        candidates = dict.fromkeys(step for source in sources for step in self._like(source))
        if not candidates:
            return []
        lines = changed_code(delta(self._repo, change_edits(self._repo, record.change)))
        # Any two edits of one line remove the same text, so only additions count if there are any.
        lines = {line for line in lines if line[2]} or lines
        originals, own = [], set(lines)
        theirs = {step: lines & changed_code(delta(self._repo, step.edits)) for step in candidates}
        for step in sorted(theirs, key=lambda step: -len(theirs[step])):
            if shared := own & theirs[step]:
                originals.append(step.commit)
                own -= shared
        return originals if len(lines - own) >= len(lines) * _LEAST_SHARE else []

    def _like(self, source: Step) -> Iterator[Step]:
        """Yield the upstream commits that `source` is or names, and earlier look-alikes."""
        for oid in (source.oid, *re.findall(r"\b[0-9a-f]{40,64}\b", source.commit.message)):
            yield from self._upstream.get(oid, ())
        for mark in _marks(source):
            for step in self._upstream.get(mark, ()):
                if commit_time(step.commit) <= commit_time(source.commit):
                    yield step


def _sources(record: Record) -> list[str]:
    return record.sources or list(filter(None, [record.source]))


def _marks(step: Step) -> list[Hashable]:
    """Return what a copy may keep of a commit: its author and date, its title, or its paths."""
    return [step.commit.author, title_of(step.commit.subject), step.paths]
