"""What a forecast is asked about: its refs, and a way to plan its changes against each."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from glob import glob
from typing import TYPE_CHECKING

from portkit.errors import PortkitError
from portkit.forecast.forecaster import Planner
from portkit.git.graph import is_ancestor, merge_bases
from portkit.git.refs import (
    find_commit,
    is_glob,
    list_refs,
    matching_refs,
    resolve_commit,
    short_ref,
)
from portkit.git.repo import Repo
from portkit.history.port_plan import Sources, plan_sources
from portkit.history.upstream_refs import DEFAULT_REMOTE
from portkit.model import Progress, Result
from portkit.modules.plan import date_authors, plan_modules
from portkit.python.hooks import module_hooks
from portkit.settings import Settings
from portkit_runtime._format.layout import installed_path, is_aside
from portkit_runtime._format.manifest import Module, is_release
from portkit_runtime._format.selection import Selection
from portkit_runtime._format.source_change import SourceChange

if TYPE_CHECKING:
    from portkit.upstreams.opener import UpstreamOpener


def expand_refs(repo: Repo, patterns: Sequence[str]) -> list[str]:
    """Each glob's branches and tags, or wheels, in version order; any other name as it is."""
    names = []
    for pattern in patterns:
        if not is_glob(pattern) or find_commit(repo, pattern) or os.path.exists(pattern):
            names.append(pattern)
            continue
        if pattern.endswith(".whl"):
            names += sorted(glob(pattern), key=_version_order) or [pattern]
            continue
        found = [ref for ref in matching_refs(repo, pattern, "--onto") if not ref.endswith("/HEAD")]
        if not found:
            raise PortkitError(f"--onto {pattern!r} matches only a remote's HEAD", "Name a branch.")
        if not pattern.startswith("refs/"):
            found = [short_ref(ref) for ref in found]
        names += sorted(found, key=_version_order)
    return names


def _version_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def open_for_modules(opener: UpstreamOpener, names: Sequence[str], selection: Selection) -> None:
    """Open each upstream, and the releases that the modules' patches merge three-way from."""
    packages = {top for module in selection.modules for top in packages_of(module)}
    opener.read_ahead(names)
    for name in names:
        opener.open(name, packages, "--onto")
    for module in selection.modules:
        if module.patches and is_release(module.base):
            with suppress(PortkitError):  # The patches then apply by context.
                opener.open_base(module.base)


def packages_of(module: Module) -> set[str]:
    """The module's package, or else those that its paths and its hooks name."""
    if module.package:
        return {module.package}
    paths = [*SourceChange(module).paths, *(glob for rule in module.rules for glob in rule.paths)]
    places = (installed_path(path, "") for path in paths)
    hooks = module_hooks(module.path).hooks if module.hooks else []
    tops = {place.top for place in places if not is_aside(place, "")}
    tops.update(re.split("[.:]", hook.target)[0] for hook in hooks if hook.target)
    return set(filter(str.isidentifier, tops)) - sys.stdlib_module_names


def modules_planner(repo: Repo, selection: Selection, settings: Settings) -> Planner:
    """Plan the modules, dating undated authors by the target so that no git identity is needed."""

    def plan(name: str) -> Result:
        result = plan_modules(repo, selection, name, upstream=settings.upstream, dated=False)
        date_authors(result, lambda: repo.objects.commit(result.onto).committer)
        return result

    return plan


def sources_planner(
    repo: Repo, sources: Sources, refs: Sequence[str], settings: Settings, progress: Progress
) -> Planner:
    """Return a planner for a fork, picks or pull requests."""
    shared: set[str] = set()
    if sources.fork is not None:
        fork = resolve_commit(repo, sources.fork, "--from")
        for ref in refs:
            shared.update(merge_bases(repo, fork, resolve_commit(repo, ref, "--onto")))
        shared.discard(fork)

    def plan(name: str) -> Result:
        # What the fork shares with any of the refs is upstream's, also for a ref that lacks it.
        onto = resolve_commit(repo, name, "--onto")
        upstream = list(sources.upstream or settings.upstream)
        if ahead := sorted(oid for oid in shared if not is_ancestor(repo, oid, onto)):
            upstream = [*(upstream or list_refs(repo, DEFAULT_REMOTE)), *ahead]
        return plan_sources(repo, replace(sources, upstream=upstream), name, settings, progress)

    return plan
