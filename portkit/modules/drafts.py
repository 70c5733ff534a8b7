"""Commits on their way into a module, and the proof that the module gives them back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.model import Change, subject_of
from portkit.modules.commits import ModuleCommit
from portkit.modules.folder import slug
from portkit.modules.manifest import replace_file
from portkit.modules.patch_file import render_mail
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import Source
from portkit.modules.tree_diff import diff_files
from portkit.replay.loop import merge_change
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.mail import Mail
from portkit_runtime._format.manifest import MANIFEST, Module


@dataclass(eq=False)
class Draft:
    """One commit's step between two trees."""

    message: str
    author: str | None
    origin: str | None
    before: str
    after: str
    source: Source | None = None
    """What `apply` made the commit from, if it did."""

    @property
    def subject(self) -> str:
        return subject_of(self.message)

    @property
    def is_rules(self) -> bool:
        return self.source is not None and self.source.file == MANIFEST

    def change(self) -> Change:
        return Change(self.message, self.author, self.before, self.after)

    def diffs(self, repo: Repo) -> list[FileDiff]:
        known = repo.shared(_known_diffs)
        if (self.before, self.after) not in known:
            known[self.before, self.after] = diff_files(repo, self.before, self.after)
        return known[self.before, self.after]


def _known_diffs(repo: Repo) -> dict[tuple[str, str], list[FileDiff]]:
    return {}


def write_patches(
    repo: Repo, folder: Path, drafts: Sequence[Draft], pieces: Sequence[ModuleCommit] = ()
) -> list[str]:
    """Replace the patches `pieces`, and give the new list. A patch keeps its name if it stays."""
    unused = [piece for piece in pieces if not piece.is_rules]
    old_names = {piece.file for piece in unused}
    numbers = [int(found[0]) for name in old_names if (found := re.match(r"\d{1,6}", name))]
    number = max(numbers, default=0)
    names: list[str] = []
    for draft in drafts:
        piece = _earlier_form(draft, unused)
        mail = Mail(draft.message, draft.author, draft.origin, draft.diffs(repo))
        if piece:
            unused.remove(piece)
            if draft.source:
                mail = mail._replace(origin=piece.mail.origin)
            if _same_message(draft, piece.mail):
                mail = mail._replace(message=piece.mail.message)
        if piece and piece.file not in names:
            names.append(piece.file)
        else:
            number += 1
            names.append(f"{number:04}-{slug(draft.subject)}.patch")
        replace_file(folder / names[-1], render_mail(mail))
    for name in old_names.difference(names):
        (folder / name).unlink()
    return names


def _earlier_form(draft: Draft, pieces: list[ModuleCommit]) -> ModuleCommit | None:
    for same in (
        lambda piece: draft.source and piece.file == draft.source.file,
        lambda piece: draft.origin and piece.mail.origin == draft.origin,
        lambda piece: piece.subject == draft.subject,
    ):
        if found := next(filter(same, pieces), None):
            return found
    return None


def _same_message(draft: Draft, mail: Mail) -> bool:
    """Adding a trailer evens out the blank lines at a message's end."""
    if draft.source:
        return draft.message.rstrip("\n") == mail.message.rstrip("\n")
    return draft.message == mail.message


def reproduces(
    repo: Repo, stack: StartingTrees, module: Module, drafts: Sequence[Draft], tree: str
) -> bool:
    """Whether applying the module to `tree` makes these commits: trees, messages and authors."""
    waiting = [draft for draft in reversed(drafts) if draft.before != draft.after]
    for piece, change in zip(stack.pieces(module), stack.changes(module), strict=True):
        merge = merge_change(repo, change, tree)
        if merge.clean and merge.tree == tree:
            continue
        if not merge.clean or not waiting:
            return False
        draft, tree = waiting.pop(), merge.tree
        if draft.after != tree or not (piece.is_rules or _same_commit(draft, piece.mail)):
            return False
    return not waiting


def _same_commit(draft: Draft, mail: Mail) -> bool:
    """A patch with no author, or no date, leaves those to whoever applies it."""
    return _same_message(draft, mail) and (draft.author or "").startswith(mail.author or "")


def prove(
    repo: Repo, stack: StartingTrees, module: Module, drafts: Sequence[Draft], tree: str
) -> None:
    """Read a module back from its new files, and refuse it unless it makes these commits."""
    stack.put(module)
    if not reproduces(repo, stack, module, drafts, tree):
        raise PortkitError(
            f"the module {module.name} would not rebuild its commits, so nothing was written",
            "This is a bug in portkit: please report it. `portkit port` needs no modules.",
        )
