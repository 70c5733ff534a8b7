"""From a selection of modules to a plan for the replay."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from portkit.git.commits import committer_identity
from portkit.git.graph import is_ancestor
from portkit.git.refs import list_refs, resolve_commit
from portkit.git.repo import Repo
from portkit.git.trees import list_folder, lookup
from portkit.history.upstream_refs import Upstream
from portkit.model import Commit, Record, Result
from portkit.modules.applied_branch import (
    ModuleFinder,
    applied_commits,
    is_current,
    sits_on_its_base,
)
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.former_names import under_present_names
from portkit.modules.squashed_upstream import PlannedPatch, mark_squashed
from portkit.modules.stamps import read_stamps
from portkit.modules.starting_trees import StartingTrees
from portkit.modules.trailers import (
    SourceTrailer,
    folder_label,
    module_of,
    source_of,
    without_trailers,
)
from portkit.python.project_version import why_ruled_out
from portkit.replay.recipes import rule_results
from portkit.upstreams.opened import is_installed
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.layout import SOURCE_ROOTS
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.rule_table import Rule
from portkit_runtime._format.rules import is_unprovable
from portkit_runtime._format.selection import Selection

_PATIENCE = 300
_REVERT = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
_TRUNKS = ("main", "master")


def plan_modules(
    repo: Repo,
    selection: Selection,
    onto_name: str,
    *,
    upstream: Sequence[str] = (),
    branch: str | None = None,
    dated: bool = True,
) -> Result:
    """Plan the modules' commits. `upstream` and `branch` help to recognise an earlier port.

    With `dated`, an author that a module gives no date gets the present one, as a commit needs.
    """
    plan = Result(resolve_commit(repo, onto_name, "--onto"), onto_name, _describe(selection))
    tree = repo.objects.tree_of(plan.onto)
    installed = is_installed(repo, plan.onto)
    starting_trees = StartingTrees(repo, _series(selection), tree, installed=installed)
    starting_trees.read(selection.modules)
    earlier = _earlier_port(repo, plan, upstream, branch)
    base = earlier[0].parents[0] if earlier else plan.onto
    left_out = inapplicable(repo, starting_trees, selection, plan.onto, onto_name)
    left_out |= _already_there(starting_trees, selection, plan, earlier)
    labels = {
        folder: folder_label(repo, folder)
        for folder in {os.path.dirname(module.path) for module in selection.modules}
    }
    patches: list[PlannedPatch] = []
    for module in selection.modules:
        if module.name in left_out:
            records = [Record(None, module.summary, "excluded", left_out[module.name])]
        else:
            records = _records(
                repo, starting_trees, module, labels[os.path.dirname(module.path)], base
            )
            pairs = zip(records, starting_trees.commits_of(module), strict=False)
            patches += [(record, stored.mail.files) for record, stored in pairs]
            plan.modules.append(module.path)
            mails = (stored.mail for stored in starting_trees.commits_of(module))
            plan.warnings += (text for mail in mails for text in mail.warnings)
            if dated and module.when and module.has_source:
                plan.warnings.append(
                    f"{module.name} has a [when], which commits cannot test: they always apply"
                )
            plan.warnings += _idle_deletions(repo, module, starting_trees.commits_of(module), tree)
        for record in records:
            record.module = module.name
        if module.name in selection.required_by:
            records[0].notes.append(f"required by {selection.required_by[module.name]}")
        plan.commits += records
    mark_squashed(repo, patches, tree)
    if dated:
        date_authors(plan, lambda: committer_identity(repo))
    bases = {record.change.parent for record in plan.commits if record.change}
    plan.base = bases.pop() if len(bases) == 1 else None
    return plan


def _idle_deletions(
    repo: Repo, module: Module, commits: list[ModuleCommit], tree: str
) -> list[str]:
    """Warn of deleting rules with no match, which may be upstream already or may be typos."""
    rules = [
        Rule(**rule) for stored in commits if stored.is_rules for rule in stored.recipe["rules"]
    ]
    return [
        f"{module.name}: rule {number} finds nothing to delete in upstream; before you drop it, "
        "check that the code was not renamed or moved, or give the rule a `done`"
        for number, rule in enumerate(rules, 1)
        if is_unprovable(rule)
        and not any(r.lines for r in rule_results(repo, tree, rule, module.manifest).values())
    ]


def date_authors(plan: Result, identity: Callable[[], str]) -> None:
    """Give each author that has no date that of `identity`, which is called only if needed."""
    changes = (record.change for record in plan.commits if record.change)
    undated = [change for change in changes if (change.author or "").endswith(">")]
    date = identity().rpartition(">")[2] if undated else ""
    for change in undated:
        change.author = f"{change.author}{date}"


def _describe(selection: Selection) -> str:
    names = [module.name for module in selection.modules]
    return ", ".join(names) if 0 < len(names) <= 3 else f"{len(names)} patch modules"


def _series(selection: Selection) -> list[Module]:
    """The selected modules, and the others of their folders, which they may be stacked on."""
    folders = {os.path.dirname(module.path) for module in selection.modules}
    modules = []
    for name in selection.catalog.names_in(folders):
        try:
            modules.append(selection.catalog.get(name))
        except PatchError:
            continue  # It was not selected, or the selection would have failed.
    return modules


def _records(
    repo: Repo, starting_trees: StartingTrees, module: Module, folder: str, base: str
) -> list[Record]:
    stored_commits = starting_trees.commits_of(module)
    if not stored_commits:
        reason = "it has only hooks, which make no commit" if module.hooks else "it has no source"
        return [Record(None, module.summary, "empty", reason)]
    version = digest(stored_commits)
    records = []
    for stored, change in zip(stored_commits, starting_trees.changes(module), strict=True):
        change.message = without_trailers(change.message)
        change.trailers = SourceTrailer(folder, module.name, stored.file, version, base).trailers()
        records.append(Record(stored.mail.origin, stored.subject, change=change))
    return records


def inapplicable(
    repo: Repo, starting_trees: StartingTrees, selection: Selection, onto: str, onto_name: str
) -> dict[str, str]:
    """Modules that a tag chose for a package that is elsewhere, and what only they required."""
    tree = repo.objects.tree_of(onto)
    reasons = {}
    needed: set[str] = set()
    for module in reversed(selection.modules):
        optional = module.name in selection.by_tag
        if module.name not in needed:
            if optional and not _has_package(repo, starting_trees, module, tree):
                reasons[module.name] = f"not applicable: {onto_name} has no {module.package}"
            elif module.name in selection.required_by:
                reasons[module.name] = "not applicable: nothing that applies requires it"
        if module.name not in reasons:
            needed.update(module.requires)
    return reasons | _ruled_out(repo, selection, onto)


def _ruled_out(repo: Repo, selection: Selection, onto: str) -> dict[str, str]:
    """Modules whose `[when]` is for another version than the target's, and what requires them."""
    reasons: dict[str, str] = {}
    for module in selection.modules:
        lacking = (f"it requires {name}" for name in module.requires if name in reasons)
        if why := why_ruled_out(repo, onto, module) or next(lacking, None):
            reasons[module.name] = f"not applicable: {why}"
    return reasons


