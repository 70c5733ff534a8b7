"""Which Python files of a tree hold a word, for callers that may ask very many times."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection

from portkit.git.repo import Repo
from portkit.git.search import files_matching, words_by_file
from portkit.python.project import Project
from portkit.text import to_bytes

_MOST_SEARCHES = 20
"""About as many `git grep` runs as an index of the tree costs."""


def files_naming(project: Project, names: Collection[str]) -> list[str]:
    """The files that hold any of `names` as a word."""
    return project.repo.shared(_Mentions).find(project.tree, names) if names else []


class _Mentions:
    """Searches a tree until it has done so too often, and then keeps an index of that tree."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._searches: Counter[str] = Counter()
        self._indexed = ""
        self._index: dict[bytes, list[str]] = {}

    def find(self, tree: str, names: Collection[str]) -> list[str]:
        self._searches[tree] += 1
        are_words = all(name.isascii() and name.isidentifier() for name in names)
        if not are_words or (tree != self._indexed and self._searches[tree] <= _MOST_SEARCHES):
            return files_matching(self._repo, tree, names, ["*.py"], words=True)
        if tree != self._indexed:
            index = defaultdict(list)
            for path, words in words_by_file(self._repo, tree, ["*.py"]):
                for word in set(words):
                    index[word].append(path)
            self._indexed, self._index, self._searches[tree] = tree, index, 0
        paths = {path for name in names for path in self._index.get(name.encode(), ())}
        return sorted(paths, key=to_bytes)
