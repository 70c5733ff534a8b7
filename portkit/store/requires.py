"""Which modules will not apply without which.

Git reports a conflict where two changes touch the same lines or neighbouring ones. So each line,
and each gap between lines, remembers the module that last wrote it. A real merge then confirms
the answer.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from portkit.git.repo import Repo
from portkit.git.trees import parent_folders
from portkit.store.drafts import Draft
from portkit.store.stack import replay_changes
from portkit_runtime._diff import FileDiff

_NOBODY = -1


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
    writers, trial = _Writers(), _Trial(repo, base, list(modules.values()))
    closures: list[set[int]] = []
    found = {}
    for index, (name, drafts) in enumerate(modules.items()):
        diffs = [diff for draft in drafts for diff in draft.diffs(repo)]
        near = writers.near(diffs) - {index}
        needed = {other for diff in diffs for other in writers.write(diff, index)} - {index}
        given = {
            position[other] for other in stated.get(name, ()) if position.get(other, index) < index
        }
        closure = _close(given, closures)[1]
        if name in wanted:
            for attempt in (needed, near, set(range(index))):
                direct, closure = _close(given | attempt, closures)
                if not near or len(closure) == index or trial.applies([*sorted(closure), index]):
                    break
            found[name] = [names[other] for other in sorted(direct - given)]
        closures.append(closure)
    return found


def _close(needed: set[int], closures: list[set[int]]) -> tuple[set[int], set[int]]:
    """Those of `needed` that no other brings in, and everything that they bring."""
    direct: set[int] = set()
    closure: set[int] = set()
    for other in sorted(needed, reverse=True):
        if other not in closure:
            direct.add(other)
            closure |= {other, *closures[other]}
    return direct, closure


class _Writers:
    def __init__(self) -> None:
        self._slots: dict[str, list[int]] = {}
        """Gaps at even places, lines at odd ones; as long as the edits so far have needed."""
        self._makers: dict[str, int] = {}
        """Who last created, deleted, renamed or wholly replaced the file."""
        self._touched: dict[str, set[int]] = {}

    def near(self, diffs: list[FileDiff]) -> set[int]:
        """Who touched these files, or a file where one of their folders is, or the reverse."""
        keys = [key for diff in diffs for path in diff.paths for key in (path, f"{path}/")]
        keys += [
            folder for diff in diffs if not diff.old_path for folder in parent_folders(diff.path)
        ]
        return {index for key in keys for index in self._touched.get(key, ())}

    def write(self, diff: FileDiff, index: int) -> set[int]:
        """Note the change, and give those who wrote what it touches."""
        needed = {self._makers.get(path, _NOBODY) for path in diff.paths}
        slots = self._slots.pop(diff.old_path or diff.path, [])
        if diff.binary or not diff.new_path:
            needed.update(slots)
            slots = []
        else:
            for start, end, added in reversed(list(_spans(diff))):
                slots += [_NOBODY] * (2 * end + 1 - len(slots))
                needed.update(slots[2 * start : 2 * end + 1])
                slots[2 * start : 2 * end + 1] = [index] * (2 * added + 1)
        self._slots[diff.path] = slots
        for path in diff.paths:
            for key in (path, *(f"{folder}/" for folder in parent_folders(path))):
                self._touched.setdefault(key, set()).add(index)
            if diff.binary or diff.old_path != diff.new_path:
                self._makers[path] = index
        return needed - {_NOBODY}


def _spans(diff: FileDiff) -> Iterator[tuple[int, int, int]]:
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


class _Trial:
    """Applies subsets of the modules; those that start alike share the work."""

    def __init__(self, repo: Repo, base: str, modules: list[Sequence[Draft]]) -> None:
        self._repo = repo
        self._base = base
        self._modules = modules
        self._results: dict[tuple[str, int], str | None] = {}

    def applies(self, subset: list[int]) -> bool:
        tree = self._base
        for index in subset:
            if (tree, index) not in self._results:
                changes = [draft.change() for draft in self._modules[index]]
                trees = replay_changes(self._repo, changes, tree)
                self._results[tree, index] = None if trees is None else [tree, *trees][-1]
            result = self._results[tree, index]
            if result is None:
                return False
            tree = result
        return True
