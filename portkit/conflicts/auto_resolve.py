"""Resolve what git could not merge: by `[[keep]]`, from memory, then by the resolvers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from portkit.conflicts.choose import keep_sides
from portkit.conflicts.file import TextConflict, read_conflict, review_diff
from portkit.conflicts.memory.reuse import (
    MemoIndex,
    Memos,
    MisfitError,
    Recalled,
    load_memos,
    redo,
    stored_entry,
)
from portkit.conflicts.memory.storage import Replacement, TextEdit
from portkit.conflicts.resolvers.chain import DROPPING, RESOLVERS, Resolvers, switched_off
from portkit.conflicts.resolvers.target_history import TargetHistory
from portkit.diff.markers import marked_blocks
from portkit.diff.three_way import Piece, decode_lines, hunks_in, merge_lines, write_pieces
from portkit.errors import PortkitError
from portkit.git.merge.messages import conflict_messages, conflict_types
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree, entry_at
from portkit.model import Change, ConflictFile, Entry, Merge, Resolution, ResolveMode
from portkit.settings import Settings


def validate_resolvers(names: Iterable[str]) -> None:
    """Raise if a name is not a resolver's."""
    for name in names:
        if name not in RESOLVERS:
            raise PortkitError(
                f"there is no resolver called {name!r}",
                f"The resolvers are {', '.join(RESOLVERS)}.",
            )


def auto_resolve(
    repo: Repo,
    merge: Merge,
    change: Change,
    onto_tree: str,
    settings: Settings,
    *,
    resolve: ResolveMode,
    onto: str,
    base: str | None = None,
    target: TargetHistory | None = None,
) -> Merge:
    """Resolve the conflicts of `merge` that need no person, and return the merge that is left.

    `onto` is the commit that the port started from; `onto_tree` has the earlier changes too.
    `base` is the commit that the series was made on, for a change with no parent of its own.
    A caller that will ask about the same history brings its own `target`.
    """
    if settings.keep:
        merge = keep_sides(repo, merge, settings.keep)
    if not merge.files:
        return merge
    memos, complaints = load_memos(repo, settings) if settings.reuse_resolutions else ({}, [])
    if not memos and not complaints and not resolve:
        return merge
    resolvers = None
    if resolve:
        validate_resolvers(settings.skip_resolvers)
        target = target or TargetHistory(repo, change, onto_tree, onto, base)
        resolvers = Resolvers(repo, target, switched_off(resolve, settings.skip_resolvers))
    settled = _Resolving(repo, merge, memos, resolvers, merge.tree, complaints).run()
    dropped = any(done.by in DROPPING for done in settled.resolved)
    if dropped and settled.tree == onto_tree:
        # Whether a whole change is obsolete is for a person to say.
        return _Resolving(repo, merge, memos, None, merge.tree, complaints).run()
    return settled


