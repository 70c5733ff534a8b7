"""Reading a branch or a folder from before some of its modules were renamed or joined."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from portkit.model import Commit
from portkit.modules.commits import ModuleCommit, digest
from portkit.modules.trailers import MODULE, SourceTrailer, emptied_in, modules_of, source_of
from portkit_runtime._format.manifest import Module

_MODULE_TRAILER = re.compile(rf"(?mi)^({MODULE}:[ \t]*)(\S+)")
_PATCH_TRAILER = re.compile(r"(?m)^(Portkit-\w+: .+)/([^/\n]+)/([^/\n]+?) (\w+)(?=(?: on \w+)?$)")

CommitsOf = Callable[[Module], list[ModuleCommit]]


def new_names(earlier: Mapping[str, Module], later: Mapping[str, Module]) -> dict[str, str]:
    """Map old names to new ones. A module that several were joined into is not a rename."""
    renamed = {}
    for name, module in later.items():
        gone = [old for old in module.formerly if old in earlier and old not in later]
        if len(gone) == 1 and name not in earlier:
            renamed[gone[0]] = name
    return renamed


def under_present_names(
    commits: list[Commit], modules: Sequence[Module], commits_of: CommitsOf
) -> list[Commit]:
    """Return the commits with trailers that name the modules as the folder does now."""
    if not any(module.formerly for module in modules):
        return commits
    sources: dict[str, list[SourceTrailer]] = {}
    for commit in commits:
        sources |= {name: [] for name in modules_of(commit.message) if name not in sources}
        for source in filter(None, [source_of(commit.message), *emptied_in(commit.message)]):
            sources.setdefault(source.module, []).append(source)
    names: dict[str, str] = {}
    digests: dict[tuple[str, str], str] = {}
    for name, named in sources.items():
        holder = _holder(name, named, modules, commits_of)
        if holder and holder.name != name:
            names[name], stored_commits = holder.name, commits_of(holder)
            digests[name, _digest_as(name, stored_commits)] = digest(stored_commits)
    for name in _joined_from_apart(list(sources), names):
        del names[name]
    return [c._replace(message=_renamed(c.message, names, digests)) for c in commits]


def _joined_from_apart(order: list[str], names: dict[str, str]) -> list[str]:
    """The old names of joined modules that the branch has others between, so cannot be one."""
    runs = Counter(name for name, _ in groupby(names.get(name, name) for name in order))
    return [old for old, new in names.items() if runs[new] > 1]


def _holder(
    name: str, sources: list[SourceTrailer], modules: Sequence[Module], commits_of: CommitsOf
) -> Module | None:
    """The module that a branch means. A name that was given up may have been used again."""

    def likeness(module: Module) -> tuple[bool, bool, bool]:
        stored_commits = commits_of(module)
        written = _digest_as(name, stored_commits)
        files = {stored.file for stored in stored_commits}
        return (
            any(source.digest == written for source in sources),
            any(source.file in files for source in sources),
            module.name == name,
        )

    holders = [module for module in modules if name in (module.name, *module.formerly)]
    return max(holders, key=likeness) if len(holders) > 1 else next(iter(holders), None)


def _digest_as(name: str, stored_commits: list[ModuleCommit]) -> str:
    """The digest that the commits had in a module of this name."""
    return digest([s._replace(recipe={**s.recipe, "source": name}) for s in stored_commits])


def _renamed(message: str, names: dict[str, str], digests: dict[tuple[str, str], str]) -> str:
    def module(found: re.Match[str]) -> str:
        return found[1] + names.get(found[2], found[2])

    def patch(found: re.Match[str]) -> str:
        start, name, file, written = found.groups()
        return f"{start}/{names.get(name, name)}/{file} {digests.get((name, written), written)}"

    return _PATCH_TRAILER.sub(patch, _MODULE_TRAILER.sub(module, message))
