"""Settling the patches folder in a merge that git could not finish."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from portkit.errors import PortkitError
from portkit.git.commits import write_commit
from portkit.git.merge.trees import merge_trees
from portkit.git.refs import read_ref, set_ref
from portkit.git.stopped_merge import (
    GitMerge,
    committed_merge,
    stage,
    stopped_merge,
    tracked_paths,
    unmerged_paths,
    unstaged_paths,
)
from portkit.model import Change, Record, Result
from portkit.modules.drafts import Draft
from portkit.modules.editing.stack import MOST_NAMED, BaseFinder, applying_order, write_drafts
from portkit.modules.folder import Update, files_in, shown, updating
from portkit.modules.infer_requires import find_requires
from portkit.modules.manifest_writer import set_keys
from portkit.modules.merging.code import MergedCode
from portkit.modules.merging.files import MergedFiles, differing_files
from portkit.modules.merging.sides import apply_versions, read_versions
from portkit.modules.prove import prove_update
from portkit.modules.trailers import folder_label
from portkit.port.branch import branch_ref
from portkit.text import listed, short
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import load_module
from portkit_runtime._format.selection import Catalog


@dataclass
class Settled:
    """A folder that holds both sides, and is staged."""

    base: str
    rewritten: list[str]
    """The modules whose patches are neither side's."""
    command: str | None
    """The git command that waits to be continued."""
    unmerged: list[str]
    """The conflicts that are left, outside the folder."""
    warnings: list[str] = field(default_factory=list)


@contextmanager
def folder_merge(finder: BaseFinder, folder: str) -> Iterator[FolderMerge]:
    """Read the merge that the checkout is in."""
    repo = finder.repo
    merge = stopped_merge(repo) if repo.checkout else None
    if merge is None and repo.checkout and not _is_sound(finder, folder):
        merge = committed_merge(repo)
    if merge is None:
        raise PortkitError(
            "no `git merge`, `rebase` or `cherry-pick` has stopped here",
            "Run this after git reports conflicts in the patches folder.",
        )
    with tempfile.TemporaryDirectory(prefix="portkit-") as scratch:
        yield FolderMerge(finder, Path(folder), merge, Path(scratch))


def _is_sound(finder: BaseFinder, folder: str) -> bool:
    """Whether the folder reads and applies. Git can merge two into one that does neither."""
    try:
        stack = finder.stack(folder) if os.path.isdir(folder) else None
    except PatchError:
        return False
    return stack is None or not any(stack.left_out.values())


