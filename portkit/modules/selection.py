"""Turning the names and tags that a user typed into modules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from portkit.errors import PortkitError
from portkit.modules.folder import reading, shown
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.installed import search_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import Catalog, Selection, select, split_selectors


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

    def select_at_run_time(self) -> Selection:
        """Choose as the run time does: also from PORTKIT_PATH and packages, and by `tag:NAME`."""
        names, tags = split_selectors([n for text in self.names for n in text.split(",") if n])
        folders = search_path(self.folders)
        selection = select(folders, names, [*tags, *self.tags], self.without, self.everything)
        if not selection.modules:
            raise PortkitError(
                "no module is selected", "Give NAME or --tag TAG, or --all and --patches DIR."
            )
        return selection

    def matching(self, bundled: bool) -> list[Module]:
        """Return just the modules asked for, even if they could not be applied together."""
        catalog = Catalog([] if bundled else self.folders)
        modules = catalog.bundled() if bundled or not self.folders else catalog.own()
        if (self.names or self.tags) and not self.everything:
            asked = {catalog.get(name).name for name in self.names}
            asked.update(module.name for tag in self.tags for module in catalog.tagged(tag))
            modules = [catalog.get(name) for name in catalog.names() if name in asked]
        catalog.check_words(self.without)
        return [module for module in modules if not {module.name, *module.tags} & {*self.without}]
