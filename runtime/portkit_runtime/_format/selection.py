"""Choosing modules by name and tag, with what they require, in the order that they apply."""

from __future__ import annotations

import os
from collections import namedtuple
from collections.abc import Sequence
from functools import cached_property

from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.files import read_toml
from portkit_runtime._format.manifest import Module, ReadTable, load_module
from portkit_runtime._format.series import module_names

_LIST = "`portkit list` shows the modules."


def bundled_folder() -> str:
    """The folder of bundled modules: in the package, or atop an editable install's source."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    inside = os.path.join(package, "bundled")
    if os.path.isdir(inside):
        return inside
    return os.path.join(os.path.dirname(os.path.dirname(package)), "patches")


class Catalog:
    """The modules on offer: the user's, from the first folder with the name, then bundled ones.

    A manifest is read when it is first needed. At run time, `off` holds the selectors that
    PORTKIT_DISABLE gives: those modules require nothing, and their manifests may be broken.
    """

    def __init__(
        self, folders: Sequence[str], off: Sequence[str] | None = None, read: ReadTable = read_toml
    ) -> None:
        self._off, self._read = off, read
        self._own: dict[str, str] = {}
        for folder in folders:
            for name in module_names(folder):
                self._own.setdefault(name, os.path.join(folder, name))
        self._loaded: dict[str, Module] = {}

    def own(self) -> list[Module]:
        return [self.get(name) for name in self._own]

    def own_names(self) -> list[str]:
        return list(self._own)

    def bundled(self) -> list[Module]:
        """The bundled modules that no module of the user's hides."""
        return [self.get(name) for name in self._bundled]

    def names(self) -> list[str]:
        """Every module's name, bundled first, since the user's modules may build on them."""
        return [*self._bundled, *self._own]

    def names_in(self, folders: set[str]) -> list[str]:
        """The names of the modules in these folders, which are given as absolute paths."""
        paths = {**self._bundled, **self._own}
        return [name for name in paths if os.path.dirname(os.path.abspath(paths[name])) in folders]

    def get(self, name: str, wanted_by: Module | None = None) -> Module:
        if name not in self._loaded:
            path = self._own.get(name) or self._bundled.get(name)
            if path is None:
                where = f"{wanted_by.manifest}: requires an " if wanted_by else ""
                hint = self._way_out(self._module_hint(name), wanted_by.name if wanted_by else name)
                raise PatchError(f"{where}unknown module {name!r}", hint)
            self._loaded[name] = self._load(name, path)
        return self._loaded[name]

    def _way_out(self, hint: str, name: str) -> str:
        return hint if self._off is None else with_way_off(hint, name)

    def _load(self, name: str, path: str) -> Module:
        try:
            module = load_module(path, self._read)
        except PatchError as error:
            if name not in (self._off or ()):
                error.hint = self._way_out(error.hint, name)
                raise
            module = Module(name, path, "")
        turned_off = is_selected(module, self._off or ())
        return module._replace(requires=(), conflicts=()) if turned_off else module

    def tagged(self, tag: str) -> list[Module]:
        """The user's modules with the tag, or if there are none, the bundled ones."""
        for modules in (self.own, self.bundled):
            if found := [module for module in modules() if tag in module.tags]:
                return found
        tags = self.tags()
        known = f"The tags are: {', '.join(tags)}." if tags else "No module has a tag."
        if tag in self.names():
            raise PatchError(f"unknown tag {tag!r}", "That is a module's name, not a tag.")
        raise PatchError(f"unknown tag {tag!r}", nearest(tag, tags) or known)

    def tags(self) -> list[str]:
        """The tags of every module that can be read."""
        tags: set[str] = set()
        for name in self.names():
            try:
                tags.update(self.get(name).tags)
            except PatchError:
                continue
        return sorted(tags)

    def check_words(self, words: Sequence[str]) -> None:
        """Refuse a word that is neither a module's name nor a tag."""
        known = [*self.names(), *self.tags()] if words else []
        for word in words:
            if word not in known:
                raise PatchError(f"unknown tag or module {word!r}", nearest(word, known) or _LIST)

    def _module_hint(self, name: str) -> str:
        if name in self.tags():
            return "That is a tag, not a module's name."
        return nearest(os.path.basename(name.rstrip("/")), self.names()) or _LIST

    @cached_property
    def _bundled(self) -> dict[str, str]:
        folder = bundled_folder()
        names = module_names(folder) if os.path.isdir(folder) else []
        return {name: os.path.join(folder, name) for name in names if name not in self._own}