class FolderMerge:
    """One merge of the folder. Nothing changes before `settle`."""

    def __init__(self, finder: BaseFinder, folder: Path, merge: GitMerge, scratch: Path) -> None:
        repo = self._repo = finder.repo
        self._folder, self._merge, self._scratch = folder, merge, scratch
        self._label = folder_label(repo, str(folder))
        self._unmerged = unmerged_paths(repo)
        self._tracked = self._inside(self._check_checkout())
        self._versions = read_versions(repo, merge, self._label, scratch)
        self._merged = scratch / "merged"
        self._files = MergedFiles(self._versions, self._merged, self._settled_copy)
        self._files.write()
        if conflicts := [shown(str(folder / path)) for path in sorted(self._files.conflicts)]:
            raise PortkitError(
                f"both sides changed the same lines of {listed(conflicts, MOST_NAMED)}",
                "Resolve that by hand, `git add` it, and run `portkit refresh --from-merge` again.",
            )
        self._stacks, self._base = apply_versions(finder, self._versions)
        self._left_out = self._check_left_out()
        self.branch = f"portkit-merge-{short(merge.ours)}-{short(merge.theirs)}"
        """Where the code is put once a person has resolved its conflict."""

    def _inside(self, paths: set[str]) -> set[str]:
        prefix = f"{self._label}/"
        return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}

    def _check_checkout(self) -> set[str]:
        """Return the folder's tracked files, or refuse if settling would overwrite an edit."""
        outside = self._label == "." or self._label.split("/")[0] == ".."
        if outside or not (tracked := tracked_paths(self._repo, self._label)):
            raise PortkitError(
                f"git tracks no folder {shown(str(self._folder))} in this checkout",
                "Name the folder that the merge changed with --patches.",
            )
        if edited := sorted(unstaged_paths(self._repo, self._label) - self._unmerged):
            raise PortkitError(
                f"{listed(edited, MOST_NAMED)} has edits that are not part of the merge",
                "Put them aside, and `git restore` the file.",
            )
        return tracked

    def _settled_copy(self, path: str) -> Path | None:
        settled = path in self._tracked and f"{self._label}/{path}" not in self._unmerged
        return self._folder / path if settled else None

    def _check_left_out(self) -> set[str]:
        """Return the modules that do not apply, or refuse if the merge has to change one."""
        left_out = set()
        for version, stack in zip(self._versions, self._stacks, strict=True):
            left_out |= set(map(version.name_now, stack.left_out))
        for name in sorted(left_out):
            found = [version.modules.get(name) for version in self._versions]
            base, *sides = [
                Path(module.path) if module else self._scratch / "none" for module in found
            ]
            if all(differing_files(base, it, {*files_in(base), *files_in(it)}) for it in sides):
                raise PortkitError(
                    f"both sides changed {name}, which does not apply in all three versions",
                    "Name an upstream that all apply to with --onto REF, or resolve it by hand.",
                )
        for version, stack in zip(self._versions, self._stacks, strict=True):
            rest = [name for name in stack.rebuilt.drafts if version.name_now(name) not in left_out]
            if len(rest) < len(stack.rebuilt.drafts):
                stack.rebuilt = stack.replay(rest)
                if fault := stack.rebuilt.fault(self._repo, None):
                    raise PortkitError(
                        f"{listed(sorted(left_out), MOST_NAMED)} does not apply in every version "
                        f"of the folder, and without it {fault}",
                        "Abort the merge, and mend it with `portkit apply` and `portkit refresh`.",
                    )
        return left_out

    def merged_tree(self) -> str | None:
        """The code of both sides. None if it conflicts, and nobody has resolved that yet."""
        if resolved := read_ref(self._repo, branch_ref(self.branch)):
            return self._repo.objects.tree_of(resolved)
        base, ours, theirs = (stack.rebuilt.tree for stack in self._stacks)
        merge = merge_trees(self._repo, base, ours, theirs)
        return merge.tree if merge.clean else None

    def plan(self) -> Result:
        """A port that merges their code into ours, and so stops at the conflict."""
        base, ours, theirs = self._stacks
        onto = write_commit(self._repo, ours.rebuilt.tree, [ours.base], "The modules of HEAD\n")
        subject = f"The modules of {short(self._merge.theirs)}"
        change = Change(f"{subject}\n", None, base.rebuilt.tree, theirs.rebuilt.tree)
        record = Record(None, subject, change=change)
        return Result(onto, "the modules of HEAD", subject, commits=[record])

    def settle(self, wanted: str, backups: str) -> Settled:
        """Write modules that make the tree `wanted`, prove them, and stage them."""
        repo, start = self._repo, self._repo.objects.tree_of(self._base)
        self._follow_removals()
        order = applying_order(Catalog([str(self._merged)]))
        names = [name for name in order if name not in self._left_out]
        code = MergedCode(repo, self._versions, self._stacks, names)
        drafts = code.drafts(start, wanted)
        with updating(str(self._merged)) as update:
            rewritten = write_drafts(repo, update, self._base, drafts, code.warnings)
            self._add_requires(update, start, drafts, rewritten)
            hint = "Abort the merge, and carry one side's commits over with `git cherry-pick`."
            prove_update(repo, update, start, wanted, names, hint=hint)
            update.commit(str(self._scratch / "replaced"))
        self._move_in(backups)
        set_ref(repo, branch_ref(self.branch), None)
        if left_out := sorted(self._left_out.intersection(order)):
            code.warnings.append(f"the proof leaves out {listed(left_out, MOST_NAMED)}")
        unmerged = sorted(unmerged_paths(repo))
        return Settled(self._base, rewritten, self._merge.command, unmerged, code.warnings)

    def _follow_removals(self) -> None:
        """Mend the `requires` that name a module which the other side joined or dropped."""
        modules = [load_module(str(self._merged / name)) for name in self._files.names]
        gone = self._versions.base.modules.keys() - set(self._files.names)
        heirs = {old: module.name for module in modules for old in module.formerly if old in gone}
        for module in modules:
            if gone.intersection(module.requires):
                needed = dict.fromkeys(heirs.get(name, name) for name in module.requires)
                requires = [name for name in needed if name not in gone and name != module.name]
                set_keys(Path(module.path), {"requires": requires})

    def _add_requires(
        self, update: Update, start: str, drafts: dict[str, list[Draft]], rewritten: Sequence[str]
    ) -> None:
        """Work out what the modules that are new or rewritten need of the other side's."""
        catalog = Catalog([str(self._merged)])
        new = [
            n for n in catalog.own_names() if n in drafts and n not in self._versions.base.modules
        ]
        stated = {name: catalog.get(name).requires for name in drafts}
        wanted = dict.fromkeys([*rewritten, *new])
        for name, more in find_requires(self._repo, start, drafts, wanted, stated).items():
            if more:
                set_keys(update.edit(catalog.get(name)), {"requires": [*stated[name], *more]})

    def _move_in(self, backups: str) -> None:
        """Replace what differs in the checkout, keeping files that git does not track."""
        paths = self._tracked.union(files_in(self._merged))
        changed = differing_files(self._folder, self._merged, paths)
        names = {path.split("/")[0] for path in changed}
        for name in names:
            for path in (f"{name}/{file}" for file in files_in(self._folder / name)):
                if path not in paths:
                    (self._merged / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self._folder / path, self._merged / path, follow_symlinks=False)
        with updating(str(self._folder)) as update:
            update.take_from(self._merged, names)
            update.commit(backups)
        staged = changed | self._inside(self._unmerged)
        stage(self._repo, [f"{self._label}/{path}" for path in staged])
