"""Rewriting a series of trees so that it ends in a wanted tree.

Each difference goes to the step that owns its lines. Inside this package steps count from 1, step
0 is the tree before them, and a spare step after the last takes what none of them does.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from portkit.diff.weave import Weave
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, entry_at, lookup, parent_folders
from portkit.model import Entry
from portkit.python.parse import compiles, is_python
from portkit.replay.share_out.lines import LooseLines, share_lines
from portkit.replay.share_out.parsing import mend_step
from portkit.replay.share_out.renames import Versions, find_renames, join_versions, split_versions
from portkit.text import short
from portkit_runtime._format.lines import is_binary, split_lines

_LEAST_TELLING = 12
"""A shorter line is too common to show that code has moved."""


class Unowned(NamedTuple):
    """A hunk, or a whole file, that no step owns."""

    path: str
    line: int
    """In the wanted file, from 1; 0 for a whole file."""
    likeliest: int | None
    """The index of the step that lost these lines elsewhere, or else edits this file closest by."""


class SharedOut(NamedTuple):
    """A series with the difference shared out."""

    trees: list[str]
    """The tree after each step. The last is the wanted one, unless `left` has something."""
    left: list[Unowned]
    """What no step took."""


def share_out(
    repo: Repo,
    start: str,
    trees: Sequence[str],
    wanted: str,
    *,
    choose: Callable[[Unowned], int | None] = lambda hunk: None,
    drafted: Collection[str] = (),
    strict: bool = False,
) -> SharedOut:
    """Share the difference from the last of `trees` to `wanted` out among the steps.

    `start` is the tree before the first step. `choose` may give the index of a step for each hunk
    that none owns. A Python file that compiled after a step still does, if the wanted one does.
    The steps' versions of the `drafted` paths are only guesses: all of them are made to compile.
    In the other paths, `strict` leaves unowned an edit to lines that only lie beside a step's, and
    the removal or new mode of a text file of which a step only edits lines.
    """
    spare = len(trees) + 1
    versions = _read_versions(repo, [start, *trees])
    paths = [edit.path for edit in diff_trees(repo, trees[-1] if trees else start, wanted)]
    renamed = {
        path: names
        for path, names in find_renames(repo, versions, {*paths, *drafted}).items()
        if [name for name in names.values() if entry_at(repo, wanted, name)] == [path]
    }
    last_name = {name: path for path, names in renamed.items() for name in names.values()}
    guessed = {last_name.get(path, path) for path in drafted}
    files = []
    for path in dict.fromkeys(last_name.get(path, path) for path in (*paths, *drafted)):
        history = versions.get(path) or {0: entry_at(repo, start, path)}
        history = join_versions(versions, renamed[path]) if path in renamed else history
        goal = entry_at(repo, wanted, path)
        guess = path in guessed
        files.append(_SharedFile(repo, path, history, goal, spare, drafted=guess, strict=strict))
    lost = {text: step for file in files for text, step in file.lost_lines.items()}
    left = []
    for file in files:
        unplaced = file.place_loose(choose, lost)
        names = renamed.get(file.path, {0: file.path})
        versions |= split_versions(file.versions(), names)
        if spare in versions[file.path]:
            left += unplaced or [Unowned(file.path, 0, None)]
    *shared, whole = _build(repo, start, versions, spare)
    if whole != wanted:
        raise PortkitError(
            f"the series gives tree {short(whole)}, not the wanted {short(wanted)}",
            "This is a bug in portkit, and nothing was changed. Please report it.",
        )
    blocked = {edit.path for edit in diff_trees(repo, shared[-1] if shared else start, wanted)}
    left += [Unowned(path, 0, None) for path in sorted(blocked - {hunk.path for hunk in left})]
    return SharedOut(shared, left)


def _read_versions(repo: Repo, trees: Sequence[str]) -> dict[str, Versions]:
    versions: dict[str, Versions] = {}
    for step, (before, after) in enumerate(pairwise(trees), 1):
        for path, old, new in diff_trees(repo, before, after):
            versions.setdefault(path, {0: old})[step] = new
    return versions


def _build(repo: Repo, tree: str, versions: dict[str, Versions], last: int) -> list[str]:
    """Return the tree after each step. Where a file and a folder claim a path, the later waits."""
    updates: dict[int, dict[str, Entry | None]] = defaultdict(dict)
    for path, history in versions.items():
        for step, entry in history.items():
            updates[step][path] = entry
    trees = []
    waiting: dict[str, Entry | None] = {}
    for step in range(1, last + 1):
        now, waiting = waiting | updates[step], {}
        if gone := {path: None for path, entry in now.items() if not entry}:
            tree = edit_tree(repo, tree, {p: None for p in gone if entry_at(repo, tree, p)})
        ready: dict[str, Entry | None] = {}
        for path in sorted(now.keys() - gone.keys()):
            (waiting if _is_blocked(repo, tree, path, ready) else ready)[path] = now[path]
        tree = edit_tree(repo, tree, ready) if ready else tree
        trees.append(tree)
    return trees


def _is_blocked(repo: Repo, tree: str, path: str, coming: Collection[str]) -> bool:
    if entry := lookup(repo, tree, path):
        return entry.is_tree
    return any(folder in coming or entry_at(repo, tree, folder) for folder in parent_folders(path))


class _SharedFile:
    """One path's versions, on their way to ending in the wanted entry."""

    def __init__(
        self,
        repo: Repo,
        path: str,
        history: Versions,
        goal: Entry | None,
        spare: int,
        *,
        drafted: bool,
        strict: bool,
    ) -> None:
        self.path = path
        self.lost_lines: dict[bytes, int] = {}
        """The lines that steps added and the wanted file lacks, stripped, with their steps."""
        self._repo, self._history, self._goal = repo, history, goal
        self._spare, self._drafted = spare, drafted
        self._owner = max(history) or spare
        """The step that takes what is not a matter of lines."""
        self._weave: Weave | None = None
        self._loose: list[LooseLines] = []
        texts = [self._lines(entry) for entry in (*history.values(), goal)]
        if any(lines is None for lines in texts):
            return
        strict = strict and not drafted
        if strict and all(history.values()):
            self._owner = spare
        first, *later, wanted = (lines or [] for lines in texts)
        weave = Weave(first)
        for step, lines in zip(list(history)[1:], later, strict=True):
            weave.record(step, lines)
        kept = set(wanted)
        for line in weave.lines:
            if line.added and line.stays and line.text not in kept:
                self.lost_lines[line.text.strip()] = line.added
        # A file that comes or goes does so whole.
        if goal and history[max(history)] and goal != history[0]:
            self._weave = weave
            self._loose = share_lines(weave, wanted, spare, drafted=drafted, strict=strict)

    def _lines(self, entry: Entry | None) -> list[bytes] | None:
        if entry is None:
            return []
        data = self._repo.objects.read(entry.oid) if entry.is_file else None
        return None if data is None or is_binary(data) else split_lines(data)

    def place_loose(
        self, choose: Callable[[Unowned], int | None], lost: dict[bytes, int]
    ) -> list[Unowned]:
        """Offer each hunk without an owner to `choose`, and return those that it declines."""
        unplaced = []

        def offer(number: int, lines: Iterable[bytes], nearest: int | None) -> int:
            telling = (text for line in lines if len(text := line.strip()) >= _LEAST_TELLING)
            votes = Counter(lost[text] for text in telling if text in lost)
            step = votes.most_common(1)[0][0] if votes else nearest
            hunk = Unowned(self.path, number, step - 1 if step else None)
            if (index := choose(hunk)) is None:
                unplaced.append(hunk)
            return self._spare if index is None else index + 1

        for loose in self._loose:
            step = offer(loose.line, (line.text for line in loose.added), loose.nearest)
            loose.give_to(step)
            self._owner = min(self._owner, step) if len(self._history) == 1 else self._owner
        if len(self._history) == 1 and not self._loose and self._goal != self._history[0]:
            self._owner = offer(0, self._lines(self._goal) or [], None)
        return unplaced

    def versions(self) -> Versions:
        """Return the path's new versions."""
        history, goal = self._history, self._goal
        if goal == history[0] and (self._drafted or goal != history[max(history)]):
            return {0: goal}
        if self._weave and goal:
            versions = self._woven_versions(self._weave, goal)
        elif goal is None and self._drafted:
            versions = {0: history[0], self._owner: None}
        else:
            versions = {**history, self._owner: goal}
        pairs = pairwise(versions.items())
        return {0: history[0]} | {step: new for (_, old), (step, new) in pairs if new != old}

    def _woven_versions(self, weave: Weave, goal: Entry) -> Versions:
        repo, history, spare = self._repo, self._history, self._spare
        checked = is_python(self.path) and compiles(weave.text_after(spare))
        # The mode is corrected from the step that gave the file its last one.
        modes = {step: entry and entry.mode for step, entry in history.items()}
        since = max((b for a, b in pairwise(modes) if modes[a] != modes[b]), default=self._owner)
        steps = {*history, self._owner, spare}.union(*(line.steps for line in weave.lines))
        versions: Versions = {0: history[0]}
        original = history[0]
        for step in sorted(steps - {0}):
            original = history.get(step, original)
            previous = versions[max(versions)]
            if original is None:
                versions[step] = None
                continue
            text = weave.text_after(step)
            unchanged = repo.objects.hash("blob", text) == original.oid
            if checked and (self._drafted or not unchanged) and self._must_compile(original):
                if not mend_step(weave, step, spare - 1):
                    versions[step] = previous if self._drafted else original
                    continue
                text = weave.text_after(step)
            mode = goal.mode if step >= since else original.mode
            versions[step] = Entry(mode, repo.objects.write("blob", text))
        return versions

    def _must_compile(self, original: Entry) -> bool:
        return self._drafted or compiles(self._repo.objects.read(original.oid))
