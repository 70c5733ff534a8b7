"""Turning the commits of a plan into modules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from portkit.commit_message import add_trailers
from portkit.errors import PortkitError
from portkit.git.graph import merge_bases
from portkit.git.repo import Repo
from portkit.history.backports import BackportFinder
from portkit.model import Conflict, Progress, Record, Result, no_progress
from portkit.modules.applied_branch import ModuleFinder
from portkit.modules.drafts import (
    ONLY_OWN_FILES,
    SECONDS_EACH,
    Draft,
    changes_only_own_files,
    make_diffs,
    reproduces,
    verify_module,
    write_patches,
)
from portkit.modules.folder import Update, free_name, slug, taken_names
from portkit.modules.infer_requires import find_requires
from portkit.modules.manifest_writer import set_keys, write_manifest
from portkit.modules.new_files import storable_paths
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import folder_label, module_of, without_trailers
from portkit.parallel import spread_runs
from portkit.replay.duplicates import Made, leave_out_idle, maker_name
from portkit.replay.loop import final_tree, leave_out, replay_changes
from portkit.text import listed, short
from portkit_runtime._format.manifest import Module, is_name, load_module
from portkit_runtime._format.series import load_folder

if TYPE_CHECKING:
    from portkit.history.group_file import Group

_MOST_ORIGINS = 20


@dataclass
class ExtractOptions:
    """How to name, tag and replace the extracted modules."""

    from_fork: bool
    name: str | None = None
    tags: Sequence[str] = ()
    groups: Mapping[str, Group] = field(default_factory=dict)
    force: bool = False
    as_files: bool = False
    upstream: Sequence[str] = ()
    """The tips of upstream's refs, in which the originals of backports are looked for."""


@dataclass
class _Replayed:
    base: str
    under: dict[str, list[Draft]]
    """The folder's modules that the commits had to be put on."""
    drafts: list[tuple[Record, Draft]]


class _NewModule(NamedTuple):
    folder: Path
    values: dict[str, Any]
    """Its manifest, but for the patches."""
    drafts: list[Draft]


def extract(
    repo: Repo,
    plan: Result,
    update: Update,
    options: ExtractOptions,
    progress: Progress = no_progress,
) -> dict[str, str]:
    """Prepare the modules in `update`, and say of each: `new`, `updated` or `unchanged`.

    If the commits apply on no base, nothing is prepared and `plan.conflict` is set.
    """
    present = load_folder(str(update.folder)) if update.folder.is_dir() else []
    existing = {module.name: module for module in present}
    starting_trees = StartingTrees(
        repo, list(existing.values()), repo.objects.tree_of(plan.onto), as_fresh_clone=True
    )
    _leave_out_own_files(repo, plan, folder_label(repo, str(update.folder)))
    _name_modules(plan, update, options, starting_trees, existing)
    replayed = _replay_somewhere(repo, plan, options, existing, progress)
    if replayed is None:
        return {}
    plan.base = replayed.base
    modules: dict[str, list[Draft]] = {}
    records: dict[str, list[Record]] = {}
    for record, draft in replayed.drafts:
        modules.setdefault(record.module or "", []).append(draft)
        records.setdefault(record.module or "", []).append(record)
    stated = {name: module.requires for name, module in existing.items()}
    everything = replayed.under | modules
    make_diffs(repo, [draft for _, draft in replayed.drafts])
    requires = find_requires(repo, repo.objects.tree_of(replayed.base), everything, modules, stated)
    fresh = [record for name in records if name not in existing for record in records[name]]
    backports = BackportFinder(repo, fresh, {plan.onto, *options.upstream}, replayed.base)
    writer = _ExtractWriter(repo, update, options, starting_trees, replayed.base, backports)
    outcomes: dict[str, str] = {}
    if not existing:
        progress("Writing modules", 0, 0)
        new = [writer.start(name, modules[name], records[name], requires[name]) for name in modules]
        written = spread_runs(writer.finish_run, new, SECONDS_EACH * len(replayed.drafts))
        for module, folder in zip(new, written, strict=True):
            folder.replace(module.folder)
        return dict.fromkeys(modules, "new")
    for name, drafts in modules.items():
        progress("Writing modules", len(outcomes), len(modules))
        if name in existing:
            outcomes[name] = writer.keep(existing[name], drafts, records[name], requires[name])
        else:
            writer.finish(writer.start(name, drafts, records[name], requires[name]))
            outcomes[name] = "new"
    return outcomes


def _leave_out_own_files(repo: Repo, plan: Result, folder: str) -> None:
    for record in plan.commits:
        change = record.change
        trees = (change.base, change.tree) if change and change.base and change.tree else None
        if trees and changes_only_own_files(repo, folder, *trees):
            leave_out(record, "excluded", ONLY_OWN_FILES)
            record.module = None


