"""Looking into, comparing and editing trees in process."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.model import Edit, Entry
from portkit.text import to_bytes, to_text

Rows = dict[bytes, bytes]
"""A tree's names in git's order, each with its bytes in the tree object."""

_MOST_CACHED_ROWS = 500_000
_MOST_CACHED_PATHS = 4096


class _Trees:
    """A cache of parsed trees. An edited tree shares its unchanged rows with the original."""

    def __init__(self, repo: Repo) -> None:
        self._objects = repo.objects
        self.oid_size = repo.objects.oid_size
        self._row = re.compile(rb"([0-7]+ ([^\0]+)\0.{%d})" % self.oid_size, re.DOTALL)
        self._cache: dict[str, Rows] = {}
        self._cached_rows = 0
        self.lookup = lru_cache(_MOST_CACHED_PATHS)(self._lookup)

    def _lookup(self, tree: str, path: str) -> Entry | None:
        *folders, name = to_bytes(path).split(b"/")
        for folder in folders:
            row = self.rows(tree).get(folder)
            if row is None or not _is_tree(row):
                return None
            tree = row[-self.oid_size :].hex()
        return self.entry(self.rows(tree).get(name))

    def rows(self, oid: str) -> Rows:
        rows = self._cache.get(oid)
        return self._parse(oid, self._objects.read(oid)) if rows is None else rows

    def read_ahead(self, oids: Iterable[str]) -> None:
        unread = [oid for oid in dict.fromkeys(oids) if oid not in self._cache]
        for oid, data in zip(unread, self._objects.read_many(unread), strict=True):
            self._parse(oid, data)

    def _parse(self, oid: str, data: bytes) -> Rows:
        rows = {name: row for row, name in self._row.findall(data)}
        self._keep(oid, rows)
        return rows

    def write(self, rows: Rows) -> str:
        oid = self._objects.write("tree", b"".join(rows.values()))
        self._keep(oid, rows)
        return oid

    def entry(self, row: bytes | None) -> Entry | None:
        if row is None:
            return None
        mode = row[: row.index(b" ")].lstrip(b"0").decode()
        return Entry("100644" if mode == "100664" else mode, row[-self.oid_size :].hex())

    def _keep(self, oid: str, rows: Rows) -> None:
        self._cached_rows += len(rows)
        if self._cached_rows > _MOST_CACHED_ROWS:
            self._cache.clear()
            self._cached_rows = len(rows)
        self._cache[oid] = rows


def lookup(repo: Repo, tree: str, path: str) -> Entry | None:
    """Return the entry of the file, link, submodule or directory at `path`."""
    return repo.shared(_Trees).lookup(tree, path)


def lookup_many(repo: Repo, tree: str, paths: Iterable[str]) -> dict[str, Entry | None]:
    """Like `lookup` for each path, asking git for the folders of each depth at once."""
    trees = repo.shared(_Trees)
    found: dict[str, Entry | None] = {}
    ahead = [(path, tree, to_bytes(path)) for path in dict.fromkeys(paths)]
    while ahead:
        trees.read_ahead(folder for _, folder, _ in ahead)
        level, ahead = ahead, []
        for path, folder, below in level:
            name, slash, rest = below.partition(b"/")
            row = trees.rows(folder).get(name)
            if slash and row and _is_tree(row):
                ahead.append((path, row[-trees.oid_size :].hex(), rest))
            else:
                found[path] = None if slash else trees.entry(row)
    return found


def entry_at(repo: Repo, tree: str, path: str) -> Entry | None:
    """Like `lookup`, but a directory counts as absent."""
    entry = lookup(repo, tree, path)
    return None if entry is None or entry.is_tree else entry


def read_file(repo: Repo, tree: str, path: str) -> bytes | None:
    """Return the content of the regular file at `path`, or None."""
    entry = lookup(repo, tree, path)
    return repo.objects.read(entry.oid) if entry and entry.is_file else None


def list_folder(repo: Repo, tree: str) -> Iterator[tuple[str, Entry]]:
    """Yield each name directly in `tree`, with its entry."""
    trees = repo.shared(_Trees)
    for name, row in trees.rows(tree).items():
        if entry := trees.entry(row):
            yield to_text(name), entry


def list_files(repo: Repo, tree: str, prefix: str = "") -> Iterator[tuple[str, Entry]]:
    """Yield every path below `tree` that is not a directory, with its entry."""
    for name, entry in list_folder(repo, tree):
        if entry.is_tree:
            yield from list_files(repo, entry.oid, f"{prefix}{name}/")
        else:
            yield prefix + name, entry


def diff_trees(repo: Repo, old: str | None, new: str | None, prefix: str = "") -> list[Edit]:
    """Return an edit for each path that differs, pairing no renames. None is the empty tree."""
    if old == new:
        return []
    trees = repo.shared(_Trees)
    before = trees.rows(old) if old else {}
    after = trees.rows(new) if new else {}
    edits = []
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        path = prefix + to_text(name)
        old_file, old_tree = _file_or_tree(trees.entry(before.get(name)))
        new_file, new_tree = _file_or_tree(trees.entry(after.get(name)))
        if old_file != new_file:
            edits.append(Edit(path, old_file, new_file))
        edits += diff_trees(repo, old_tree, new_tree, f"{path}/")
    return edits


def _file_or_tree(entry: Entry | None) -> tuple[Entry | None, str | None]:
    return (None, entry.oid) if entry and entry.is_tree else (entry, None)


def edit_tree(repo: Repo, tree: str | None, updates: Mapping[str, Entry | None]) -> str:
    """Return `tree` with each path set or removed. Directories come and go as needed."""
    by_bytes = {to_bytes(path): entry for path, entry in updates.items()}
    return _edit(repo.shared(_Trees), tree, by_bytes, b"") or repo.empty_tree


def _edit(
    trees: _Trees, tree: str | None, updates: dict[bytes, Entry | None], prefix: bytes
) -> str | None:
    rows = dict(trees.rows(tree)) if tree else {}
    here: dict[bytes, Entry | None] = {}
    below: dict[bytes, dict[bytes, Entry | None]] = {}
    for path, entry in updates.items():
        name, slash, rest = path.partition(b"/")
        if slash:
            below.setdefault(name, {})[rest] = entry
        else:
            here[name] = entry
    for name, inner in below.items():
        file, subtree = _file_or_tree(trees.entry(rows.get(name)))
        file = here.get(name, file)
        oid = _edit(trees, subtree, inner, prefix + name + b"/")
        if oid and file:
            raise PortkitError(
                f"{to_text(prefix + name)} would be both a file and a directory",
                "Remove the file in the same change, or use another path.",
            )
        here[name] = Entry("40000", oid) if oid else file
    in_order = True
    for name, entry in here.items():
        if entry is None:
            rows.pop(name, None)
            continue
        old = rows.get(name)
        in_order = in_order and old is not None and _is_tree(old) == entry.is_tree
        rows[name] = b"%s %s\0%s" % (entry.mode.encode(), name, bytes.fromhex(entry.oid))
    if not in_order:
        rows = dict(sorted(rows.items(), key=_git_order))
    return trees.write(rows) if rows else None


def _is_tree(row: bytes) -> bool:
    return row.startswith((b"4", b"04"))


def _git_order(item: tuple[bytes, bytes]) -> bytes:
    name, row = item
    return name + b"/" if _is_tree(row) else name


def parent_folders(path: str) -> Iterator[str]:
    """Yield the folders above `path`, innermost first: `a/b` then `a`, for `a/b/c`."""
    while path := path.rpartition("/")[0]:
        yield path
