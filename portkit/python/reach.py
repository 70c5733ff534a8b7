"""The files that a type checker may read for the sake of some others.

Imports are found by pattern and looked for in every folder that could be on the path, so the
answer errs to more. `Project` is the one to ask what an import really means.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import list_files, list_folder, lookup, parent_folders
from portkit.model import Edit, Entry
from portkit.python.parse import is_python
from portkit.python.project import Project
from portkit.python.texts import Texts
from portkit.python.written_imports import WrittenImport, written_imports
from portkit.text import to_text
from portkit_runtime._format.layout import SOURCE_ROOTS

_ENDINGS = (".py", ".pyi", "/__init__.py", "/__init__.pyi")
_ATTRIBUTE = re.compile(r"\.(\w+)")


def search_roots(project: Project, paths: Collection[str]) -> list[str]:
    """The folders from which the files at `paths` import top-level names."""
    roots = ["", *(root for root in SOURCE_ROOTS if project.at(root).kind == "namespace")]
    for path in sorted(paths):
        packages = [f for f in parent_folders(path) if project.at(f).kind == "package"]
        roots += map(posixpath.dirname, packages[-1:])
    return list(dict.fromkeys(roots))


class Reach:
    """What the files at `paths` import, at any remove, given the `search_roots`."""

    def __init__(self, project: Project, paths: Collection[str], roots: Sequence[str]) -> None:
        self._repo, self._tree = project.repo, project.tree
        self.roots = list(roots)
        self.files: dict[str, Entry] = {}
        """Those files and all that they need."""
        self._entries: dict[str, Entry | None] = {"": Entry("40000", project.tree)}
        self._modules: dict[str, bool] = {}
        """Each stem that was looked for, and whether it is a folder."""
        self._needed_by: dict[str, set[str]] = defaultdict(set)
        """The files that look for each stem."""
        self._waiting = [path for path in paths if self._add(path)]
        texts = self._read(self._waiting)
        self._attributes = {name for text in texts for name in _ATTRIBUTE.findall(to_text(text))}
        while self._waiting:
            wave, self._waiting = self._waiting, []
            for path, imports in zip(wave, self._imports(wave), strict=True):
                self._follow(path, imports)
        self._add_samples()

    def affected_by(self, edits: Iterable[Edit]) -> set[str]:
        """The files that would read something else if the tree had these edits, or lacked them."""
        waiting = []
        for path, old, new in edits:
            if is_python(path):
                waiting += [path, _stem(path), *(() if old and new else parent_folders(path))]
        affected = set()
        while waiting:
            if (node := waiting.pop()) not in affected:
                affected.add(node)
                waiting += self._needed_by.get(node, ())
                waiting += [_stem(node)] if node in self.files else []
        return affected & self.files.keys()

    def _follow(self, path: str, imports: list[WrittenImport]) -> None:
        packages = list(parent_folders(path))
        above = [*packages, ""]
        roots = list(dict.fromkeys([*self.roots, *above]))
        for package in packages:
            self._need(package, path)
        for module, names in imports:
            parts = list(filter(None, module.split(".")))
            dots = len(module) - len(module.lstrip("."))
            for stem in above[dots - 1 : dots] if dots else roots:
                if dots:
                    self._need(stem, path)
                for part in parts:
                    if not self._need(stem := f"{stem}/{part}" if stem else part, path):
                        break
                else:
                    for name in self._children(stem) if "*" in names else names:
                        self._need(posixpath.join(stem, name), path)

    def _need(self, stem: str, user: str) -> bool:
        """Note that a file looks for a module, and say whether a folder is there."""
        self._needed_by[stem].add(user)
        self._open(stem)
        return self._modules[stem]

    def _open(self, stem: str) -> None:
        if stem not in self._modules:
            entry = self._entry(stem)
            self._modules[stem] = is_folder = bool(entry and entry.is_tree)
            paths = (f"{stem}{ending}".lstrip("/") for ending in _ENDINGS[: 4 if is_folder else 2])
            self._waiting += [path for path in paths if self._add(path)]
            # `package.name` is no fault if there is such a submodule, though nothing imports it.
            for child in self._children(stem) & self._attributes if is_folder and stem else ():
                self._open(f"{stem}/{child}")

    def _children(self, folder: str) -> set[str]:
        entry = self._entry(folder)
        listed = list_folder(self._repo, entry.oid) if entry and entry.is_tree else ()
        return {name.partition(".")[0] for name, one in listed if one.is_tree or is_python(name)}

    def _add(self, path: str) -> bool:
        entry = self._entry(path)
        if path in self.files or not (entry and entry.is_file) or ".." in path.split("/"):
            return False
        self.files[path] = entry
        return True

    def _add_samples(self) -> None:
        """Add a file from each folder that was imported and has none yet, so that it exists."""
        filled = {folder for path in self.files for folder in parent_folders(path)}
        for stem, is_folder in self._modules.items():
            if is_folder and stem and stem not in filled and (entry := self._entry(stem)):
                below = list_files(self._repo, entry.oid, f"{stem}/")
                any(is_python(path) and self._add(path) for path, _ in below)

    def _entry(self, path: str) -> Entry | None:
        if path not in self._entries:
            folder, _, name = path.rpartition("/")
            holder = self._entry(folder)
            found = lookup(self._repo, holder.oid, name) if holder and holder.is_tree else None
            self._entries[path] = found
        return self._entries[path]

    def _read(self, paths: list[str]) -> list[bytes]:
        entries = [self.files[path] for path in paths]
        if entries:
            prefetch(self._repo, entries)
        return self._repo.shared(Texts).read_many([entry.oid for entry in entries])

    def _imports(self, paths: list[str]) -> list[list[WrittenImport]]:
        known = self._repo.shared(_imports_by_blob)
        unknown = [path for path in paths if self.files[path].oid not in known]
        for path, text in zip(unknown, self._read(unknown), strict=True):
            known[self.files[path].oid] = written_imports(text)
        return [known[self.files[path].oid] for path in paths]


def _stem(path: str) -> str:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return folder if name == "__init__" else posixpath.join(folder, name)


def _imports_by_blob(repo: Repo) -> dict[str, list[WrittenImport]]:
    return {}
