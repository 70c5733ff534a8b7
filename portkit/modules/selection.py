"""Turning the names and tags that a user typed into modules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from portkit.errors import PortkitError
from portkit.modules.folder import reading, shown
from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.installed import search_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog, Selection, select, split_selectors
from portkit_runtime._format.variables import DISABLE, disabled


def disable_warnings(catalog: Catalog) -> list[str]:
    """Say which words of PORTKIT_DISABLE turn nothing off."""
    words = disabled()
    known = [*catalog.names(), *(f"tag:{tag}" for tag in catalog.tags())] if words else []
    return [
        f"{DISABLE} has {word!r}, which matches no module. {nearest(word, known)}".rstrip()
        for word in words
        if word not in known
    ]


@dataclass
class SelectionArgs:
    """A selection as it was typed."""

    folder: str
    names: Sequence[str]
    tags: Sequence[str]
    without: Sequence[str]
    everything: bool

    def __bool__(self) -> bool:
        return bool(self.names or self.tags or self.without or self.everything)

    @property
    def folders(self) -> list[str]:
        return [self.folder] if os.path.isdir(self.folder) else []

    @property
    def disabled(self) -> list[str]:
        """`without` as selectors for PORTKIT_DISABLE. Each word may be a name or a tag."""
        return [selector for word in self.without for selector in (word, f"tag:{word}")]

    def select(self) -> Selection:
        """Choose among the folder's modules and the bundled ones, adding what they require."""
        if not self:
            raise PortkitError("no module was selected", "Give NAME, --tag TAG or --all.")
        with reading(self.folder):
            try:
                selection = select(
                    self.folders, self.names, self.tags, self.without, self.everything
                )
            except PatchError as error:
                if not self.folders:
                    error.hint += f" There is no folder {shown(self.folder)}; see --patches."
                raise
        if not selection.modules:
            raise PortkitError(
                f"no module in {shown(self.folder)} is selected",
                "`portkit list` shows the modules; --all means your own, not the bundled ones.",
            )
        return selection

    def select_at_run_time(self, installed: Sequence[str] | None = None) -> Selection:
        """Choose as the run time does: also by `tag:NAME`, and from the `installed` folders.

        By default those are the ones in PORTKIT_PATH and in this environment's packages.
        """
        names, tags = split_selectors([n for text in self.names for n in text.split(",") if n])
        folders = list(map(os.path.abspath, self.folders))
        folders += search_path() if installed is None else installed
        tags += self.tags
        selection = select(folders, names, tags, self.without, self.everything, disabled())
        if not selection.modules and not self.without:
            raise PortkitError(
                "no module is selected", "Give NAME or --tag TAG, or --all and --patches DIR."
            )
        return selection

    def matching(self, bundled: bool, installed: Sequence[str] = ()) -> list[Module]:
        """Return just the modules asked for, even if they could not be applied together."""
        catalog = Catalog([] if bundled else [*self.folders, *installed])
        modules = catalog.own() + (catalog.bundled() if bundled or not self.folders else [])
        if (self.names or self.tags) and not self.everything:
            asked = {catalog.get(name).name for name in self.names}
            asked.update(module.name for tag in self.tags for module in catalog.tagged(tag))
            modules = [catalog.get(name) for name in catalog.names() if name in asked]
        catalog.check_words(self.without)
        return [module for module in modules if not {module.name, *module.tags} & {*self.without}]