@dataclass
class _Resolving:
    """One pass over a merge's conflicted files, which updates `tree` as each is resolved."""

    repo: Repo
    merge: Merge
    memos: Memos
    resolvers: Resolvers | None
    tree: str
    complaints: list[str]
    notes: list[str] = field(default_factory=list)
    resolved: list[Resolution] = field(default_factory=list)
    redone: list[TextEdit | Replacement] = field(default_factory=list)

    def run(self) -> Merge:
        for file in self.merge.files:
            self._settle(file)
        done = {resolution.path for resolution in self.resolved}
        files = [file for file in self.merge.files if file.path not in done]
        messages = [
            message.text
            for message in conflict_messages(self.merge)
            if not message.paths or not done.issuperset(message.paths)
        ]
        clean = not files and not messages
        if not clean:
            messages += self.complaints + self.notes
        return Merge(self.tree, files, messages, clean, self.merge.resolved + self.resolved)

    def _settle(self, file: ConflictFile) -> None:
        used: Memos = {}
        try:
            if whole := self._index.recall_whole(file):
                used = {whole[0]: self.memos[whole[0]]}
                self._accept(file, stored_entry(self.repo, whole[1]), used, [])
            elif conflict := read_conflict(self.repo, self.merge.tree, file):
                pieces = merge_lines(conflict.sides)
                if self._is_misplaced(file, conflict, pieces):
                    return
                recalled = self._index.recall_hunks(file.path, pieces)
                used = recalled.used
                self._settle_text(file, conflict, recalled)
            else:
                self._settle_deleted(file)
        except MisfitError as error:
            # No resolver is tried: a person has already found that this needs more.
            self.notes.append(
                f"{file.path}: the remembered resolution was not reused, as its other edits to "
                f"{error.path} no longer fit. {_see_hint(used)}"
            )

    def _is_misplaced(self, file: ConflictFile, text: TextConflict, pieces: list[Piece]) -> bool:
        """Whether a patch with no base has a hunk that would merge, but at a guessed place."""
        if all(self._types[file.path]):
            return False
        blocks = marked_blocks(decode_lines(text.marked), text.sides)
        return len(hunks_in(pieces)) < max(len(blocks), 1)

    def _settle_deleted(self, file: ConflictFile) -> None:
        """Leave out a file that one side lacks, unless a folder or a second file is involved."""
        types = self._types[file.path]
        # A file that the change renames has no past under its new name to judge by.
        plain = {"modify/delete", "rename/delete"} if file.ours else {"modify/delete"}
        if not self.resolvers or not types <= plain:
            return
        if removal := self.resolvers.remove(file):
            self.tree = edit_tree(self.repo, self.tree, {file.path: None})
            self.resolved.append(removal)

    @cached_property
    def _types(self) -> dict[str, set[str | None]]:
        """Has a key for each conflicted file."""
        return conflict_types(self.merge)

    @cached_property
    def _index(self) -> MemoIndex:
        return MemoIndex(self.repo, self.merge.tree, self.memos)

    def _settle_text(self, file: ConflictFile, conflict: TextConflict, recalled: Recalled) -> None:
        if not recalled.fits:
            raise MisfitError(file.path)
        pieces, names = recalled.pieces, list[str]()
        if hunks_in(pieces) or not recalled.used:
            found = self.resolvers and self.resolvers.merge(file, conflict.sides, pieces)
            if not found:
                self._keep_known_hunks(file, conflict, recalled)
                return
            pieces, names = found
        blob = self.repo.objects.write("blob", write_pieces(pieces))
        self._accept(file, Entry(recalled.mode or conflict.mode, blob), recalled.used, names)

    def _keep_known_hunks(
        self, file: ConflictFile, conflict: TextConflict, recalled: Recalled
    ) -> None:
        """Resolve the remembered hunks of a file, and leave markers around the others."""
        if not recalled.used or not hunks_in(recalled.only_hunks):
            return
        blob = self.repo.objects.write("blob", write_pieces(recalled.only_hunks, conflict.marked))
        self.tree = edit_tree(self.repo, self.tree, {file.path: Entry(conflict.mode, blob)})
        more = recalled.pieces != recalled.only_hunks or any(
            memo.elsewhere for memo in recalled.used.values()
        )
        self.notes.append(
            f"{file.path}: some hunks were resolved from memory"
            f"{', without the edits made outside them' if more else ''}. {_see_hint(recalled.used)}"
        )

    def _accept(
        self, file: ConflictFile, entry: Entry | None, used: Memos, resolvers: list[str]
    ) -> None:
        # Every file resolved at one stop carries that stop's other edits: make each once.
        edits: list[TextEdit | Replacement] = []
        for memo in used.values():
            edits += [edit for edit in memo.elsewhere if edit not in self.redone + edits]
        before = self.tree
        self.tree = redo(self.repo, before, {file.path: entry}, edits, self._types)
        self.redone += edits
        others = [e for e in diff_trees(self.repo, before, self.tree) if e.path != file.path]
        diff = review_diff(self.repo, file.path, entry_at(self.repo, before, file.path), entry)
        diff += "".join(review_diff(self.repo, *edit) for edit in others)
        for name in ["memory", *resolvers] if used else resolvers:
            self.resolved.append(Resolution(file.path, name, diff))


def _see_hint(memos: Memos) -> str:
    return f"See `portkit resolutions show {' '.join(memos)}`."
