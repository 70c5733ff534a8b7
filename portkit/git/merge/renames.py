"""Following a file that the target has renamed, when git is sure to pair it the same way.

Git first pairs a deleted and an added file with the same content, then two with the same name that
are three quarters alike, and only then compares every pair. The first two rules are followed here
where each has a single candidate. Anything else is left to git.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from io import BytesIO

from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, entry_at
from portkit.model import Entry

_LEAST_ALIKE = 0.8


class _Files:
    """The files that one tree has and another lacks."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.by_content: dict[str, set[str]] = defaultdict(set)
        self.by_name: dict[str, set[str]] = defaultdict(set)

    def put(self, path: str, entry: Entry | None) -> None:
        if old := self.entries.pop(path, None):
            self.by_content[old.oid].remove(path)
            self.by_name[_name(path)].remove(path)
        if entry:
            self.entries[path] = entry
            self.by_content[entry.oid].add(path)
            self.by_name[_name(path)].add(path)


class Renames:
    """Finds renamed files over a run of merges, reading only what changed since the last."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._trees: tuple[str, str] | None = None
        self._deleted, self._added = _Files(), _Files()

    def follow(self, base: str, ours: str, path: str) -> str | None:
        """Return where tree `ours` keeps the file `path` of tree `base`; None if git must say."""
        repo, deleted, added = self._repo, self._deleted, self._added
        key = "merge.renames" if "merge.renames" in repo.config else "diff.renames"
        if key in repo.config and not repo.flag(key):
            return None
        self._compare(base, ours)
        old = deleted.entries.get(path)
        if old is None or len(deleted.by_content[old.oid]) > 1:
            return None
        candidates = added.by_content[old.oid]
        if not candidates and len(deleted.by_name[_name(path)]) == 1:
            candidates = added.by_name[_name(path)]
        if len(candidates) != 1:
            return None
        (moved,) = candidates
        new = added.entries[moved]
        if not (old.is_file and new.is_file) or deleted.by_content[new.oid] - {path}:
            return None
        return moved if _alike(*repo.objects.read_many((old.oid, new.oid))) else None

    def _compare(self, base: str, ours: str) -> None:
        repo = self._repo
        if self._trees is None:
            edits = diff_trees(repo, base, ours)
        else:
            edits = diff_trees(repo, self._trees[0], base) + diff_trees(repo, self._trees[1], ours)
        for path in {edit.path for edit in edits}:
            old, new = entry_at(repo, base, path), entry_at(repo, ours, path)
            self._deleted.put(path, None if new else old)
            self._added.put(path, None if old else new)
        self._trees = base, ours


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _alike(old: bytes, new: bytes) -> bool:
    """Whether git is sure to find two files similar enough for a rename.

    Git counts at least the whole lines that both have. A merge never pairs empty files.
    """
    if old == new:
        return bool(old)
    if b"\r" in old or b"\r" in new:  # Whether git counts these depends on attributes.
        return False
    shared = Counter(BytesIO(old)) & Counter(BytesIO(new))
    size = sum(len(line) * count for line, count in shared.items() if line.endswith(b"\n"))
    return size >= _LEAST_ALIKE * max(len(old), len(new))
