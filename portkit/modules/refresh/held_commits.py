"""What a folder already holds of the commits on a branch that no trailer accounts for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from portkit.git.merge.trees import already_contains
from portkit.git.repo import Repo
from portkit.modules.applied_branch import ModuleFinder
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.drafts import Draft
from portkit.modules.prove import rebuild
from portkit.modules.refresh.read_branch import BranchCommit
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import SourceTrailer
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.manifest import Module

ABSORBED_TRAILER = "Portkit-Absorbed"
"""In a patch that holds only the rest of a commit, names a module that has more of it."""
_FIX_PREFIX = re.compile(r"^(?:(?:fixup|squash|amend)! )+")


def plain_message(message: str) -> str:
    """Reword a fix that stays a commit, so that it does not look as if it waits to be squashed."""
    return _FIX_PREFIX.sub("Fix up: ", message)


def edits_by_path(diffs: Iterable[FileDiff]) -> dict[str, list[object]]:
    """What diffs change in each file, without blob ids, line numbers and context."""
    edits: dict[str, list[object]] = {}
    for diff in diffs:
        lines = [line for hunk in diff.hunks for line in hunk.lines if not line.startswith(b" ")]
        mode = diff.new_mode if diff.new_mode != diff.old_mode else ""
        # An edited binary file may be stored whole or as a delta; its id is the same.
        binary = diff.new_id if diff.binary and diff.old_path else diff.binary
        edits.setdefault(diff.path, []).append((lines, mode, binary))
    return edits


class HeldCommits:
    """A folder's modules, matched with a branch that ends up on the tree `base`.

    A commit that was reworded without its trailers is given its `source` again.
    """

    def __init__(
        self,
        repo: Repo,
        folder: str,
        modules: Mapping[str, Module],
        starting_trees: StartingTrees,
        commits: Sequence[BranchCommit],
        base: str,
    ) -> None:
        self.modules = modules
        self._repo, self._folder, self._commits, self._base = repo, folder, commits, base
        self._stored = {name: starting_trees.commits_of(module) for name, module in modules.items()}
        sources = [commit.draft.source for commit in commits if commit.draft.source]
        self._applied = {source.module: source.digest for source in sources}
        finder = ModuleFinder((modules[name], stored) for name, stored in self._stored.items())
        self._held = {
            draft.origin: finder.take(draft.origin, draft.author, plain_message(draft.message))
            for _, draft, _ in commits
            if draft.source is None
        }
        self._find_reworded({(source.module, source.file) for source in sources})

    def _find_reworded(self, present: set[tuple[str, str]]) -> None:
        unknown = [d for named, d, _ in self._commits if not named and not self.module_of(d)]
        subjects = {commit.draft.subject for commit in self._commits}
        by_author: dict[str | None, list[tuple[str, ModuleCommit]]] = {}
        for name, stored_commits in self._stored.items() if unknown else ():
            for stored in stored_commits:
                if (name, stored.file) not in present and stored.subject not in subjects:
                    by_author.setdefault(stored.mail.author, []).append((name, stored))
        for draft in unknown:
            for name, stored in by_author.get(draft.author, ()):
                if edits_by_path(stored.mail.files) == edits_by_path(draft.file_diffs(self._repo)):
                    by_author[draft.author].remove((name, stored))
                    self._held[draft.origin] = name
                    version = digest(self._stored[name])
                    draft.source = SourceTrailer(self._folder, name, stored.file, version, "")
                    break

    def module_of(self, commit: Draft) -> str | None:
        """The module that was written from this commit, or from some of it."""
        return self._held.get(commit.origin)

    def holds_the_rest_of(self, commit: Draft) -> bool:
        """Whether the commit's module has only those hunks of it that had no owner."""
        return any(
            stored.mail.author == commit.author
            and stored.subject == plain_message(commit.subject)
            and f"\n{ABSORBED_TRAILER}: " in stored.mail.message
            for stored in self._stored.get(self.module_of(commit) or "", ())
        )

    def is_rewritten(self, name: str) -> bool:
        """Whether the folder has the module, in another form than `apply` put on the branch."""
        return name in self._stored and self._applied.get(name) != digest(self._stored[name])

    def has_change(self, commit: Draft) -> bool:
        """Whether the modules make this commit's change, as they do once it has been absorbed."""
        if self._tree is None:
            return False
        return commit.origin in self._reached or already_contains(
            self._repo, self._tree, commit.base, commit.tree
        )

    @cached_property
    def _tree(self) -> str | None:
        """What the branch's modules make now. None if they are all as they were applied."""
        names = {named or self.module_of(draft) or "" for named, draft, _ in self._commits}
        names &= self.modules.keys()
        if not any(map(self.is_rewritten, names)):
            return None
        return rebuild(self._repo, self._folder, self._base, names).tree

    @cached_property
    def _reached(self) -> set[str | None]:
        """The commits up to the last one whose tree the modules make."""
        drafts = [commit.draft for commit in self._commits]
        ends = [number for number, draft in enumerate(drafts, 1) if draft.tree == self._tree]
        return {draft.origin for draft in drafts[: max(ends, default=0)]}
