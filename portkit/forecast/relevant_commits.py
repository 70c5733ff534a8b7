"""Which upstream commits could alter a change's verdict, so that the others need no trial.

They touch the change's files, a name that it imports or removes, or a Python module that it hooks.
"""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache

from portkit.forecast.attempt import Attempt
from portkit.forecast.items import ForecastItem
from portkit.git.repo import Repo
from portkit.git.trees import parent_folders
from portkit.model import Edit, Entry
from portkit.python.cache import SourceCache
from portkit.python.hooks import module_hooks
from portkit.python.outline import Outline, outline_of
from portkit.replay.loop import change_edits
from portkit.text import to_bytes
from portkit_runtime._format.layout import module_stem
from portkit_runtime._format.rules import covers
from portkit_runtime._format.source_change import SourceChange


class Dependencies:
    """What one change depends on. It grows with each attempt, and so follows renames."""

    def __init__(self, repo: Repo, item: ForecastItem) -> None:
        self._repo = repo
        self._item = item
        self._rules = item.module.rules if item.module else ()
        self.paths = set(SourceChange(item.module).paths) if item.module else set()
        self._known: set[Edit] = set()
        self._unread: list[Edit] = []
        self._new_in: set[str] = set()
        self._imported: dict[str, set[str]] = {}
        """The names that it newly imports, by the last part of their module's name."""
        self._removed: set[str] = set()
        self._unimported: dict[str, set[str]] = {}
        """The standard library's names that it stops importing, by the last name of their importer.

        Words such as `Optional` are everywhere, but matter only to files that name that module.
        """
        self._whole = _hooked_modules(item)
        """Modules in which any edit may matter: those that it hooks or imports with `*`."""
        for change in item.changes:
            self._add(change_edits(repo, change))
        # A change that deletes a file may rename it to one that it adds.
        deletes = any(edit.new is None for edit in self._known)
        tied = {edit.path for edit in self._known if deletes and not (edit.old and edit.new)}
        has_recipe = any(change.recipe for change in item.changes)
        self._separable = set() if has_recipe else {edit.path for edit in self._known} - tied

    def are_separable(self, paths: Collection[str]) -> bool:
        """Whether its edits of `paths` can be replayed without the rest."""
        return self._separable.issuperset(paths)

    @property
    def focus(self) -> set[str] | None:
        """The only files that it can break; None if it has hooks or takes a name away."""
        self._read_python()
        has_hooks = self._item.module and self._item.module.hooks
        takes_away = self._removed or self._unimported
        return None if has_hooks or takes_away else set(filter(_last_name, self.paths))

    def exposed_by(self, edits: Sequence[Edit]) -> set[str] | None:
        """The part of `focus` in which upstream's `edits` could bring a fault."""
        if self._rules or any(map(self.may_break, edits)):
            return self.focus
        if any(self.touches(edit.path) and edit.new is None for edit in edits):
            return self.focus  # The file may have a new name.
        return {edit.path for edit in edits if self.touches(edit.path) and _last_name(edit.path)}

    def learn(self, attempt: Attempt) -> None:
        self._add(attempt.edits(self._item))
        for merge in attempt.conflicts.get(self._item, ()):
            self.paths.update(file.path for file in merge.files)

    def touches(self, path: str) -> bool:
        return path in self.paths or any(covers(rule, path) for rule in self._rules)

    def uses(self, path: str) -> bool:
        """Whether it edits, imports from or hooks what may be the file at `path`."""
        self._read_python()
        stem = _last_name(path)
        return self.touches(path) or stem in self._imported or stem in self._whole

    def may_conflict(self, edit: Edit) -> bool:
        if self.touches(edit.path) or posixpath.basename(edit.path) == ".gitattributes":
            return True
        # A folder that it adds a file to may be moving, or a file may be taking a folder's name.
        if edit.new is None:
            return not self._new_in.isdisjoint(parent_folders(edit.path))
        return edit.old is None and edit.path in self._new_in

    def may_break(self, edit: Edit) -> bool:
        self._read_python()
        stem = _last_name(edit.path)
        if stem is None:
            return False
        if stem in self._whole or (stem in self._imported and not (edit.old and edit.new)):
            return True
        names = self._removed | self._imported.get(stem, set())
        if not names and not self._unimported:
            return False
        return self._mentions(edit.old, names) != self._mentions(edit.new, names)

    def _add(self, edits: Sequence[Edit]) -> None:
        edits = [edit for edit in edits if edit not in self._known]
        self._known.update(edits)
        self.paths.update(edit.path for edit in edits)
        self._new_in.update(posixpath.dirname(edit.path) for edit in edits if edit.old is None)
        self._unread += [edit for edit in edits if _last_name(edit.path)]

    def _read_python(self) -> None:
        while self._unread:
            edit = self._unread.pop()
            old, new = self._outline(edit.old), self._outline(edit.new)
            if edit.new is None:
                self._removed.add(_last_name(edit.path) or "")
            elif old and new:
                self._note_lost(edit.path, old, old.names - new.names)
            for module, name in _imports(new) - _imports(old):
                for part in (*module.split("."), name):
                    self._imported.setdefault(part, set())
                last = module.rpartition(".")[2] or posixpath.dirname(edit.path).rpartition("/")[2]
                self._imported.setdefault(last, set()).update({name, "__getattr__"} - {""})
            self._whole.update(star.rpartition(".")[2] for star in (new.stars if new else ()))

    def _note_lost(self, path: str, old: Outline, lost: set[str]) -> None:
        standard = {
            it.name or it.module
            for it in old.imports
            if it.module.partition(".")[0] in sys.stdlib_module_names
        }
        # `from . import name` reaches a package without naming it.
        if (borrowed := lost & standard) and posixpath.basename(path) != "__init__.py":
            self._unimported.setdefault(_last_name(path) or "", set()).update(borrowed)
            lost = lost - borrowed
        self._removed |= lost

    def _outline(self, entry: Entry | None) -> Outline | None:
        if entry is None or not entry.is_file:
            return None
        return self._repo.shared(SourceCache).outline(entry.oid)

    def _mentions(self, entry: Entry | None, names: set[str]) -> list[bytes]:
        """The lines that could bind or use any of `names`."""
        if entry is None or not entry.is_file:
            return []
        source = self._repo.objects.read(entry.oid) + b"\n"
        for module, lost in self._unimported.items():
            if to_bytes(module) in source or b"import *" in source:
                names = names | lost
        starts = {
            source.rfind(b"\n", 0, found.start()) + 1
            for word in (b"import *", *map(to_bytes, names))
            if word in source
            for found in re.finditer(re.escape(word), source)
        }
        return [source[start : source.index(b"\n", start)] for start in sorted(starts)]


def _imports(outline: Outline | None) -> set[tuple[str, str]]:
    return {(each.module, each.name or "") for each in outline.imports} if outline else set()


def _hooked_modules(item: ForecastItem) -> set[str]:
    if not (item.module and item.module.hooks):
        return set()
    read = module_hooks(item.module.path)
    names = [hook.target.partition(":")[0] for hook in read.hooks if hook.target]
    for source, tree in read.files.values():
        names += (f"{it.module}.{it.name or ''}" for it in outline_of(tree, source).imports)
    return {part for name in names for part in name.split(".") if part}


@cache
def _last_name(path: str) -> str | None:
    """The last part of a Python file's import name."""
    return module_stem(path).rpartition("/")[2] if path.endswith(".py") else None
