"""Follow imports through a git tree, as Python would through a checkout of it."""

from __future__ import annotations

import posixpath
import sys
from typing import Literal, NamedTuple

from portkit.git.repo import Repo
from portkit.git.trees import list_folder, lookup, parent_folders
from portkit.python.cache import SourceCache
from portkit.python.outline import Outline
from portkit_runtime._format.layout import SOURCE_ROOTS

_BUILT_FROM = {"so", "pyd", "pyx", "pyi", "pyc", "c", "cc", "cpp", "cu", "rs", "in", "j2", "jinja"}
_EVERY_MODULE_HAS = {
    *("__name__", "__doc__", "__file__", "__path__", "__package__", "__spec__", "__loader__"),
    *("__dict__", "__cached__", "__builtins__", "__annotations__"),
}


class ModuleLocation(NamedTuple):
    """Where a module is, or would be."""

    kind: Literal["module", "package", "namespace", "opaque", "absent", "outside"]
    """`opaque` cannot be read: it is compiled, linked or made at run time. `outside` is a name
    that the repository has no claim to."""
    stem: str = ""
    """Its path, less `.py` or `/__init__.py`."""
    oid: str = ""

    @property
    def path(self) -> str:
        if self.kind == "package":
            return posixpath.join(self.stem, "__init__.py")
        return f"{self.stem}.py"


_OUTSIDE = ModuleLocation("outside")


