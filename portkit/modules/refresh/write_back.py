"""Writing a branch's edits back into its modules."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from portkit.errors import PortkitError
from portkit.model import Progress, no_progress
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.drafts import Draft, verify_module, write_patches
from portkit.modules.folder import slug
from portkit.modules.infer_requires import find_requires
from portkit.modules.manifest_writer import set_keys, write_manifest
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.modules.refresh.emptied import refresh_emptied
from portkit.modules.refresh.rules import refresh_rules, split_rules_commit
from portkit.text import listed, short
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.errors import nearest
from portkit_runtime._format.manifest import SERIES, Module, load_module

_MOST_NAMED = 5


def refresh(
    comparison: BranchComparison, *, write: bool = True, progress: Progress = no_progress
) -> list[ModuleVerdict]:
    """Judge each module on the branch and, with `write`, prepare the changed ones in the update."""
    options = comparison.options
    if (other := comparison.other_folder()) and not options.force:
        raise PortkitError(
            f"{options.branch} was built from the folder {other}, not {comparison.update.folder}",
            "Refresh that folder with --patches. To carry a fix across, cherry-pick it onto this "
            "line's branch and refresh that. If the folder was only renamed, use --force.",
        )
    verdicts = comparison.group_by_module()
    _check_folder(comparison, verdicts)
    writer = _RefreshWriter(comparison, verdicts)
    for number, verdict in enumerate(verdicts):
        progress("Comparing", number, len(verdicts))
        comparison.judge(verdict)
        if write:
            writer.write(verdict)
    return verdicts + refresh_emptied(comparison, verdicts, write=write)


def _check_folder(comparison: BranchComparison, verdicts: list[ModuleVerdict]) -> None:
    """Refuse an empty folder: switching branch takes away one that is committed elsewhere."""
    folder, options = comparison.update.folder, comparison.options
    applied = [v.module for v in verdicts if any(draft.source for draft in v.drafts)]
    lost = [name for name in applied if name not in comparison.modules]
    if lost and not options.force and not (folder / SERIES).exists() and not comparison.own:
        raise PortkitError(
            f"there are no modules in {folder}, though {options.branch} was built from it",
            "Switch to the branch that holds the folder, or name it with --patches. To rebuild "
            "the modules from the commits, use --force.",
        )


class _RefreshWriter:
    def __init__(self, comparison: BranchComparison, verdicts: list[ModuleVerdict]) -> None:
        self.comparison = comparison
        self.repo, self.options = comparison.repo, comparison.options
        self.verdicts = verdicts
        self._requires: dict[str, list[str]] | None = None

    def write(self, verdict: ModuleVerdict) -> None:
        if verdict.state in ("ahead", "dropped"):
            self._check_ahead(verdict)
        if verdict.state == "new":
            self._create(verdict)
        elif verdict.state == "updated":
            self._rewrite(verdict, self.comparison.modules[verdict.module])

    def _check_ahead(self, verdict: ModuleVerdict) -> None:
        """Leave a module that is newer than the branch, or refuse if that loses an edit."""
        if self.options.force:
            verdict.state = "updated" if verdict.state == "ahead" else "new"
            return
        branch = self.options.branch
        what = "was dropped" if verdict.state == "dropped" else "has changed in the folder"
        if edits := [commit for commit in verdict.commits if commit.source is None]:
            raise PortkitError(
                f"{verdict.module} {what} since {branch} was built, or is not on it, and "
                f"{short(edits[0].origin)} ({edits[0].subject}) belongs to it",
                "Apply the modules to a new branch, cherry-pick that commit and refresh there. Or "
                "use --force, which replaces the folder's version with the branch's.",
            )
        verdict.notes.append(
            f"it {what} since {branch} was built, and was left alone; --force takes the branch's"
        )

    def _create(self, verdict: ModuleVerdict) -> None:
        folder = self.comparison.update.create(verdict.module)
        drafts = [replace(draft, source=None) for draft in verdict.drafts]
        tags = list(self.options.tags) or self._shared_tags()
        if not tags and any(module.tags for module in self.comparison.modules.values()):
            verdict.notes.append("it has no tag yet, so `apply --tag` will not select it")
        named = not verdict.module.startswith(slug(drafts[0].subject))
        if named and (near := nearest(verdict.module, self.comparison.own)):
            verdict.notes.append(f"no module had this name. {near}")
        values = {
            "summary": drafts[0].subject.strip() or verdict.module,
            "tags": tags,
            "requires": self._needs(verdict.module),
            "base": self.comparison.base,
            "origin": [draft.origin for draft in drafts if draft.origin],
            "patches": write_patches(self.repo, folder, drafts),
        }
        write_manifest(folder, values)
        self._verify_and_stamp(load_module(str(folder)), drafts)

    def _shared_tags(self) -> list[str]:
        """The tags that would select the branch's modules again, requirements aside."""
        known = self.comparison.modules
        modules = [known[verdict.module] for verdict in self.verdicts if verdict.module in known]
        required = {name for module in modules for name in module.requires}
        for group in (modules, [module for module in modules if module.name not in required]):
            if group and (tags := [t for t in group[0].tags if all(t in m.tags for m in group)]):
                return tags
        return []

    def _rewrite(self, verdict: ModuleVerdict, module: Module) -> None:
        update, notes, drafts = self.comparison.update, verdict.notes, verdict.drafts
        stored_commits = self.comparison.starting_trees.commits_of(module)
        if not (update.folder / module.name).exists():
            notes.append("it is a bundled module, so the folder now has its own copy")
        folder = update.edit(module)
        if module.rules or module.files or drafts[0].is_rules:
            drafts = self._rewrite_rules(verdict, module)
        patches = [d for d in drafts if not d.is_rules and d.base != d.tree]
        names = write_patches(self.repo, folder, patches, stored_commits)
        if module.patches and names:
            notes.append(self._describe_difference(stored_commits, patches))
        for name in module.patches:
            if name not in names:
                notes.append(f"{name} was removed: upstream has it, or the branch does not")
        if (module.rules or module.files) and set(names) - set(module.patches):
            notes.append("edits beyond its rules and added files are kept as a patch after them")
        values = {"patches": names, "requires": [*module.requires, *self._needs(module.name)]}
        base = {"base": self.comparison.base} if names or module.base else {}
        set_keys(folder, {**base, **values})
        if module.hooks:
            notes.append("its source changed but hooks.py did not; compare with `portkit test`")
            if not module.has_source:
                set_keys(folder, {"runtime": module.runtime})
        self._verify_and_stamp(load_module(str(folder)), drafts)

    def _describe_difference(self, stored_commits: list[ModuleCommit], patches: list[Draft]) -> str:
        """Name the files whose edits differ, ignoring blob ids and line numbers."""
        old = _edits(diff for stored in stored_commits for diff in stored.mail.files)
        new = _edits(diff for draft in patches for diff in draft.file_diffs(self.repo))
        paths = sorted(path for path in old | new if old.get(path) != new.get(path))
        if not paths:
            return "the same edits, with new context or a new message"
        return f"its edits differ in {listed(paths, _MOST_NAMED)}"

    def _rewrite_rules(self, verdict: ModuleVerdict, module: Module) -> list[Draft]:
        first, *others = drafts = verdict.drafts
        if not first.is_rules:
            first, others = replace(first, tree=first.base), drafts
        folder = self.comparison.update.edit(module)
        flatten = self.options.flatten
        tree = refresh_rules(self.repo, module, folder, first, verdict.notes, flatten=flatten)
        if first.is_rules and first.subject != module.summary:
            verdict.notes.append(
                "the commit's subject comes from `summary`, which was left as it is"
            )
        return [*split_rules_commit(self.repo, first, tree), *others]

    def _needs(self, name: str) -> list[str]:
        if self._requires is None:
            modules = {verdict.module: verdict.drafts for verdict in self.verdicts}
            stated = {key: module.requires for key, module in self.comparison.modules.items()}
            base = self.verdicts[0].drafts[0].base
            self._requires = find_requires(self.repo, base, modules, modules, stated)
        gone = {verdict.module for verdict in self.verdicts if verdict.state == "dropped"}
        return [other for other in self._requires[name] if other not in gone]

    def _verify_and_stamp(self, module: Module, drafts: list[Draft]) -> None:
        verify_module(self.repo, self.comparison.starting_trees, module, drafts, drafts[0].base)
        stored_commits = self.comparison.starting_trees.commits_of(module)
        mark = f"{self.comparison.tip[:12]} {digest(stored_commits)}"
        set_keys(self.comparison.update.edit(module), {"refreshed": mark})


def _edits(diffs: Iterable[FileDiff]) -> dict[str, list[object]]:
    edits: dict[str, list[object]] = {}
    for diff in diffs:
        lines = [line for hunk in diff.hunks for line in hunk.lines if not line.startswith(b" ")]
        mode = diff.new_mode if diff.new_mode != diff.old_mode else ""
        edits.setdefault(diff.path, []).append((lines, mode, diff.binary))
    return edits
