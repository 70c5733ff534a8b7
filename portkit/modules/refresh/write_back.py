"""Writing a branch's edits back into its modules."""

from __future__ import annotations

from dataclasses import replace
from itertools import dropwhile
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.model import Progress, no_progress
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.drafts import Draft, verify_module, write_patches
from portkit.modules.folder import out_of_place, slug
from portkit.modules.manifest_writer import Values, set_keys, write_manifest
from portkit.modules.prove import prove_update, rebuild
from portkit.modules.refresh.compare_branch import BranchComparison, ModuleVerdict
from portkit.modules.refresh.emptied import refresh_emptied, remove_source
from portkit.modules.refresh.held_commits import edits_by_path
from portkit.modules.refresh.requires import refreshed_requires
from portkit.modules.refresh.restructured import Restructured, holds_only_source
from portkit.modules.refresh.rules import refresh_rules, split_rules_commit
from portkit.modules.stamps import add_stamp, read_stamps, write_stamp
from portkit.text import listed, short
from portkit_runtime._format.errors import nearest
from portkit_runtime._format.manifest import Module, load_module
from portkit_runtime._format.series import SERIES

_MOST_NAMED = 5


class Refreshed(NamedTuple):
    """What a refresh found."""

    verdicts: list[ModuleVerdict]
    stack: Restructured
    fault: str | None = None
    """Without writing: why the folder does not rebuild the branch, though each module matches."""


def refresh(
    comparison: BranchComparison, *, write: bool = True, progress: Progress = no_progress
) -> Refreshed:
    """Judge each module on the branch and, with `write`, prepare and prove the update."""
    options = comparison.options
    if (other := comparison.other_folder()) and not options.force:
        raise PortkitError(
            f"{options.branch} was built from the folder {other}, not {comparison.update.folder}",
            "Refresh that folder with --patches. To carry a fix across, cherry-pick it onto this "
            "line's branch and refresh that. If the folder was only renamed, use --force.",
        )
    verdicts = comparison.group_by_module()
    _check_folder(comparison, verdicts)
    merge = _unabsorbed_merge(comparison) if write else None
    if merge and not options.absorb:
        raise PortkitError(
            f"the merge {short(merge)} brings in history from outside the branch",
            "If that is upstream, add --absorb, which moves the modules onto it and gives each "
            "resolution to the module that owns the lines.",
        )
    stack = Restructured(comparison, verdicts)
    _search_in_new_order(comparison, stack)
    absent = refresh_emptied(comparison, verdicts, write=write)
    absent += (ModuleVerdict(n, "joined", [], [f"into {to}"]) for n, to in stack.joined.items())
    writer = _RefreshWriter(comparison, verdicts, stack)
    for number, verdict in enumerate(verdicts):
        progress("Comparing", number, len(verdicts))
        comparison.judge(verdict)
        if write:
            writer.write(verdict)
    _mark_moved(comparison, verdicts, stack)
    if write:
        writer.finish()
    if merge:
        writer.note_merge(merge)
    everything = verdicts + absent
    if write or all(verdict.state == "unchanged" for verdict in everything):
        progress("Proving", 0, 0)
        return Refreshed(everything, stack, _prove(comparison, verdicts, write=write))
    return Refreshed(everything, stack)


def _unabsorbed_merge(comparison: BranchComparison) -> str | None:
    """The last merge of upstream, unless a module is on that upstream or was stamped since."""
    merge, modules = comparison.upstream_merge, comparison.modules.values()
    if merge is None or any(module.base == comparison.base for module in modules):
        return None
    tips = tuple(tip for module in modules for tip, _ in read_stamps(module))
    since = dropwhile(lambda commit: commit.oid != merge, comparison.commits)
    return None if any(commit.oid.startswith(tips) for commit in since) else merge


def _search_in_new_order(comparison: BranchComparison, stack: Restructured) -> None:
    """Look for each patch's starting files as `apply` will in the new folder."""
    modules = comparison.modules
    order = iter([name for name in stack.order or () if name in modules])
    slots = set(stack.order or ())
    names = [next(order) if name in slots else name for name in modules]
    series = [modules[name] for name in names if name not in stack.joined]
    comparison.starting_trees = comparison.starting_trees.restarted(series, comparison.base_tree)


def _mark_moved(
    comparison: BranchComparison, verdicts: list[ModuleVerdict], stack: Restructured
) -> None:
    if stack.order is None:
        return
    order = [name for name in stack.order if name in comparison.modules]
    moved = set(out_of_place(stack.present_order, order))
    for verdict in verdicts:
        if verdict.module in moved:
            index = stack.order.index(verdict.module)
            place = f"after {stack.order[index - 1]}" if index else f"before {stack.order[1]}"
            verdict.notes.append(f"it now comes {place}")
            verdict.state = "moved" if verdict.state == "unchanged" else verdict.state


