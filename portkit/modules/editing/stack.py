"""A folder applied to its own base, and the writing and proof that every edit ends with."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from portkit.errors import PortkitError
from portkit.git.refs import list_refs, newest_tags, resolve_commit
from portkit.git.repo import Repo
from portkit.history.upstream_refs import Upstream
from portkit.modules.bases import base_commit, newest_first
from portkit.modules.drafts import Draft, reproduces, verify_module, write_patches
from portkit.modules.folder import Update
from portkit.modules.manifest_writer import set_keys
from portkit.modules.prove import Rebuilt, prove_update, rebuild, replay_modules
from portkit.modules.refresh.rules import refresh_rules, split_rules_commit
from portkit.modules.starting_trees import StartingTrees
from portkit.port import journal
from portkit.replay.loop import change_edits
from portkit.text import listed, short
from portkit_runtime._format.errors import nearest
from portkit_runtime._format.manifest import Module, load_module
from portkit_runtime._format.selection import Catalog, with_requirements

Drafts = Mapping[str, list[Draft]]
"""By module, in the order of applying. Each starts at the tree where the one before it ends."""
MOST_NAMED = 5
_NEWEST_TAGS = 3


@dataclass
class Edited:
    """What an edit did beyond the modules that it was asked about."""

    base: str | None = None
    """The commit on which it was proved; None if it could not be."""
    updated: list[str] = field(default_factory=list)
    """The modules whose `requires` or `conflicts` changed."""
    rewritten: list[str] = field(default_factory=list)
    """The modules whose patches needed new context."""
    warnings: list[str] = field(default_factory=list)


@dataclass
class Stack:
    """The modules of a folder that apply together on the commit `base`."""

    repo: Repo
    base: str
    rebuilt: Rebuilt
    left_out: dict[str, list[str]]
    """The modules that conflict there, with the files."""

    @property
    def start(self) -> str:
        return self.repo.objects.tree_of(self.base)

    def replay(self, order: Sequence[str]) -> Rebuilt:
        """Apply some of the modules again, in another order."""
        changes = self.rebuilt.changes
        return replay_modules(self.repo, {n: changes[n] for n in order if n in changes}, self.start)

    def prove(self, update: Update, drafts: Drafts, wanted: str | None, hint: str) -> Edited:
        """Refuse the update unless the modules of `drafts` make the tree `wanted`.

        If they do not as they stand, those that no longer make their drafts are rewritten first.
        """
        edited = Edited(self.base)
        with update.preview() as folder:
            fault = rebuild(self.repo, folder, self.start, drafts).fault(self.repo, wanted)
        if fault:
            edited.rewritten = write_drafts(self.repo, update, self.base, drafts, edited.warnings)
            prove_update(self.repo, update, self.start, wanted, drafts, hint=hint)
        if self.left_out:
            edited.warnings.append(
                f"the proof leaves out {listed(list(self.left_out), MOST_NAMED)}, which would not "
                f"apply to {short(self.base)} with the others"
            )
        return edited


@dataclass
class BaseFinder:
    """Chooses the upstream commit on which a folder is applied."""

    repo: Repo
    onto: str | None = None
    upstream: Sequence[str] = ()

    def stack(self, folder: str, needed: Collection[str] = ()) -> Stack | None:
        """Apply the folder where most of it applies, `needed` first. None if there is no base."""
        modules = Catalog([folder]).own()
        best: Stack | None = None

        def faults(stack: Stack) -> tuple[int, int]:
            return len(stack.left_out.keys() & needed), len(stack.left_out)

        for base in self._candidates(modules):
            stack = apply_folder(self.repo, folder, base, needed)
            best = stack if best is None or faults(stack) < faults(best) else best
            if not best.left_out:
                break
        return best

    def whole_stack(self, folder: str, needed: Collection[str]) -> Stack:
        """Like `stack`, but refuse unless the `needed` modules apply."""
        stack = self.stack(folder, needed)
        if stack is None:
            raise PortkitError(
                "the edit cannot be proved, because no module's `base` is in this repository",
                "Fetch upstream, or name a commit that the modules apply to with --onto REF.",
            )
        for name in needed:
            if (paths := stack.left_out.get(name)) is not None:
                where = f" in {listed(paths, MOST_NAMED)}" if paths else ""
                raise PortkitError(
                    f"the edit cannot be proved, because {name} conflicts{where} on "
                    f"{short(stack.base)} already",
                    "Apply the modules and refresh first, or name another base with --onto REF.",
                )
        return stack

    def _candidates(self, modules: Sequence[Module]) -> Iterator[str]:
        """Yield the modules' bases, the newest first, or else guesses."""
        if self.onto:
            yield resolve_commit(self.repo, self.onto, "--onto")
            return
        bases = newest_first(self.repo, (module.base for module in modules))
        if newest := next(bases, None):
            yield newest
            yield from bases
        else:
            yield from self.guesses()

    def guesses(self) -> list[str]:
        """Commits that may be upstream's: the last target, upstream's refs, trunks and new tags."""
        repo = self.repo
        last = journal.load(repo, journal.LAST)
        trunks = [f"refs/{at}/{t}" for at in ("heads", "remotes/*") for t in ("main", "master")]
        tags = newest_tags(repo, _NEWEST_TAGS)
        names = [
            *([last.result.onto] if last else []),
            *list(Upstream(repo, self.upstream, None).tips.values())[:_NEWEST_TAGS],
            *list_refs(repo, *trunks).values(),
            *tags,
        ]
        return list(dict.fromkeys(filter(None, (base_commit(repo, name) for name in names))))


