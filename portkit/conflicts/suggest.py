"""What the resolvers would make of each open hunk."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from portkit.conflicts.auto_resolve import auto_resolve
from portkit.conflicts.choose import Choice
from portkit.conflicts.file import read_conflict, text_of
from portkit.conflicts.open_hunks import OpenHunk, file_lines, open_hunks
from portkit.conflicts.resolvers.chain import DROPPING, run_chain
from portkit.conflicts.resolvers.hunk_site import Site
from portkit.conflicts.resolvers.soundness import is_sound
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.conflicts.upstream_edits import UpstreamEdits
from portkit.diff.markers import MarkedBlock, replace_blocks
from portkit.diff.three_way import Lines, Piece
from portkit.git.repo import Repo
from portkit.git.trees import entry_at
from portkit.model import Change, Conflict, ConflictFile, Entry, Result
from portkit.parallel import spread
from portkit.settings import Settings
from portkit.text import to_text
from portkit_runtime._format.line_index import LineIndex
from portkit_runtime._format.lines import split_lines

# Each hunk's own answer is judged on the whole file.
_MOST_LINES_JUDGED = 30_000
_SECONDS_A_HUNK = 0.005


class Suggestion(NamedTuple):
    """A resolver's answer for one hunk. `text` is empty where the file is to go."""

    by: str
    text: str
    choice: Choice


class Suggester:
    """Asks the resolvers about the hunks of one stop."""

    def __init__(
        self, repo: Repo, result: Result, conflict: Conflict, change: Change, settings: Settings
    ) -> None:
        self._repo, self._result, self._conflict, self._change = repo, result, conflict, change
        self._settings = replace(settings, reuse_resolutions=False, keep=[])
        self._target = TargetHistory(repo, change, conflict.onto_tree, result.onto, result.base)
        self._upstream = UpstreamEdits(repo, change, conflict, result.onto)

    def suggest(self, hunks: Sequence[OpenHunk]) -> dict[str, Suggestion]:
        """Return the suggestions by hunk id.

        They are worked out on the files as git left them, so they do not depend on other choices.
        A hunk that a person has edited has none, nor has an edit that must follow its code.
        """
        merge = self._conflict.merge
        files = list({hunk.path: hunk.file for hunk in hunks}.values())
        asked = replace(merge, files=files, resolved=[])
        settled = auto_resolve(
            *(self._repo, asked, self._change, self._conflict.onto_tree, self._settings),
            resolve=True,
            onto=self._result.onto,
            target=self._target,
        )
        resolvers: dict[str, list[str]] = {}
        for done in settled.resolved:
            resolvers.setdefault(done.path, []).append(done.by)

        def for_file(file: ConflictFile) -> dict[str, Suggestion]:
            of_file = open_hunks(self._repo, replace(merge, files=[file]))
            by = ", ".join(resolvers.get(file.path, ()))
            return self._for_file(of_file, settled.tree, by) if of_file else {}

        answers = spread(for_file, files, len(hunks) * _SECONDS_A_HUNK)
        found = {name: answer for of_file in answers for name, answer in of_file.items()}
        return {
            hunk.id: answer._replace(choice=Choice(hunk, answer.choice.outcome))
            for hunk in hunks
            if (answer := found.get(hunk.id)) and answer.choice.hunk.sides == hunk.sides
            if not self._drops_a_live_edit(answer)
        }

    def _drops_a_live_edit(self, answer: Suggestion) -> bool:
        """Whether it gives up the vendor's edit to code that upstream still has, elsewhere."""
        drops = any(name in DROPPING for name in answer.by.split(", "))
        tree = self._conflict.merge.tree
        return drops and self._upstream.destination(answer.choice.hunk, tree) is not None

    def _for_file(self, hunks: list[OpenHunk], settled: str, by: str) -> dict[str, Suggestion]:
        repo, first = self._repo, hunks[0]
        entry = entry_at(repo, settled, first.path)
        if first.block is None:
            return {first.id: _suggestion(repo, by, first, entry)} if by else {}
        lines = file_lines(repo, entry_at(repo, self._conflict.merge.tree, first.path))
        blocks = [hunk.block for hunk in hunks if hunk.block]
        texts = _between(_around(lines, blocks), "".join(file_lines(repo, entry))) if by else None
        if texts and (len(hunks) == 1 or ", " not in by):
            return {h.id: _suggestion(repo, by, h, t) for h, t in zip(hunks, texts, strict=True)}
        found = self._one_by_one(hunks, lines, blocks)
        # The file's answer is sound as a whole. A hunk's own only tells which resolver gave it.
        for hunk, text in zip(hunks, texts or (), strict=False):
            if hunk.id not in found or found[hunk.id].text != text:
                found[hunk.id] = _suggestion(repo, by, hunk, text)
        return found

    def _one_by_one(
        self, hunks: list[OpenHunk], lines: Lines, blocks: list[MarkedBlock]
    ) -> dict[str, Suggestion]:
        """Resolve each hunk alone, with one side standing in for the hunks that have no answer."""
        file = hunks[0].file
        conflict = read_conflict(self._repo, self._conflict.merge.tree, file)
        if conflict is None or len(hunks) * len(lines) > _MOST_LINES_JUDGED:
            return {}
        site = Site(file.path, conflict.sides, self._target)
        found: dict[str, Suggestion] = {}
        unanswered = set()
        for stand_in in (1, 2)[: len(hunks)]:
            for hunk, block in zip(hunks, blocks, strict=True):
                if hunk.id in found or hunk.id in unanswered:
                    continue
                texts = [found[h.id].text if h.id in found else h.sides[stand_in] for h in hunks]
                others = list(zip(blocks, texts, strict=True))
                before = replace_blocks(lines[: block.start], [o for o in others if o[0] < block])
                upto = replace_blocks(lines[: block.end], [o for o in others if o[0] <= block])
                after = replace_blocks(lines, others)[len(upto) :]
                pieces: list[Piece] = [*split_lines(before), hunk.sides, *split_lines(after)]
                answer = run_chain(pieces, site, self._settings.skip_resolvers)
                if answer is None:
                    unanswered.add(hunk.id)
                elif is_sound(answer[0], site):
                    for text in _between([before, after], "".join(answer[0])) or ():
                        found[hunk.id] = _suggestion(self._repo, ", ".join(answer[1]), hunk, text)
        return found


def _suggestion(repo: Repo, by: str, hunk: OpenHunk, outcome: str | Entry | None) -> Suggestion:
    text = outcome if isinstance(outcome, str) else to_text(text_of(repo, outcome) or b"")
    return Suggestion(by, text, Choice(hunk, outcome))


def _around(lines: Lines, blocks: Sequence[MarkedBlock]) -> list[str]:
    """Return the text before, between and after the blocks."""
    starts, ends = [0, *(b.end for b in blocks)], [*(b.start for b in blocks), len(lines)]
    return ["".join(lines[start:end]) for start, end in zip(starts, ends, strict=True)]


def _between(around: Sequence[str], text: str) -> list[str] | None:
    """Return what `text` has between the texts `around`; None unless there is just one answer."""
    first, *middle, last = around
    if not text.startswith(first) or not text[len(first) :].endswith(last):
        return None
    lines = split_lines(text[len(first) : len(text) - len(last)])
    index, found, done = LineIndex(lines), [], 0
    for part in map(split_lines, middle):
        starts = index.find(part) if part else range(len(lines) + 1)
        if len(starts) - bisect_left(starts, done) != 1:
            return None
        found.append("".join(lines[done : starts[-1]]))
        done = starts[-1] + len(part)
    return [*found, "".join(lines[done:])]
