"""Which modules will not apply without which.

Git reports a conflict where two changes touch the same lines or neighbouring ones. So each line,
and each gap between lines, remembers the module that last wrote it. Where only lines that repeat
in the file, such as blank ones, part two changes, git may align them so that they touch.

Trying every module on its own would settle that, but takes minutes on a fork with a few busy
files. So a real merge decides only for a module that needs few others.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from portkit.git.attributes import may_merge_specially
from portkit.git.repo import Repo
from portkit.git.trees import lookup, parent_folders, read_file
from portkit.modules.drafts import Draft
from portkit.replay.loop import change_edits, final_tree
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.lines import split_lines

_NOBODY = -1
_REACH = 6
"""How many repeated lines an edit is taken to slide across."""
_MOST_TRIED = 4

_Run = tuple[int, int, int]


def find_requires(
    repo: Repo,
    base: str,
    modules: Mapping[str, Sequence[Draft]],
    wanted: Collection[str],
    stated: Mapping[str, Collection[str]],
) -> dict[str, list[str]]:
    """For each wanted module, the earlier ones that it needs beyond those `stated` already.

    `modules` follow each other on the tree `base`. What a requirement brings in is not repeated.
    """
    names = list(modules)
    position = {name: index for index, name in enumerate(names)}
    steps = list(modules.values())
    owners = _LineOwners(repo)
    related = _related(repo, modules, wanted)
    closures: list[set[int]] = []
    found = {}
    for index, (name, drafts) in enumerate(modules.items()):
        touched, near = owners.write(drafts if name in related else (), index)
        given = {
            position[other] for other in stated.get(name, ()) if position.get(other, index) < index
        }
        direct, closure = _close(given | touched if name in wanted else given, closures)
        if name in wanted and not closure.issuperset(near):
            alone = [draft for n in (*sorted(closure), index) for draft in steps[n]]
            if len(closure) > _MOST_TRIED or final_tree(repo, alone, base) is None:
                direct, closure = _close(direct | near, closures)
        found[name] = [names[other] for other in sorted(direct - given)]
        closures.append(closure)
    return {name: found[name] for name in wanted}


def _related(
    repo: Repo, modules: Mapping[str, Sequence[Draft]], wanted: Collection[str]
) -> Collection[str]:
    """The modules that a wanted one could need: they share a file, or one that comes or goes."""
    if len(wanted) == len(modules):
        return wanted
    edits = {
        name: [edit for draft in drafts for edit in change_edits(repo, draft)]
        for name, drafts in modules.items()
    }
    paths = {edit.path for name in wanted for edit in edits[name]}
    paths.update(edit.path for own in edits.values() for edit in own if not (edit.old and edit.new))
    return {name for name, own in edits.items() if any(edit.path in paths for edit in own)}


def _close(needed: set[int], closures: list[set[int]]) -> tuple[set[int], set[int]]:
    """Those of `needed` that no other brings in, and everything that they bring."""
    direct: set[int] = set()
    closure: set[int] = set()
    for other in sorted(needed, reverse=True):
        if other not in closure:
            direct.add(other)
            closure |= {other, *closures[other]}
    return direct, closure


class _LineOwners:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._slots: dict[str, list[int]] = {}
        """Gaps at even places, lines at odd ones; as long as the edits so far have needed."""
        self._makers: dict[str, int] = {}
        """Who last created, deleted or replaced what is at the path, or moved it."""
        self._emptiers: dict[str, set[int]] = {}
        """Who removed files from below the folder."""

    def write(self, drafts: Sequence[Draft], index: int) -> tuple[set[int], set[int]]:
        """Record a module's changes. Return the modules that wrote its lines, and nearby ones."""
        touched: set[int] = set()
        near: set[int] = set()
        for draft in drafts:
            for diff in draft.file_diffs(self._repo):
                touched |= self._write_path(draft, diff, index)
                slots = self._slots.pop(diff.old_path or diff.path, [])
                if diff.binary or not diff.new_path:
                    touched.update(slots)
                    continue
                runs = list(_changed_runs(diff))
                near |= self._near(draft, diff, slots, runs) if slots else set()
                for start, end, added in reversed(runs):
                    slots += [_NOBODY] * (2 * end + 1 - len(slots))
                    touched.update(slots[2 * start : 2 * end + 1])
                    slots[2 * start : 2 * end + 1] = [index] * (2 * added + 1)
                self._slots[diff.path] = slots
        return touched - {_NOBODY, index}, near - {_NOBODY, index}

    def _write_path(self, draft: Draft, diff: FileDiff, index: int) -> set[int]:
        places = diff.paths
        touched = set()
        if diff.new_path and diff.new_path != diff.old_path:
            places += parent_folders(diff.new_path)
            touched = set(self._emptiers.get(diff.new_path, ()))
        touched.update(self._makers.get(path, _NOBODY) for path in places)
        if diff.binary or diff.old_path != diff.new_path:
            self._makers.update(dict.fromkeys(diff.paths, index))
        if diff.old_path and diff.old_path != diff.new_path:
            for folder in parent_folders(diff.old_path):
                self._emptiers.setdefault(folder, set()).add(index)
            for folder in parent_folders(diff.new_path or ""):
                if not lookup(self._repo, draft.base, folder):
                    self._makers[folder] = index
        return touched

    def _near(self, draft: Draft, diff: FileDiff, slots: list[int], runs: list[_Run]) -> set[int]:
        path = diff.old_path or diff.path
        if may_merge_specially(self._repo, draft.base, path):
            return set(slots)
        on, around = (
            set().union(*(slots[2 * max(s - reach, 0) : 2 * (e + reach) + 1] for s, e, _ in runs))
            for reach in (0, _REACH)
        )
        if around - on <= {_NOBODY}:
            return on
        lines = split_lines(read_file(self._repo, draft.base, path) or b"")
        counts = Counter(lines)
        counts.update(line[1:] for hunk in diff.hunks for line in hunk.lines if line[:1] == b"+")
        near = set()
        for start, end, _ in runs:
            first, last = start, end
            while first > max(start - _REACH, 0) and counts[lines[first - 1]] > 1:
                first -= 1
            while last < min(end + _REACH, len(lines)) and counts[lines[last]] > 1:
                last += 1
            near.update(slots[2 * first : 2 * last + 1])
        return near


def _changed_runs(diff: FileDiff) -> Iterator[_Run]:
    """Each run of changed lines: its start and end in the old file, and its new length."""
    for hunk in diff.hunks:
        start = at = max(hunk.old_start - 1, 0)
        added = 0
        for line in (*hunk.lines, b" "):
            if line.startswith(b"+"):
                added += 1
                continue
            at += 1
            if line.startswith(b" "):
                if added or at - 1 > start:
                    yield start, at - 1, added
                start, added = at, 0
