"""Find where a missing name or Python module is now."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from portkit.git.diff import renames
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.search import files_matching
from portkit.git.trees import diff_trees, list_files, lookup
from portkit.python.cache import SourceCache
from portkit.python.project import Project
from portkit_runtime._format.layout import module_stem

_TREES_KEPT = 8
_MOST_EDITS = 300
_MOST_SEARCHES = 3
"""For more names than this, reading every file once costs less than a `git grep` for each."""


def files_defining(project: Project, name: str, *, near: str) -> list[str]:
    """The files that define `name` at their top level. Tests count only if `near` is one."""
    paths = project.repo.shared(_Finder).defining(project.tree, name) if name.isidentifier() else []
    return [p for p in paths if p != "setup.py" and (_is_test(near) or not _is_test(p))]


def renamed_to(project: Project, earlier: Sequence[Project], stem: str) -> list[str]:
    """The files that git sees as renames of the module that an earlier tree has at `stem`."""
    for older in earlier:
        if (location := older.at(stem)).oid:
            moves = project.repo.shared(_Finder).moves(older.tree, project.tree)
            if location.path in moves:
                return [moves[location.path]]
    return []


def namesakes(project: Project, stem: str) -> list[str]:
    """The files of the modules whose last name is the same as `stem`'s."""
    return project.repo.shared(_Finder).modules(project.tree).get(posixpath.basename(stem), [])


class _Finder:
    """Keeps what it finds, as there may be many questions, and about many similar trees."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._sources = repo.shared(SourceCache)
        self._last_answers: dict[str, tuple[str, list[str]]] = {}
        self._indexed: str | None = None
        """The tree of which every file has been read, once the names are many."""
        self._index = lru_cache(_TREES_KEPT)(self._read_index)
        self.moves = lru_cache(_TREES_KEPT)(self._moves)
        self.modules = lru_cache(_TREES_KEPT)(self._modules)

    def defining(self, tree: str, name: str) -> list[str]:
        if name in self._last_answers or len(self._last_answers) < _MOST_SEARCHES:
            return self._search(tree, name)
        self._indexed = self._indexed or tree
        _, whole = self._index(None, self._indexed)
        edited, since = self._index(self._indexed, tree)
        key = name.encode()
        return sorted([*(p for p in whole.get(key, ()) if p not in edited), *since.get(key, ())])

    def _search(self, tree: str, name: str) -> list[str]:
        """Search the tree, or update the last answer."""
        repo = self._repo
        last, paths = self._last_answers.get(name, (None, []))
        edits = diff_trees(repo, last, tree) if last else []
        if last is None or len(edits) > _MOST_EDITS:
            pattern = f"^(class |def |async def )?{name}[ (:[]"
            paths, edits = files_matching(repo, tree, [pattern], ["*.py"]), []
        blobs = {path: lookup(repo, tree, path) for path in paths}
        blobs |= {edit.path: edit.new for edit in edits if edit.path.endswith(".py")}
        paths = sorted(
            path
            for path, entry in blobs.items()
            if entry and entry.is_file and self._sources.plainly_defines(entry.oid, name)
        )
        self._last_answers[name] = tree, paths
        return paths

    def _read_index(self, old: str | None, new: str) -> tuple[set[str], dict[bytes, list[str]]]:
        """The Python files that differ between two trees, and those that define each name."""
        edits = [edit for edit in diff_trees(self._repo, old, new) if edit.path.endswith(".py")]
        prefetch(self._repo, (edit.new for edit in edits))
        defining = defaultdict(list)
        for path, _, entry in edits:
            for name in self._sources.plain_names(entry.oid) if entry and entry.is_file else ():
                defining[name].append(path)
        return {edit.path for edit in edits}, defining

    def _moves(self, old: str, new: str) -> dict[str, str]:
        return dict(renames(self._repo, old, new))

    def _modules(self, tree: str) -> dict[str, list[str]]:
        """The files of the modules inside folders, by their last names."""
        modules = defaultdict(list)
        for path, _entry in list_files(self._repo, tree):
            folder, _, name = module_stem(path).rpartition("/")
            if folder and path.endswith(".py"):
                modules[name].append(path)
        return modules


def _is_test(path: str) -> bool:
    return bool({"test", "tests"} & set(path.split("/")))