def _has_package(repo: Repo, starting_trees: StartingTrees, module: Module, tree: str) -> bool:
    """Whether the module's package is in the tree, or is added by the module itself."""
    if not module.package:
        return True
    path = module.package.replace(".", "/")
    if lookup(repo, tree, f"{path}.py") or lookup(repo, tree, path):
        return True
    for name, entry in list_folder(repo, tree):
        # Another package's subpackage of that name, or a folder of tests for it, is not it.
        is_root = entry.is_tree and not lookup(repo, entry.oid, "__init__.py")
        if is_root and not name.startswith(("test", "doc")):
            # Only under a usual source root does a plain folder count, as a namespace package.
            package = path if name in SOURCE_ROOTS else f"{path}/__init__.py"
            if lookup(repo, entry.oid, package) or lookup(repo, entry.oid, f"{path}.py"):
                return True
    made = [
        *module.files,
        *(d.path for stored in starting_trees.commits_of(module) for d in stored.mail.files),
    ]
    return any(f"/{new}".endswith((f"/{path}/__init__.py", f"/{path}.py")) for new in made)


def _earlier_port(
    repo: Repo, plan: Result, upstream: Sequence[str], branch: str | None
) -> list[Commit]:
    """The target's commits from its first module on, if it is a branch that `apply` built.

    Upstream may have picked or merged such commits too. Where the target could be upstream's, each
    module is merged instead, which never leaves out one that is needed.
    """
    commits = applied_commits(repo, plan.onto, _PATIENCE)
    if not sits_on_its_base(repo, commits):
        return []
    name = plan.onto_name
    if name.rpartition("/")[2] == (branch or "").rpartition("/")[2]:
        return commits
    if tips := Upstream(repo, upstream, None).tips:
        return [] if any(is_ancestor(repo, commits[0].oid, t) for t in tips.values()) else commits
    if list_refs(repo, f"refs/tags/{name}"):
        trunks = list_refs(
            repo, *(f"refs/{at}/{t}" for at in ("heads", "remotes/*") for t in _TRUNKS)
        )
        unsure = any(is_ancestor(repo, commits[0].oid, tip) for tip in trunks.values())
    else:
        unsure = name.rpartition("/")[2] in _TRUNKS
    if unsure:
        plan.warnings.append(
            f"{name} has commits that portkit applied, and is taken for upstream. If it is your "
            "own port, drop no module, and name upstream's refs in the `upstream` setting"
        )
    return [] if unsure else commits


def _already_there(
    starting_trees: StartingTrees, selection: Selection, plan: Result, commits: list[Commit]
) -> dict[str, str]:
    """Say why to leave out each module that an earlier port put on the target."""
    if not commits:
        return {}
    commits = under_present_names(commits, _series(selection), starting_trees.commits_of)
    finder = ModuleFinder(
        (module, starting_trees.commits_of(module)) for module in selection.modules
    )
    undone = {oid for commit in commits for oid in _REVERT.findall(commit.message)}
    reverted = {
        module_of(commit.message)
        for commit in commits
        if commit.oid in undone
        and not any(c.oid in undone and commit.oid in c.message for c in commits)
    }
    sources: dict[str | None, list[SourceTrailer]] = {}
    for commit in commits:
        name = module_of(commit.message) or finder.take(commit.oid, commit.author, commit.message)
        sources.setdefault(name, []).extend(filter(None, [source_of(commit.message)]))
    history = {commit.oid for commit in commits}
    reasons = {}
    for module in selection.modules:
        if module.name not in sources:
            continue
        reasons[module.name] = f"already on {plan.onto_name}"
        plan.modules.append(module.path)
        if module.name in reverted:
            reasons[module.name] += ", but reverted there"
            plan.warnings.append(f"{module.name} was reverted on {plan.onto_name}, and stays so")
        stored_commits = starting_trees.commits_of(module)
        as_written = all(
            stored.mail.origin in history for stored in stored_commits
        ) and not read_stamps(module)
        if not as_written and not is_current(module, stored_commits, sources[module.name], history):
            reasons[module.name] += ", but changed in the folder since"
            plan.warnings.append(
                f"{module.name} has changed since it was applied to {plan.onto_name}, which keeps "
                "the earlier form; commit the difference there, or apply onto upstream afresh"
            )
    return reasons