def _prove(
    comparison: BranchComparison, verdicts: list[ModuleVerdict], *, write: bool
) -> str | None:
    """Apply the folder. If it is wrong, refuse the update or, without `write`, say why."""
    repo, update, start = comparison.repo, comparison.update, comparison.base_tree
    if not verdicts:
        return None
    names = {verdict.module for verdict in verdicts if verdict.state != "dropped"}
    wanted: str | None = verdicts[-1].drafts[-1].tree
    if not write:
        return rebuild(repo, str(update.folder), start, names).fault(repo, wanted)
    # A folder that has moved on cannot give the branch's tree, but must not stop applying.
    if any(verdict.state in ("ahead", "dropped") for verdict in verdicts):
        if rebuild(repo, str(update.folder), start, names & comparison.modules.keys()).conflicts:
            return None
        wanted = None
    hint = (
        f"If the folder has changed since {comparison.options.branch} was built, apply it to a new "
        "branch, cherry-pick your commits and refresh there. --force takes the branch's modules "
        "and their order."
    )
    prove_update(repo, update, start, wanted, names, hint=hint)
    return None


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
    def __init__(
        self, comparison: BranchComparison, verdicts: list[ModuleVerdict], stack: Restructured
    ) -> None:
        self.comparison = comparison
        self.repo, self.options = comparison.repo, comparison.options
        self.verdicts, self.stack = verdicts, stack
        self._written: dict[str, Module] = {}
        self._new: dict[str, Values] = {}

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
        drafts = [replace(d, source=None) for d in verdict.drafts if d.base != d.tree]
        tags = list(self.options.tags) or self._shared_tags()
        if not tags and any(module.tags for module in self.comparison.modules.values()):
            verdict.notes.append("it has no tag yet, so `apply --tag` will not select it")
        named = not verdict.module.startswith(slug(drafts[0].subject))
        if named and (near := nearest(verdict.module, self.comparison.own)):
            verdict.notes.append(f"no module had this name. {near}")
        self._new[verdict.module] = values = {
            "summary": drafts[0].subject.strip() or verdict.module,
            "tags": tags,
            "requires": [],
            "base": self.comparison.base,
            "origin": [draft.origin for draft in drafts if draft.origin],
            "patches": write_patches(self.repo, folder, drafts),
        }
        write_manifest(folder, values)
        self._verify(load_module(str(folder)), drafts)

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
        values = {"base": self.comparison.base} if names or module.base else {}
        first = stored_commits[0] if stored_commits else None
        if patches and first and not first.is_rules and module.summary == first.subject:
            values["summary"] = patches[0].subject.strip() or module.summary
        keys = {**values, "patches": tuple(names)}
        if any(getattr(module, key) != value for key, value in keys.items()):
            set_keys(folder, keys)
        if module.hooks:
            notes.append("its source changed but hooks.py did not; compare with `portkit test`")
            if not module.has_source:
                set_keys(folder, {"runtime": module.runtime})
        self._verify(load_module(str(folder)), drafts)

    def _describe_difference(self, stored_commits: list[ModuleCommit], patches: list[Draft]) -> str:
        """Name the files whose edits differ, ignoring blob ids and line numbers."""
        old = edits_by_path(diff for stored in stored_commits for diff in stored.mail.files)
        new = edits_by_path(diff for draft in patches for diff in draft.file_diffs(self.repo))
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

    def _verify(self, module: Module, drafts: list[Draft]) -> None:
        verify_module(self.repo, self.comparison.starting_trees, module, drafts, drafts[0].base)
        self._written[module.name] = module

    def note_merge(self, merge: str) -> None:
        """Stamp a module if none was written, so that a later refresh knows of the merge."""
        comparison = self.comparison
        same = (v.module for v in self.verdicts if v.state in ("unchanged", "moved"))
        name = next((name for name in same if name in comparison.own), None)
        if name and not self._written:
            module = comparison.modules[name]
            stored = digest(comparison.starting_trees.commits_of(module))
            add_stamp(comparison.update.edit(module), comparison.tip, stored)
            comparison.warnings.append(
                f"the merge {short(merge)} changes no patch; commit the .refreshed file in {name}, "
                "which notes that it is absorbed"
            )

    def finish(self) -> None:
        """Write what depends on all the modules: the order, the joins and the requirements."""
        comparison, update, stack = self.comparison, self.comparison.update, self.stack
        reordered = stack.order is not None
        if stack.order:
            update.arrange(stack.order)
        on_branch = {v.module: v for v in self.verdicts if v.state not in ("ahead", "dropped")}
        wanted = on_branch if reordered or stack.joined else self._written
        if not wanted:
            return
        requires = refreshed_requires(
            comparison, self.verdicts, wanted, stack.joined, reordered=reordered
        )
        for name, needed in requires.items():
            self._set_requires(on_branch[name], needed)
        removed = {name for name in stack.joined if holds_only_source(comparison.modules[name])}
        for name in stack.joined:
            if name in removed:
                update.remove(name)
            else:
                remove_source(comparison, comparison.modules[name])
        for name in set(comparison.own).difference(requires, removed):
            module = comparison.modules[name]
            if not stack.joined.keys().isdisjoint(module.requires):
                needed = [stack.joined.get(other, other) for other in module.requires]
                set_keys(update.edit(module), {"requires": list(dict.fromkeys(needed))})

    def _set_requires(self, verdict: ModuleVerdict, requires: list[str]) -> None:
        """Finish a module: its requirements, the tags of what joined it, and the stamp."""
        comparison, name = self.comparison, verdict.module
        module = self._written.get(name) or comparison.modules[name]
        values: dict[str, str | list[str]] = {}
        if requires != list(module.requires):
            values["requires"] = requires
            if name not in self._new:
                note = f"it now requires {listed(requires, _MOST_NAMED) or 'nothing'}"
                lost = [other for other in module.requires if other not in requires]
                verdict.notes.append(note + (f", and no longer {', '.join(lost)}" if lost else ""))
                verdict.state = "updated" if verdict.state == "unchanged" else verdict.state
        joined = (
            comparison.modules[n] for n, holder in self.stack.joined.items() if holder == name
        )
        tags = list(dict.fromkeys(tag for each in (module, *joined) for tag in each.tags))
        if len(tags) > len(set(module.tags)):
            values["tags"] = tags
        if name in self._new:
            write_manifest(comparison.update.edit(module), {**self._new[name], **values})
        elif values:
            set_keys(comparison.update.edit(module), values)
        if name in self._written:
            written = digest(comparison.starting_trees.commits_of(module))
            write_stamp(comparison.update.edit(module), comparison.tip, written)
