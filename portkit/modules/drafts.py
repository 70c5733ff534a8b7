"""Commits on their way into a module, and the proof that the module gives them back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.remote import prefetch
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, list_folder, lookup
from portkit.model import Change, Edit, subject_of
from portkit.modules.commits import ModuleCommit
from portkit.modules.folder import slug
from portkit.modules.manifest_writer import replace_file
from portkit.modules.new_files import remove_files, storable_paths, store_file
from portkit.modules.patch_file import render_mail
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import SourceTrailer
from portkit.modules.tree_diff import diff_files
from portkit.parallel import spread_runs
from portkit.replay.loop import replay_changes
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.mail import Mail, is_own_mail, parse_patch
from portkit_runtime._format.manifest import MANIFEST, Module

ONLY_OWN_FILES = "it only changes the patch modules or portkit's settings"
SECONDS_EACH = 0.002
"""About how long a draft takes to diff, or to write and prove."""


@dataclass
class Draft(Change):
    """A change between two known trees, on its way into a module's patch."""

    base: str = ""
    tree: str = ""
    edits: list[Edit] | None = field(default=None, init=False)
    """Not copied by `replace`, which moves a draft to other trees."""
    origin: str | None = None
    """The commit that it was taken from."""
    source: SourceTrailer | None = None
    """What `apply` made the commit from, if it did."""

    @property
    def subject(self) -> str:
        return subject_of(self.message)

    @property
    def is_rules(self) -> bool:
        return self.source is not None and self.source.file == MANIFEST

    def file_diffs(self, repo: Repo) -> list[FileDiff]:
        known = repo.shared(_known_diffs)
        if (self.base, self.tree) not in known:
            known[self.base, self.tree] = diff_files(repo, self.base, self.tree)
        return known[self.base, self.tree]


def make_diffs(repo: Repo, drafts: Sequence[Draft]) -> None:
    """Work out the drafts' `file_diffs` on every core."""
    edits = (edit for draft in drafts for edit in diff_trees(repo, draft.base, draft.tree))
    prefetch(repo, (entry for edit in edits for entry in (edit.old, edit.new)))
    diffs = spread_runs(
        lambda run: [draft.file_diffs(repo) for draft in run], drafts, SECONDS_EACH * len(drafts)
    )
    trees = ((draft.base, draft.tree) for draft in drafts)
    repo.shared(_known_diffs).update(zip(trees, diffs, strict=True))


def _known_diffs(repo: Repo) -> dict[tuple[str, str], list[FileDiff]]:
    return {}


def write_patches(
    repo: Repo,
    folder: Path,
    drafts: Sequence[Draft],
    stored_commits: Sequence[ModuleCommit] = (),
    *,
    as_files: bool = False,
) -> list[str]:
    """Write the drafts over a module's patches and return the file names, keeping old ones.

    New files go under `files/` with `as_files`, or if the module's patches keep some there.
    """
    old_files = [path for stored in stored_commits for path in stored.mail.stored_files]
    remove_files(folder, old_files)
    storable: set[str] = set()
    if as_files or old_files:
        diffs = [diff for draft in drafts for diff in draft.file_diffs(repo)]
        storable = storable_paths(repo, folder, diffs)
    unused = [stored for stored in stored_commits if not stored.is_rules]
    old_names = {stored.file for stored in unused}
    numbers = [int(found[0]) for name in old_names if (found := re.match(r"\d{1,6}", name))]
    number = max(numbers, default=0)
    names: list[str] = []
    for draft in drafts:
        stored = _earlier_form(draft, unused)
        mail = Mail(draft.message, draft.author, draft.origin, draft.file_diffs(repo))
        new_files = [diff for diff in mail.files if diff.path in storable]
        for diff in new_files:
            store_file(repo, folder, diff)
        mail = mail._replace(stored_files=tuple(diff.path for diff in new_files))
        if stored:
            unused.remove(stored)
            if _versions(stored.mail) == _versions(mail):
                # The same edit keeps its hunks, however they would be cut today.
                mail = mail._replace(files=stored.mail.files)
            if draft.source:
                mail = mail._replace(origin=stored.mail.origin)
            if _same_message(draft, stored.mail):
                mail = mail._replace(message=stored.mail.message)
        if stored and stored.file not in names:
            names.append(stored.file)
        else:
            number += 1
            names.append(f"{number:04}-{slug(draft.subject)}.patch")
        if not (stored and mail == stored.mail and _holds_only(folder / names[-1], mail)):
            replace_file(folder / names[-1], render_mail(mail))
    for name in old_names.difference(names):
        (folder / name).unlink()
    return names