def apply_folder(repo: Repo, folder: str, base: str, needed: Collection[str] = ()) -> Stack:
    """Apply a folder to `base`, without the modules that conflict there or with `needed` ones."""
    catalog = Catalog([folder])
    modules = with_requirements(catalog, set(catalog.own_names()))[0]
    rivals = {name for module in modules if module.name in needed for name in module.conflicts}
    left_out: dict[str, list[str]] = {
        module.name: []
        for module in modules
        if module.name not in needed
        and (module.name in rivals or set(module.conflicts) & {*needed})
    }
    while True:
        names = [module.name for module in modules if module.name not in left_out]
        rebuilt = rebuild(repo, folder, repo.objects.tree_of(base), names)
        if not rebuilt.conflicts:
            return Stack(repo, base, rebuilt, left_out)
        left_out |= rebuilt.conflicts


def write_drafts(
    repo: Repo, update: Update, base: str, drafts: Drafts, notes: list[str]
) -> list[str]:
    """Rewrite each module of the update that does not make its drafts, and return their names."""
    rewritten = []
    with update.preview() as view:
        catalog = Catalog([view])
        own = set(catalog.own_names())
        series = [catalog.get(name) for name in drafts if name not in own] + catalog.own()
        trees = StartingTrees(repo, series, repo.objects.tree_of(base), as_fresh_clone=True)
        for name, wanted in drafts.items():
            module = catalog.get(name)
            if not wanted or reproduces(repo, trees, module, wanted, wanted[0].base):
                continue
            copy = module._replace(path=str(update.folder / name)) if name in own else module
            folder = update.edit(copy)
            if wanted[0].is_rules:
                said: list[str] = []
                tree = refresh_rules(repo, module, folder, wanted[0], said, flatten=False)
                wanted = [*split_rules_commit(repo, wanted[0], tree), *wanted[1:]]
                notes += (f"{name}: {note}" for note in said)
            patches = [d for d in wanted if not d.is_rules and d.base != d.tree]
            names = write_patches(repo, folder, patches, trees.commits_of(module))
            set_keys(folder, {"base": base, "patches": names})
            verify_module(repo, trees, load_module(str(folder)), wanted, wanted[0].base)
            rewritten.append(name)
    return rewritten


def own_module(catalog: Catalog, update: Update, name: str) -> Module:
    """Return the folder's module of this name, or refuse."""
    own = catalog.own_names()
    if name not in own:
        bundled = "It is bundled with portkit." if name in catalog.names() else ""
        raise PortkitError(
            f"{update.folder} has no module {name!r}",
            bundled or nearest(name, own) or "`portkit list` shows the modules.",
        )
    return catalog.get(name)


def applying_order(catalog: Catalog) -> list[str]:
    """The folder's modules and the bundled ones that they require, as `apply` orders them."""
    return [module.name for module in with_requirements(catalog, set(catalog.own_names()))[0]]


def touched_paths(repo: Repo, drafts: Sequence[Draft]) -> set[str]:
    """Every path that the drafts change."""
    return {edit.path for draft in drafts for edit in change_edits(repo, draft)}