class Project:
    """The Python modules of one git tree."""

    def __init__(self, repo: Repo, tree: str) -> None:
        self.repo = repo
        self.tree = tree
        self.sources = repo.shared(SourceCache)
        self._locations: dict[str, ModuleLocation] = {}
        self._found: dict[tuple[str, str], ModuleLocation] = {}

    def find(self, module: str, importer: str = "") -> ModuleLocation:
        """Locate `module`, which may be relative, as the file at `importer` would import it."""
        if (module, importer) not in self._found:
            self._found[module, importer] = self._find(module, importer)
        return self._found[module, importer]

    def _find(self, module: str, importer: str) -> ModuleLocation:
        name = module.lstrip(".")
        parts = name.split(".") if name else []
        if dots := len(module) - len(name):
            folders = [*parent_folders(importer), ""]
            if dots > len(folders):
                return _OUTSIDE
            return self._descend(self._folder(folders[dots - 1]), parts)
        if not parts or parts[0] in sys.stdlib_module_names:
            return _OUTSIDE
        found = [self._under(root, parts, importer) for root in self._roots(importer)]
        for kinds in (("module", "package", "opaque"), ("namespace",), ("absent",)):
            if location := next((location for location in found if location.kind in kinds), None):
                return location
        return _OUTSIDE

    def has_top_level(self, name: str) -> bool:
        return self.find(name).kind in ("module", "package")

    def child(self, parent: ModuleLocation, name: str) -> ModuleLocation:
        """The submodule `name`."""
        stem = posixpath.join(parent.stem, name)
        location = ModuleLocation("absent", stem) if parent.kind == "module" else self.at(stem)
        if location.kind == "absent" and parent.oid:
            outline = self.outline(parent)
            if outline is None or outline.makes_modules:
                return ModuleLocation("opaque", stem)
        return location

    def at(self, stem: str) -> ModuleLocation:
        """The module at a path given without `.py` or `/__init__.py`."""
        if stem not in self._locations:
            self._locations[stem] = self._look(stem)
        return self._locations[stem]

    def outline(self, location: ModuleLocation) -> Outline | None:
        return self.sources.outline(location.oid) if location.oid else None

    def offers(self, location: ModuleLocation, name: str) -> bool:
        """Whether `from module import name` may work. False only when it certainly cannot."""
        if location.kind not in ("module", "package", "namespace") or name in _EVERY_MODULE_HAS:
            return True
        if location.oid and self.sources.plainly_defines(location.oid, name):
            return True
        if location.kind != "module" and self.child(location, name).kind != "absent":
            return True
        if location.kind == "namespace":
            return False
        names = self.names(location)
        return names is None or name in names

    def names(
        self, location: ModuleLocation, seen: frozenset[str] = frozenset()
    ) -> set[str] | None:
        """Every name in a module, or None if there is no telling."""
        outline = self.outline(location)
        if outline is None or outline.makes_names or "__getattr__" in outline.names:
            return None
        starred = self.starred(outline, location.path, seen)
        return None if starred is None else outline.names | starred

    def starred(
        self, outline: Outline, path: str, seen: frozenset[str] = frozenset()
    ) -> set[str] | None:
        """The names that a file's star imports bring, or None if there is no telling."""
        brought: set[str] = set()
        for module in outline.stars:
            source = self.find(module, path)
            if source.path in seen or len(seen) > 20:
                return None
            names = self.exports(source, seen | {path})
            if names is None:
                return None
            brought |= names
        return brought

    def exports(
        self, location: ModuleLocation, seen: frozenset[str] = frozenset()
    ) -> set[str] | None:
        """What `from module import *` brings."""
        outline = self.outline(location)
        if outline and outline.listed is not None:
            return set(outline.listed)
        names = self.names(location, seen)
        if names is not None and location.kind == "package":  # Imported submodules become names.
            names = names | {name.partition(".")[0] for name in self._listing(location.stem)}
        if names is None or "__all__" in names:
            return names
        return {name for name in names if not name.startswith("_")}

    def _roots(self, importer: str) -> list[str]:
        """The usual roots, and the one that a script or pytest would put on the path."""
        folders = list(parent_folders(importer))
        packages = [folder for folder in folders if self.at(folder).kind == "package"]
        own = posixpath.dirname(packages[-1] if packages else importer)
        return list(dict.fromkeys([own, "", *SOURCE_ROOTS]))

    def _under(self, root: str, parts: list[str], importer: str) -> ModuleLocation:
        top = self.at(posixpath.join(root, parts[0]))
        # A script named after the library that it uses does not mean itself.
        if top.kind == "absent" or (top.kind == "module" and top.path == importer):
            return _OUTSIDE
        location = self._descend(top, parts[1:])
        # A bare folder such as `docker` loses to an installed package of the same name.
        if top.kind == "namespace" and location.kind in ("absent", "namespace"):
            inside = posixpath.dirname(location.stem)
            if not any(
                self.at(f).kind == "package" for f in [inside, *parent_folders(inside)] if f
            ):
                return _OUTSIDE
        return location

    def _descend(self, location: ModuleLocation, parts: list[str]) -> ModuleLocation:
        for name in parts:
            if location.kind in ("opaque", "absent"):
                break
            location = self.child(location, name)
        return location

    def _folder(self, folder: str) -> ModuleLocation:
        entry = lookup(self.repo, self.tree, posixpath.join(folder, "__init__.py"))
        if entry is None:
            return ModuleLocation("namespace", folder)
        if entry.is_file:
            return ModuleLocation("package", folder, entry.oid)
        return ModuleLocation("opaque", folder)

    def _look(self, stem: str) -> ModuleLocation:
        entry = lookup(self.repo, self.tree, stem)
        folder = self._folder(stem) if entry and entry.is_tree else None
        if folder and folder.kind != "namespace":
            return folder
        if file := lookup(self.repo, self.tree, f"{stem}.py"):
            if file.is_file:
                return ModuleLocation("module", stem, file.oid)
            return ModuleLocation("opaque", stem)
        linked = entry is not None and not entry.is_tree and not entry.is_file
        if linked or self._is_built(stem) or (folder and self._is_built(f"{stem}/__init__")):
            return ModuleLocation("opaque", stem)
        return folder or ModuleLocation("absent", stem)

    def _is_built(self, stem: str) -> bool:
        folder, name = posixpath.split(stem)
        return any(
            other.startswith(f"{name}.") and other.rpartition(".")[2] in _BUILT_FROM
            for other in self._listing(folder)
        )

    def _listing(self, folder: str) -> list[str]:
        entry = lookup(self.repo, self.tree, folder)
        if folder and not (entry and entry.is_tree):
            return []
        tree = entry.oid if entry else self.tree
        listings = self.repo.shared(_listings)
        if tree not in listings:
            listings[tree] = [name for name, _ in list_folder(self.repo, tree)]
        return listings[tree]


def _listings(repo: Repo) -> dict[str, list[str]]:
    return {}
