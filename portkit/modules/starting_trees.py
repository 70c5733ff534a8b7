"""Turning a module's commits into changes, three-way wherever their starting state can be had.

A patch names each file's old content by its blob id. That blob is found in the module's base, in
what the modules before it make of that base, or else in the repository. It can be lost, as when an
earlier module is refreshed. Then any version that the hunks fit exactly serves as well. Failing
all those, the patch is left to apply by exact context.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from portkit.errors import GitError, PortkitError
from portkit.git.objects import SUBMODULE
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import edit_tree, entry_at, lookup, parent_folders
from portkit.model import Change, Entry
from portkit.modules.bases import base_commit
from portkit.modules.commits import ModuleCommit, read_module_commits
from portkit.modules.installed_commits import installed_commits
from portkit.parallel import spread
from portkit.replay.loop import replay_changes
from portkit.replay.patching import content_of, patch_tree
from portkit.replay.recipes import with_parent_folders
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.source_change import apply_diff

_SECONDS_TO_READ = 0.0005


def _patched_entries(repo: Repo) -> dict[object, dict[str, Entry | None]]:
    return {}


class StartingTrees:
    """Finds the tree that each patch was made on. Ask for modules' changes in series order.

    `series` is the whole folder, selected or not. `target` is the tree that stands in for a base
    that is missing. With `as_fresh_clone`, blobs that only the vendor's commits hold are not used.
    With `installed`, the target has the paths of site-packages, and the changes get those too.
    """

    def __init__(
        self,
        repo: Repo,
        series: Sequence[Module],
        target: str,
        *,
        as_fresh_clone: bool = False,
        installed: bool = False,
    ) -> None:
        self._repo = repo
        self._series = list(series)
        self._positions = {module.name: n for n, module in enumerate(series)}
        self._target = target
        self._as_fresh_clone = as_fresh_clone
        self._installed = installed
        self._commits: dict[str, list[ModuleCommit]] = {}
        self._bases: dict[str, tuple[str | None, str]] = {}
        self._tops: dict[str, str] = {}
        self._top_before: dict[str, tuple[str, str]] = {}
        self._rebuilt: dict[str, list[str]] = {}
        self._rebuilt_changes: dict[str, list[Change]] = {}

    def put(self, module: Module) -> None:
        """Add a module at the end, or replace the one of its name, which was the last asked for."""
        position = self._positions.setdefault(module.name, len(self._series))
        self._series[position : position + 1] = [module]
        self._commits.pop(module.name, None)
        self._rebuilt_changes.pop(module.name, None)
        for states in self._rebuilt.values():
            del states[position + 1 :]
        if module.name in self._top_before:
            base, top = self._top_before.pop(module.name)
            self._tops[base] = top

    def go_on_from(self, base: str, tree: str) -> None:
        """Take `tree` for what the modules so far make of the commit `base`."""
        self._tops[base] = tree

    def restarted(self, series: Sequence[Module], target: str) -> StartingTrees:
        """Return a new search among the same modules, which need not be read again."""
        fresh = StartingTrees(self._repo, series, target, as_fresh_clone=self._as_fresh_clone)
        fresh._commits = dict(self._commits)
        return fresh

    def read(self, modules: Sequence[Module]) -> None:
        """Read these modules on every core, and raise for the first that is malformed."""
        found = spread(self.commits_of, modules, _SECONDS_TO_READ * len(modules))
        self._commits.update(zip((module.name for module in modules), found, strict=True))
        prefetch(self._repo, (entry for module in modules for entry in self._edited_files(module)))

    def _edited_files(self, module: Module) -> Iterator[Entry | None]:
        """Yield what the module's base has at each path that its patches start from."""
        base = self._base(module.base)[1]
        for diff in (diff for stored in self.commits_of(module) for diff in stored.mail.files):
            yield entry_at(self._repo, base, diff.old_path) if diff.old_path else None

    def commits_of(self, module: Module) -> list[ModuleCommit]:
        if module.name not in self._commits:
            read = partial(self._read, module)
            self._commits[module.name] = (
                installed_commits(self._repo, self._target, module, read).commits
                if self._installed
                else read_module_commits(module, read)
            )
        return self._commits[module.name]

    def _read(self, module: Module, path: str) -> bytes | None:
        """What a module's patches find at `path`; empty if an earlier module adds the file."""
        for tree in (self._base(module.base)[1], self._target):
            if entry := entry_at(self._repo, tree, path):
                return content_of(self._repo, entry)
        earlier = self._series[: self._positions.get(module.name, 0)]
        added = any(path in other.files or self._edits(other, path) for other in earlier)
        return b"" if added else None

    def changes(self, module: Module) -> list[Change]:
        """A change for each of the module's commits."""
        start = self._tops.get(module.base) or self._base(module.base)[1]
        self._top_before[module.name] = module.base, start
        changes, self._tops[module.base] = self._changes(module, start)
        return changes

    def _base(self, base: str) -> tuple[str | None, str]:
        """The base's commit, if it is here, and the tree to build on."""
        if base not in self._bases:
            commit = base_commit(self._repo, base)
            tree = self._repo.objects.tree_of(commit) if commit else self._target
            self._bases[base] = commit, tree
        return self._bases[base]

    def _changes(self, module: Module, state: str) -> tuple[list[Change], str]:
        commit, base = self._base(module.base)
        changes = []
        for stored in self.commits_of(module):
            change = Change(stored.mail.message, stored.mail.author, parent=commit)
            trees = None if stored.is_rules else self._trees(module, stored, state)
            if trees:
                change.base, state = trees
                change.tree = state
            else:
                change.recipe = stored.recipe
                change.diffs = None if stored.is_rules else stored.mail.files
                if commit and stored.is_rules:
                    change.recipe = with_parent_folders(self._repo, stored.recipe, base)
                # Where a later patch adds a file depends on the folders that have moved by then.
                moves = any(diff.old_path != diff.new_path for diff in stored.mail.files)
                if moves or (commit and stored is not self.commits_of(module)[-1]):
                    state = self._merged(change, state)
            changes.append(change)
        return changes, state

    def _trees(self, module: Module, stored: ModuleCommit, state: str) -> tuple[str, str] | None:
        """The trees before and after a patch."""
        repo, diffs = self._repo, stored.mail.files
        before: dict[str, Entry | None] = {}
        for diff in diffs:
            if diff.old_path and not before.get(diff.old_path):
                before[diff.old_path] = self._old_entry(module, diff, diff.old_path, state)
                if before[diff.old_path] is None:
                    return None
            if diff.new_path:
                before.setdefault(diff.new_path, None)
        differing = {p: e for p, e in before.items() if e != entry_at(repo, state, p)}
        if any(entry and self._is_blocked(state, path) for path, entry in differing.items()):
            return None
        base = edit_tree(repo, state, differing) if differing else state
        tree = self._patched(base, stored, before)
        return (base, tree) if tree and (tree != base or not diffs) else None

    def _patched(
        self, base: str, stored: ModuleCommit, before: dict[str, Entry | None]
    ) -> str | None:
        """Apply a patch to `base`, which has the entries `before`. None if it does not fit."""
        repo, diffs = self._repo, stored.mail.files
        in_place = all(diff.old_path == diff.new_path for diff in diffs)
        known, key = repo.shared(_patched_entries), (tuple(before.items()), tuple(diffs))
        if in_place and (entries := known.get(key)):
            return edit_tree(repo, base, entries)
        merge = patch_tree(repo, base, diffs, stored.recipe["source"])
        if in_place and merge.clean:
            known[key] = {path: entry_at(repo, merge.tree, path) for path in before}
        return merge.tree if merge.clean else None

    def _is_blocked(self, state: str, path: str) -> bool:
        above = (lookup(self._repo, state, folder) for folder in parent_folders(path))
        return any(entry and not entry.is_tree for entry in above)

    def _old_entry(self, module: Module, diff: FileDiff, path: str, state: str) -> Entry | None:
        """What `path` held when the diff was made."""
        if not diff.old_id and self._base(module.base)[0] is None:
            return None
        near = []
        for entry in filter(None, self._versions(module, diff, path, state)):
            if entry.oid.startswith(diff.old_id) if diff.old_id else self._fits(diff, entry):
                return Entry(diff.old_mode or entry.mode, entry.oid)
            near.append(entry)
        if self._base(module.base)[0] is None:
            return None
        versions = chain(near, filter(None, self._on_other_bases(module, path)))
        return next((entry for entry in versions if self._fits(diff, entry)), None)

    def _versions(
        self, module: Module, diff: FileDiff, path: str, state: str
    ) -> Iterator[Entry | None]:
        """The entries that `path` may have had before the diff, the cheapest to find first."""
        commit, tree = self._base(module.base)
        yield entry_at(self._repo, state, path)
        yield entry_at(self._repo, tree, path)
        if diff.old_id and diff.old_mode != SUBMODULE and not self._as_fresh_clone:
            try:
                found = self._repo.objects.find(diff.old_id)
            except GitError:
                found = None
            if found and found[1] == "blob" and found[0].startswith(diff.old_id):
                yield Entry(diff.old_mode or "100644", found[0])
        if commit:
            position = self._positions.get(module.name, 0)
            yield entry_at(self._repo, self._rebuild(module.base, position), path)

    def _on_other_bases(self, module: Module, path: str) -> Iterator[Entry | None]:
        """The file as it stands before `module`, on the bases of earlier modules that edit it."""
        position = self._positions.get(module.name, 0)
        seen = {module.base}
        for other in reversed(self._series[:position]):
            if other.base not in seen and self._edits(other, path) and self._base(other.base)[0]:
                seen.add(other.base)
                yield entry_at(self._repo, self._rebuild(other.base, position), path)

    def _edits(self, module: Module, path: str) -> bool:
        try:
            return any(diff.path == path for p in self.commits_of(module) for diff in p.mail.files)
        except PatchError:
            return False

    def _fits(self, diff: FileDiff, entry: Entry) -> bool:
        old = content_of(self._repo, entry)
        guesses: list[str] = []
        try:
            new = apply_diff(diff, old, warn=guesses.append)
        except Misfit:
            return False
        # A guess is left to the patch recipe, which warns of it.
        return not guesses and (new != old or not (diff.hunks or diff.binary))

    def _rebuild(self, base: str, position: int) -> str:
        """The base with every module before `position` that applies to it."""
        states = self._rebuilt.setdefault(base, [self._base(base)[1]])
        while len(states) <= position:
            number, state = len(states) - 1, states[-1]
            # A damaged module that was not selected is no reason to stop.
            with suppress(PatchError, PortkitError):
                for change in self._changes_in_full_series(number):
                    state = self._merged(change, state)
            states.append(state)
        return states[position]

    def _changes_in_full_series(self, position: int) -> list[Change]:
        module = self._series[position]
        if module.name not in self._rebuilt_changes:
            start = self._rebuild(module.base, position)
            self._rebuilt_changes[module.name] = self._changes(module, start)[0]
        return self._rebuilt_changes[module.name]

    def _merged(self, change: Change, state: str) -> str:
        """Merge a change, leaving the files that conflict: a later patch may need the others."""
        return next(replay_changes(self._repo, [change], state, "keep-clean")).after