def _versions(mail: Mail) -> tuple[list[FileDiff], set[str]]:
    """What a patch file says without its content. Equal blob ids mean an equal edit."""
    stored = set(mail.stored_files)
    diffs = (diff for diff in mail.files if diff.path not in stored)
    return [diff._replace(hunks=(), binary=None) for diff in diffs], stored


def _holds_only(path: Path, mail: Mail) -> bool:
    """Whether portkit wrote the file, in any version, for this mail alone."""
    data = path.read_bytes() if path.is_file() else b""
    if not is_own_mail(data):
        return False
    return [found[:3] for found in parse_patch(data, path.name)] == [mail[:3]]


def _earlier_form(draft: Draft, stored_commits: list[ModuleCommit]) -> ModuleCommit | None:
    for same in (
        lambda stored: draft.source and stored.file == draft.source.file,
        lambda stored: draft.origin and stored.mail.origin == draft.origin,
        lambda stored: stored.subject == draft.subject,
    ):
        if found := next(filter(same, stored_commits), None):
            return found
    return None


def _same_message(draft: Draft, mail: Mail) -> bool:
    """Compare messages, allowing for the blank last lines that adding a trailer removes."""
    if draft.source:
        return draft.message.rstrip("\n") == mail.message.rstrip("\n")
    return draft.message == mail.message


def reproduces(
    repo: Repo, starting_trees: StartingTrees, module: Module, drafts: Sequence[Draft], tree: str
) -> bool:
    """Whether applying the module to `tree` makes these commits: trees, messages and authors."""
    waiting = [draft for draft in reversed(drafts) if draft.base != draft.tree]
    stored_commits = starting_trees.commits_of(module)
    for turn in replay_changes(repo, starting_trees.changes(module), tree):
        if turn.merge.clean and turn.after == turn.before:
            continue
        if not turn.merge.clean or not waiting:
            return False
        draft, stored = waiting.pop(), stored_commits[turn.position]
        if draft.tree != turn.after or not (stored.is_rules or _same_commit(draft, stored.mail)):
            return False
    return not waiting


def _same_commit(draft: Draft, mail: Mail) -> bool:
    """Compare message and author. A patch with no author or date matches any."""
    return _same_message(draft, mail) and (draft.author or "").startswith(mail.author or "")


def verify_module(
    repo: Repo, starting_trees: StartingTrees, module: Module, drafts: Sequence[Draft], tree: str
) -> None:
    """Read a module back from its new files, and refuse it unless it makes these commits."""
    starting_trees.put(module)
    if not reproduces(repo, starting_trees, module, drafts, tree):
        raise PortkitError(
            f"the module {module.name} would not rebuild its commits, so nothing was written",
            "This is a bug in portkit: please report it. `portkit port` needs no modules.",
        )


def changes_only_own_files(repo: Repo, folder: str, before: str, after: str) -> bool:
    """Whether a change touches only the modules in `folder` and portkit's settings.

    `folder` is a repository path. Upstream may use that name for patches of another kind.
    """
    if lookup(repo, before, folder) == (kept := lookup(repo, after, folder)) or kept is None:
        return False
    paths = [edit.path for edit in diff_trees(repo, before, after)]
    ours = (f"{folder}/", "portkit.toml", ".portkit/")
    if not kept.is_tree or not all(path.startswith(ours) for path in paths):
        return False
    modules = (entry.oid for _, entry in list_folder(repo, kept.oid) if entry.is_tree)
    return "portkit.toml" in paths or any(lookup(repo, tree, MANIFEST) for tree in modules)
