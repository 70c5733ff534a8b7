"""Checks made when a package is imported: its version, its overlay and missing targets."""

from __future__ import annotations

import os
import sys
from importlib.machinery import all_suffixes

from portkit_runtime import _compat
from portkit_runtime._format import installed, layout
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.states import WAITING
from portkit_runtime._imports import delivery
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail
from portkit_runtime._state.registry import HOOKS, ActiveModule, Hook, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def roots_of(locations: Any, origin: str | None) -> tuple[str, ...]:
    """The folders that hold a top-level package, or a module of a single file."""
    places = list(locations or ()) or ([origin] if origin and os.path.isabs(origin) else [])
    return tuple(os.path.dirname(os.path.abspath(place)) for place in places)


def imported_roots(top: str) -> tuple[str, ...]:
    module = sys.modules.get(top)
    return roots_of(getattr(module, "__path__", None), getattr(module, "__file__", None))


def package_of(active: ActiveModule) -> str:
    """The top-level package that `versions` speaks of: the manifest's, or the first target's."""
    named = active.module.package if active.module else ""
    targets = (
        hook.import_name for hook in (*active.hooks, *active.foreseen) if hook.kind != "stand_in"
    )
    return (named or next(targets, "")).partition(".")[0]


def prepare(
    active: ActiveModule, top: str, roots: tuple[str, ...], importing: str | None = None
) -> None:
    """Check the version and work out the overlay, for a package that has been found."""
    try:
        if active.live and top == package_of(active):
            check_version(active, top, roots)
        if active.live and active.overlay:
            _refuse_archive(active, top, roots)
            active.overlay.compute(top, roots, importing)
        if active.live:
            active.prepared[top] = roots
    except PatchError as error:
        if error is active.error:
            raise
        fail(active, None, error)


def _refuse_archive(active: ActiveModule, top: str, roots: tuple[str, ...]) -> None:
    if active.overlay and top in active.overlay.prefixes:
        for root in roots:
            finder = sys.path_importer_cache.get(root)
            if hasattr(finder, "archive"):
                raise PatchError(
                    f"{top} is imported from the zip archive {root}, which an overlay cannot read",
                    "Unpack it, or deliver the change as hooks.",
                )


def check_version(active: ActiveModule, top: str, roots: tuple[str, ...]) -> None:
    if active.version_checked or not (active.module and active.module.versions):
        return
    from portkit_runtime._format import versions

    active.version_checked = True
    wanted = active.module.versions
    text = next(filter(None, (installed.version_of(top, root) for root in roots)), "")
    version = versions.parse(text)
    # A range that cannot be read is an error even when there is no version to hold against it.
    allowed = versions.allows(wanted, version or versions.ZERO)
    if version is None:
        report.warn(
            f"{active.name} is for {top} {wanted}, whose version cannot be found here; "
            "applying it all the same"
        )
    elif not allowed:
        raise PatchError(
            f"is for {top} {wanted}, but {text} is installed",
            "Test the module on this version and widen `versions`, or install one that it names.",
        )


def find_missing(active: ActiveModule, package: str) -> None:
    """Fail a hook whose file is not in the package, as it would otherwise wait for ever."""
    module = sys.modules.get(package)
    if not active.ready or not getattr(_compat.spec_of(module), "loader", None):
        return  # One made by hand says nothing about upstream.
    folders = list(getattr(module, "__path__", None) or ())
    for hook in active.hooks:
        name, top = hook.import_name, hook.import_name.partition(".")[0]
        if not active.live or hook.state != WAITING or hook.kind not in (*HOOKS, "overlay"):
            continue
        if is_within(name, package):
            below = name.split(".")[package.count(".") + 1 :]
            if not (hook.kind == "overlay" or _is_on_disk(below, folders) or _is_supplied(name)):
                hint = "Upstream may have moved it. Bring the hook up to date."
                delivery.fail_unless_upstream(
                    hook, PatchError(f"{package} has no module {name}", hint)
                )
        elif _is_for(active, package) and not can_import(top):
            hint = "Install it, or move that part to a module of its own."
            delivery.fail_unless_upstream(hook, PatchError(f"{top} is not installed", hint))
    if active.overlay is None:
        _find_hidden_files(active, package)


def _is_for(active: ActiveModule, top: str) -> bool:
    """Whether importing `top` shows this to be a process that the whole module is meant for."""
    if active.module and active.module.package:
        return top == package_of(active)
    return active.overlay is not None and top in active.overlay.prefixes


def can_import(top: str) -> bool:
    finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
    return top in sys.modules or any(finder.find_spec(top, None) for finder in finders)


def _find_hidden_files(active: ActiveModule, top: str) -> None:
    """Fail the module if upstream has a different file where it adds one."""
    for name, path in active.added.items():
        assert active.module
        for root in imported_roots(top) if name.partition(".")[0] == top else ():
            theirs = os.path.join(root, layout.installed_path(path, active.module.package).path)
            ours = active.module.file_path(path)
            if os.path.isfile(theirs) and read_bytes(theirs) != read_bytes(ours):
                problem = PatchError(
                    f"adds {path}, which exists with other content",
                    "Rename the file, or change upstream's with a patch.",
                )
                delivery.fail_unless_upstream(Hook(active, "files", name), problem)


def _is_supplied(name: str) -> bool:
    """Whether it is imported already, or some module adds it, overlays it or stands in for it."""
    return name in sys.modules or any(
        name in active.added
        or any(h.kind == "stand_in" and is_within(name, h.import_name) for h in active.hooks)
        or active.hooks_on(name, "overlay")
        for active in registry.in_order()
    )


def _is_on_disk(parts: list[str], folders: list[str]) -> bool:
    """Whether the folders hold this Python module. A zip file is taken to hold it."""
    stems = [os.path.join(folder, *parts) for folder in folders]
    return not all(map(os.path.isdir, folders)) or any(
        os.path.exists(stem + suffix) for stem in stems for suffix in (os.sep, *all_suffixes())
    )
