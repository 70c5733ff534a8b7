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
_LONGEST_STAR_CHAIN = 21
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
        self._found: dict[tuple[str, str, bool], ModuleLocation] = {}
        self._roots_by_folder: dict[str, list[str]] = {}
        self._tops: dict[tuple[str, str], list[ModuleLocation]] = {}
        self._names: dict[ModuleLocation, set[str] | None] = {}
        self._stars: dict[str, tuple[set[str], int]] = {}

    def find(self, module: str, importer: str = "") -> ModuleLocation:
        """Locate `module`, which may be relative, as the file at `importer` would import it."""
        # Files of one folder find the same, unless one is named after what it imports.
        folder, _, file = importer.rpartition("/")
        key = module, folder, file == f"{module.partition('.')[0]}.py"
        if key not in self._found:
            self._found[key] = self._find(module, importer)
        return self._found[key]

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
        tops = self._top_levels(parts[0], importer.rpartition("/")[0])
        if not tops:
            return _OUTSIDE
        found = [self._under(top, parts, importer) for top in tops]
        for kinds in (("module", "package", "opaque"), ("namespace",), ("absent",)):
            if location := next((location for location in found if location.kind in kinds), None):
                return location
        return _OUTSIDE

    def may_hold(self, module: str, importer: str) -> bool:
        """False if the module and all below it are certainly from outside the repository."""
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            return False
        return not top or bool(self._top_levels(top, importer.rpartition("/")[0]))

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
        """The module's sketch; `sources.outline` has its exact imports."""
        return self.sources.sketch(location.oid) if location.oid else None

    def offers(self, location: ModuleLocation, name: str) -> bool:
        """Whether `from module import name` may work. False only when it certainly cannot."""
        if location.kind not in ("module", "package", "namespace") or name in _EVERY_MODULE_HAS:
            return True
        if location.oid and self.sources.plainly_binds(location.oid, name):
            return True
        if location.kind != "module" and self.child(location, name).kind != "absent":
            return True
        if location.kind == "namespace":
            return False
        names = self.names(location)
        return names is None or name in names

    def names(self, location: ModuleLocation) -> set[str] | None:
        """Every name in a module, or None if there is no telling."""
        if location not in self._names:
            self._names[location] = self._all_names(location, ())
        return self._names[location]

    def starred(self, outline: Outline, path: str, via: tuple[str, ...] = ()) -> set[str] | None:
        """The names that a file's star imports bring, or None if there is no telling.

        `via` holds the files whose star imports led to this one.
        """
        if not outline.stars:
            return set()
        if path not in self._stars:
            if path in via or len(via) >= _LONGEST_STAR_CHAIN:
                return None
            brought: set[str] = set()
            length = 0
            for module in outline.stars:
                source = self.find(module, path)
                if (names := self.exports(source, (*via, path))) is None:
                    return None
                brought |= names
                if (theirs := self.outline(source)) and theirs.stars and theirs.listed is None:
                    length = max(length, self._stars[source.path][1])
            self._stars[path] = brought, length + 1
        brought, length = self._stars[path]
        return brought if length <= _LONGEST_STAR_CHAIN else None

    def exports(self, location: ModuleLocation, via: tuple[str, ...] = ()) -> set[str] | None:
        """What `from module import *` brings."""
        outline = self.outline(location)
        if outline and outline.listed is not None:
            return set(outline.listed)
        names = self._all_names(location, via)
        if names is not None and location.kind == "package":  # Imported submodules become names.
            names = names | self._listing(location.stem).modules
        if names is None or "__all__" in names:
            return names
        return {name for name in names if not name.startswith("_")}

    def _all_names(self, location: ModuleLocation, via: tuple[str, ...]) -> set[str] | None:
        outline = self.outline(location)
        if outline is None or outline.makes_names or "__getattr__" in outline.names:
            return None
        starred = self.starred(outline, location.path, via)
        return None if starred is None else outline.names | starred

    def _top_levels(self, name: str, folder: str) -> list[ModuleLocation]:
        """What each root of a folder's files has under a top-level name."""
        if (name, folder) not in self._tops:
            found = (self.at(posixpath.join(root, name)) for root in self._roots(folder))
            self._tops[name, folder] = [top for top in found if top.kind != "absent"]
        return self._tops[name, folder]

    def _roots(self, folder: str) -> list[str]:
        """The usual roots, and the one that a script or pytest would put on the path."""
        if folder not in self._roots_by_folder:
            folders = [folder, *parent_folders(folder)] if folder else []
            packages = [one for one in folders if self.at(one).kind == "package"]
            own = posixpath.dirname(packages[-1]) if packages else folder
            self._roots_by_folder[folder] = list(dict.fromkeys([own, "", *SOURCE_ROOTS]))
        return self._roots_by_folder[folder]

    def _under(self, top: ModuleLocation, parts: list[str], importer: str) -> ModuleLocation:
        # A script named after the library that it uses does not mean itself.
        if top.kind == "module" and top.path == importer:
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
        return name in self._listing(folder).built

    def _listing(self, folder: str) -> _Listing:
        entry = lookup(self.repo, self.tree, folder)
        if folder and not (entry and entry.is_tree):
            return _Listing(set(), set())
        tree = entry.oid if entry else self.tree
        listings = self.repo.shared(_listings)
        if tree not in listings:
            names = [name for name, _ in list_folder(self.repo, tree)]
            built = [name for name in names if name.rpartition(".")[2] in _BUILT_FROM]
            listings[tree] = _Listing(
                {name.partition(".")[0] for name in names},
                {name[:at] for name in built for at, letter in enumerate(name) if letter == "."},
            )
        return listings[tree]


class _Listing(NamedTuple):
    """The names in a folder, less their endings."""

    modules: set[str]
    built: set[str]
    """Those of files from which a build makes a module."""


def _listings(repo: Repo) -> dict[str, _Listing]:
    return {}