class Selection(namedtuple("Selection", "modules named required_by by_tag catalog")):
    """The chosen modules, and how each came to be chosen."""

    modules: list[Module]
    """In series order, each after what it requires."""
    named: frozenset[str]
    """Those asked for by name, rather than by tag, `everything` or a requirement."""
    required_by: dict[str, str]
    """For each module that only a requirement brought in, the module that requires it."""
    by_tag: frozenset[str]
    """Those that only a tag asked for."""
    catalog: Catalog


def select(
    folders: Sequence[str],
    names: Sequence[str] = (),
    tags: Sequence[str] = (),
    without: Sequence[str] = (),
    everything: bool = False,
    off: Sequence[str] | None = None,
    read: ReadTable = read_toml,
) -> Selection:
    """Choose modules by name and tag, with all that they require.

    `without` takes tags or names; alone, it means all of the user's modules but those. `off` is
    given at run time, where conditions may keep apart two modules that conflict.
    """
    catalog = Catalog(folders, off, read)
    wanted = [catalog.get(name) for name in names]
    tagged = [module for tag in tags for module in catalog.tagged(tag)]
    if everything or (without and not names and not tags):
        wanted += catalog.own()
    catalog.check_words(without)

    def left_out(module: Module) -> bool:
        return module.name in without or any(tag in without for tag in module.tags)

    asked = {module.name for module in wanted + tagged if not left_out(module)}
    modules, required_by = with_requirements(catalog, asked)
    if module := next(filter(left_out, modules), None):
        raise PatchError(
            f"{required_by[module.name]} requires {module.name}, which is left out",
            "Leave out both, or neither.",
        )
    _check_conflicts(
        [it for it in modules if off is None or not (it.when or is_selected(it, off))],
        off is not None,
    )
    by_tag = frozenset(asked.difference(module.name for module in wanted))
    return Selection(modules, frozenset(asked.intersection(names)), required_by, by_tag, catalog)


def is_selected(module: Module, selectors: Sequence[str]) -> bool:
    return module.name in selectors or any(f"tag:{tag}" in selectors for tag in module.tags)


def with_way_off(hint: str, name: str) -> str:
    """A failure's hint, followed by how to run without the module."""
    return f"{hint} To run without it, set PORTKIT_DISABLE={name}.".lstrip()


def split_selectors(selectors: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names and the tags among words such as `hf3fs-cpu-mock` and `tag:kunlun`."""
    return (
        [word for word in selectors if not word.startswith("tag:")],
        [word.removeprefix("tag:") for word in selectors if word.startswith("tag:")],
    )


def with_requirements(catalog: Catalog, asked: set[str]) -> tuple[list[Module], dict[str, str]]:
    """The modules and all that they require, in order, and what brought each extra one in."""
    required_by: dict[str, str] = {}
    pending = sorted(asked)
    while pending:
        module = catalog.get(pending.pop())
        for name in module.requires:
            catalog.get(name, module)
            if name not in asked and name not in required_by:
                required_by[name] = module.name
                pending.append(name)
    chosen = [name for name in catalog.names() if name in asked or name in required_by]
    return _requirements_first(catalog, chosen), required_by


def _requirements_first(catalog: Catalog, names: list[str]) -> list[Module]:
    """Order modules after their requirements, without recursion: chains run to thousands."""
    ordered: dict[str, Module] = {}
    for name in names:
        chain = [name]
        while chain:
            module = catalog.get(chain[-1])
            missing = next((other for other in module.requires if other not in ordered), None)
            if missing is None:
                ordered[chain.pop()] = module
            elif missing in chain:
                cycle = " -> ".join([*chain[chain.index(missing) :], missing])
                raise PatchError(
                    f"{module.manifest}: `requires` makes a cycle: {cycle}",
                    "Remove one of those requirements, or join the modules.",
                )
            else:
                chain.append(missing)
    return list(ordered.values())


def _check_conflicts(modules: list[Module], at_run_time: bool) -> None:
    chosen = {module.name: module for module in modules}
    for module in modules:
        for other in module.conflicts:
            if other in chosen and not module.is_variant_of(chosen[other]):
                hint = "Select only one of them."
                raise PatchError(
                    f"{module.manifest}: {module.name} conflicts with {other}",
                    with_way_off(hint, module.name) if at_run_time else hint,
                )