def _name_modules(
    plan: Result,
    update: Update,
    options: ExtractOptions,
    starting_trees: StartingTrees,
    existing: dict[str, Module],
) -> None:
    """Set each record's module. A commit that the folder already holds keeps its module."""
    finder = ModuleFinder(
        (module, starting_trees.commits_of(module)) for module in existing.values()
    )
    pulls = {origin: module.name for module in existing.values() for origin in module.origin}
    taken = taken_names(update.folder) | {name.lower() for name in options.groups}
    seen: set[str | None] = set()
    last = None
    for record in plan.commits:
        if (change := record.change) is None:
            continue
        name = options.name or record.module or pulls.get(f"PR {record.pull_request}")
        name = name or finder.take(record.source, change.author, change.message)
        name = name or module_of(change.message)
        if not name or not is_name(name) or (name in seen and name != last):
            prefix = f"pr {record.pull_request} " if record.pull_request else ""
            wanted = slug(prefix + record.subject, f"change-{short(record.source)}".rstrip("-"))
            name = free_name(wanted, taken)
        taken.add(name.lower())
        seen.add(name)
        record.module = last = name


def _replay_somewhere(
    repo: Repo,
    plan: Result,
    options: ExtractOptions,
    existing: dict[str, Module],
    progress: Progress,
) -> _Replayed | None:
    """Replay on the first base that works: for a fork its own, and for picks the target."""
    own = [plan.base] if plan.base else []
    if options.from_fork:
        bases = [*own, plan.onto]
    else:
        bases = [plan.onto, *(merge_bases(repo, plan.onto, *own)[:1] if own else [])]
    names = {record.module for record in plan.commits}
    others = [module for module in existing.values() if module.name not in names]
    attempts = [(base, under) for under in ([], others) for base in bases]
    attempts += [(base, []) for base in own]
    conflicts = []
    for number, (base, under) in enumerate(attempts):
        if (base, under) in attempts[:number]:
            continue
        outcome = _replay(repo, plan, base, _applied(repo, under, base), progress)
        if isinstance(outcome, _Replayed):
            if base != plan.onto and not options.from_fork:
                plan.warnings.append(
                    f"the changes conflict with {plan.onto_name}, so they are kept on "
                    f"{short(base)}; `portkit apply` lets you resolve them"
                )
            return outcome
        conflicts += [outcome] if outcome else []
    plan.conflict, plan.status = conflicts[0], "conflict"
    return None


def _applied(repo: Repo, modules: list[Module], base: str) -> dict[str, list[Draft]]:
    """Apply the modules to `base`, and return one draft for each that is clean."""
    tree = repo.objects.tree_of(base)
    starting_trees = StartingTrees(repo, modules, tree)
    steps = {}
    for module in modules:
        changes = starting_trees.changes(module)
        if changes and (after := final_tree(repo, changes, tree)):
            steps[module.name] = [Draft(module.summary, None, tree, after)]
            tree = after
    return steps


def _replay(
    repo: Repo, plan: Result, base: str, under: dict[str, list[Draft]], progress: Progress
) -> _Replayed | Conflict | None:
    """Make drafts on `base`. None if a change does nothing there but might on the target."""
    tree = list(under.values())[-1][0].tree if under else repo.objects.tree_of(base)
    drafts, idle = [], []
    earlier: Made = [(steps[-1].tree, name) for name, steps in under.items()]
    changes = {index: record.change for index, record in enumerate(plan.commits) if record.change}
    for index, turn in zip(changes, replay_changes(repo, changes.values(), tree), strict=True):
        record, change = plan.commits[index], turn.change
        progress("Replaying", index, len(plan.commits))
        if not turn.merge.clean:
            return Conflict(index, turn.merge, turn.before)
        if turn.after != turn.before:
            message = add_trailers(without_trailers(change.message), change.trailers)
            draft = Draft(message, change.author, turn.before, turn.after, origin=record.source)
            drafts.append((record, draft))
            earlier.append((turn.after, maker_name(record)))
        elif base == plan.onto:
            idle.append((record, change, len(earlier)))
        else:
            return None
    target, reason = repo.objects.tree_of(base), "the target already has this change"
    for record, change, count in idle:
        leave_out_idle(repo, record, change, target, earlier[:count], reason)
        record.module = None
    return _Replayed(base, under, drafts)


