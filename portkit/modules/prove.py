"""Reading a folder back and applying it, to prove an update before anything is replaced."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Change
from portkit.modules.commits import ModuleCommit
from portkit.modules.drafts import Draft
from portkit.modules.folder import Update
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import SourceTrailer
from portkit.replay.loop import replay_changes
from portkit.text import listed
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.selection import Catalog, with_requirements

_MOST_NAMED = 5
_REFUSED = "nothing was written, because the new folder would not apply as it should"

ModuleChanges = Mapping[str, list[tuple[ModuleCommit, Change]]]
"""By module, in the order of applying: each stored commit, and the change that it makes."""


class Rebuilt(NamedTuple):
    """What some modules of a folder make of a tree."""

    tree: str
    drafts: dict[str, list[Draft]]
    """By module, in the order of applying: a draft for each of its commits that is clean."""
    conflicts: dict[str, list[str]]
    """The modules that conflict, with the files. Such a commit is left out of `tree`."""
    changes: ModuleChanges

    def fault(self, repo: Repo, wanted: str | None) -> str | None:
        """Say why this is not the tree `wanted`. If that is None, any clean result will do."""
        for name, paths in self.conflicts.items():
            return f"{name} conflicts" + (f" in {listed(paths, _MOST_NAMED)}" if paths else "")
        paths = [edit.path for edit in diff_trees(repo, self.tree, wanted or self.tree)]
        return f"the result differs in {listed(paths, _MOST_NAMED)}" if paths else None


def rebuild(repo: Repo, folder: str, start: str, names: Collection[str] | None = None) -> Rebuilt:
    """Apply modules of `folder`, by default all, to the tree `start`, as a fresh clone would.

    They come in the order that `apply` gives them, but bring no required module along.
    """
    catalog = Catalog([folder])
    own = catalog.own()
    chosen = set(catalog.own_names() if names is None else names)
    ordered = with_requirements(catalog, chosen)[0]
    others = {module.name for module in ordered}.difference(catalog.own_names())
    series = [module for module in ordered if module.name in others] + own
    starting_trees = StartingTrees(repo, series, start, as_fresh_clone=True)
    changes = {
        m.name: list(zip(starting_trees.commits_of(m), starting_trees.changes(m), strict=True))
        for m in ordered
        if m.name in chosen
    }
    return replay_modules(repo, changes, start)


def replay_modules(repo: Repo, changes: ModuleChanges, start: str) -> Rebuilt:
    """Apply modules that are already read to the tree `start`, in the order given."""
    steps = [(name, *pair) for name, pairs in changes.items() for pair in pairs]
    drafts: dict[str, list[Draft]] = {name: [] for name in changes}
    conflicts: dict[str, list[str]] = {}
    tree = start
    for turn in replay_changes(repo, (change for *_, change in steps), start, "skip"):
        name, stored, change = steps[turn.position]
        tree = turn.after
        if turn.merge.clean:
            draft = Draft(change.message, change.author, turn.before, tree)
            draft.origin = stored.mail.origin
            draft.source = SourceTrailer("", name, stored.file, "", "")
            drafts[name].append(draft)
        else:
            conflicts.setdefault(name, []).extend(file.path for file in turn.merge.files)
    return Rebuilt(tree, drafts, conflicts, changes)


def prove_update(
    repo: Repo,
    update: Update,
    start: str,
    wanted: str | None,
    names: Collection[str] | None = None,
    *,
    hint: str,
) -> Rebuilt:
    """Refuse an update unless the new folder makes the tree `wanted` of the tree `start`."""
    with update.preview() as folder:
        try:
            rebuilt = rebuild(repo, folder, start, names)
        except PatchError as error:
            unreadable = error.message.replace(folder, str(update.folder))
            raise PortkitError(f"{_REFUSED}: {unreadable}", error.hint) from None
    if fault := rebuilt.fault(repo, wanted):
        raise PortkitError(f"{_REFUSED}: {fault}", hint)
    return rebuilt