@dataclass
class _ExtractWriter:
    repo: Repo
    update: Update
    options: ExtractOptions
    starting_trees: StartingTrees
    base: str
    backports: BackportFinder

    def start(
        self, name: str, drafts: list[Draft], records: list[Record], requires: list[str]
    ) -> _NewModule:
        more = f" (and {len(drafts) - 1} more)" if len(drafts) > 1 else ""
        values: dict[str, Any] = {
            "summary": (drafts[0].subject.strip() or name) + more,
            "tags": self._tags(name),
            "requires": requires,
            "base": self.base,
            "origin": _origins(records),
            **self._ledger(records),
        }
        return _NewModule(self.update.create(name), values, drafts)

    def finish(self, new: _NewModule) -> None:
        """Write a new module's files, and prove them."""
        folder, values, drafts = new
        patches = write_patches(self.repo, folder, drafts, as_files=self.options.as_files)
        write_manifest(folder, values | {"patches": patches})
        verify_module(
            self.repo, self.starting_trees, load_module(str(folder)), drafts, drafts[0].base
        )

    def finish_run(self, run: Sequence[_NewModule]) -> list[Path]:
        """Finish some of a new folder's modules aside, and return where they are.

        They are proved on the tree that the earlier ones must make.
        """
        self.starting_trees.go_on_from(self.base, run[0].drafts[0].base)
        workspace = self.update.workspace()
        folders = [workspace / new.folder.name for new in run]
        for new, folder in zip(run, folders, strict=True):
            folder.mkdir()
            self.finish(new._replace(folder=folder))
        return folders

    def _ledger(self, records: list[Record]) -> dict[str, str]:
        """The status of a module whose commits are all copies of upstream's."""
        originals = []
        for record in records:
            if not (found := self.backports.originals(record)):
                return {}
            originals += [short(commit.oid) for commit in found]
        return {"status": "Backport", "reason": f"A copy of upstream's {listed(originals, 5)}"}

    def keep(
        self, module: Module, drafts: list[Draft], records: list[Record], requires: list[str]
    ) -> str:
        """Leave a module that already makes these commits, or else rewrite it if that is safe."""
        start = drafts[0].base
        tags = list(dict.fromkeys([*module.tags, *self._tags(module.name)]))
        if not self._lacks_files(module, drafts) and reproduces(
            self.repo, self.starting_trees, module, drafts, start
        ):
            if len(tags) == len(set(module.tags)):
                return "unchanged"
            set_keys(self.update.edit(module), {"tags": tags})
            return "updated"
        stored_commits = self.starting_trees.commits_of(module)
        self._check_replaceable(module, drafts)
        folder = self.update.edit(module)
        values = {
            "tags": tags,
            "requires": [*module.requires, *requires],
            "base": self.base,
            "origin": _origins(records),
            "patches": write_patches(
                self.repo, folder, drafts, stored_commits, as_files=self.options.as_files
            ),
        }
        set_keys(folder, values)
        verify_module(self.repo, self.starting_trees, load_module(str(folder)), drafts, start)
        return "updated"

    def _lacks_files(self, module: Module, drafts: list[Draft]) -> bool:
        """Whether `--files` would move new files out of the module's patches."""
        if not self.options.as_files or module.rules or module.files or module.hooks:
            return False
        diffs = [diff for draft in drafts for diff in draft.file_diffs(self.repo)]
        return bool(storable_paths(self.repo, Path(module.path), diffs))

    def _check_replaceable(self, module: Module, drafts: list[Draft]) -> None:
        """Refuse to lose what a module holds. Adding commits after its own needs no --force."""
        if module.rules or module.files or module.hooks:
            raise PortkitError(
                f"{module.path} holds rules, added files or hooks, which extract cannot rebuild",
                "Choose another --name, or use `portkit refresh`.",
            )
        self.starting_trees.put(module)
        held = drafts[: len(self.starting_trees.commits_of(module))]
        if not self.options.force and not reproduces(
            self.repo, self.starting_trees, module, held, drafts[0].base
        ):
            raise PortkitError(
                f"{module.path} already exists, and holds another version of the change",
                "Replace its patches with --force, choose another --name, or leave the commit "
                "out with --exclude.",
            )

    def _tags(self, name: str) -> list[str]:
        group = self.options.groups.get(name)
        return list(dict.fromkeys([*self.options.tags, *(group.tags if group else ())]))


def _origins(records: list[Record]) -> list[str]:
    """The pull requests and commits that the records were made from."""
    origins = []
    for record in records:
        origins += [f"PR {record.pull_request}"] if record.pull_request else []
        origins += [record.source] if record.source else []
        if not (record.pull_request and record.source):  # Its head stands for all its commits.
            origins += record.sources[:_MOST_ORIGINS]
    return list(dict.fromkeys(origins))
