"""What is settled when a target's package is imported, before the target itself may ever be."""

from __future__ import annotations

import os
import sys
from importlib.machinery import all_suffixes

from portkit_runtime import _compat as _interpreter
from portkit_runtime._activation import installed as _installed
from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.failure import fail
from portkit_runtime._activation.state import HOOKS, WAITING, ActiveModule, Hook, is_within
from portkit_runtime._format import layout as _layout
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.files import read_bytes
from portkit_runtime._imports import delivery as _delivery
from portkit_runtime._typing import Any


def roots_of(locations: Any, origin: str | None) -> tuple[str, ...]:
    """The folders that hold a top-level package, or a module of a single file."""
    places = list(locations or ()) or ([origin] if origin and os.path.isabs(origin) else [])
    return tuple(os.path.dirname(os.path.abspath(place)) for place in places)


def imported_roots(top: str) -> tuple[str, ...]:
    module = sys.modules.get(top)
    return roots_of(getattr(module, "__path__", None), getattr(module, "__file__", None))


def package_of(patch: ActiveModule) -> str:
    """The top-level package that `versions` speaks of: the manifest's, or the first target's."""
    named = patch.module.package if patch.module else ""
    targets = (step.module for step in patch.steps if step.kind != "stand_in")
    return (named or next(targets, "")).partition(".")[0]


def prepare(
    patch: ActiveModule, top: str, roots: tuple[str, ...], importing: str | None = None
) -> None:
    """Check the version and work out the overlay, for a package that has been found."""
    try:
        if patch.live and top == package_of(patch):
            check_version(patch, top, roots)
        if patch.live and patch.overlay:
            patch.overlay.lay(top, roots, importing)
    except PatchError as error:
        if error is patch.error:
            raise
        fail(patch, None, error)


def check_version(patch: ActiveModule, top: str, roots: tuple[str, ...]) -> None:
    if patch.version_checked or not (patch.module and patch.module.versions):
        return
    from portkit_runtime._format import versions as _versions

    patch.version_checked = True
    wanted = patch.module.versions
    text = next(filter(None, (_installed.version_of(top, root) for root in roots)), "")
    version = _versions.parse(text)
    # A range that cannot be read is an error even when there is no version to hold against it.
    allowed = _versions.allows(wanted, version or _versions.ZERO)
    if version is None:
        _report.say(
            f"warning: {patch.name} is for {top} {wanted}, whose version cannot be found here; "
            "applying it all the same"
        )
    elif not allowed:
        raise PatchError(
            f"is for {top} {wanted}, but {text} is installed",
            "Test the module on this version and widen `versions`, or install one that it names.",
        )


def find_missing(patch: ActiveModule, package: str) -> None:
    """A hook on a file that upstream has moved would otherwise wait for ever, in silence."""
    module = sys.modules.get(package)
    if not patch.ready or not getattr(_interpreter.spec_of(module), "loader", None):
        return  # One made by hand says nothing about upstream.
    folders = list(getattr(module, "__path__", None) or ())
    for step in patch.steps:
        name, top = step.module, step.module.partition(".")[0]
        if not patch.live or step.state != WAITING or step.kind not in (*HOOKS, "overlay"):
            continue
        if is_within(name, package):
            below = name.split(".")[package.count(".") + 1 :]
            if not _is_supplied(name) and not _is_on_disk(below, folders):
                hint = "Upstream may have moved it. Bring the hook up to date."
                _delivery.fail_unless_upstream(
                    step, PatchError(f"{package} has no module {name}", hint)
                )
        elif _is_for(patch, package) and not can_import(top):
            hint = "Install it, or move that part to a module of its own."
            _delivery.fail_unless_upstream(step, PatchError(f"{top} is not installed", hint))
    if patch.overlay is None:
        _find_hidden_files(patch, package)


def _is_for(patch: ActiveModule, top: str) -> bool:
    """Whether importing `top` shows this to be a process that the whole module is meant for."""
    if patch.module and patch.module.package:
        return top == package_of(patch)
    return patch.overlay is not None and top in patch.overlay.prefixes


def can_import(top: str) -> bool:
    finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
    return top in sys.modules or any(finder.find_spec(top, None) for finder in finders)


def _find_hidden_files(patch: ActiveModule, top: str) -> None:
    """Upstream's file of the same name is the one that would be imported."""
    for name, path in patch.added.items():
        assert patch.module
        for root in imported_roots(top) if name.partition(".")[0] == top else ():
            theirs = os.path.join(root, _layout.installed_path(path, patch.module.package).path)
            ours = patch.module.file_path(path)
            if os.path.isfile(theirs) and read_bytes(theirs) != read_bytes(ours):
                problem = PatchError(
                    f"adds {path}, which exists with other content",
                    "Rename the file, or change upstream's with a patch.",
                )
                _delivery.fail_unless_upstream(Hook(patch, "files", name), problem)


def _is_supplied(name: str) -> bool:
    return name in sys.modules or any(
        name in patch.added
        or any(s.kind == "stand_in" and is_within(name, s.module) for s in patch.steps)
        or patch.steps_on(name, "overlay")
        for patch in _state.in_order()
    )


def _is_on_disk(parts: list[str], folders: list[str]) -> bool:
    """In a zip file there is no telling, and the import itself will show."""
    stems = [os.path.join(folder, *parts) for folder in folders]
    return not all(map(os.path.isdir, folders)) or any(
        os.path.exists(stem + suffix) for stem in stems for suffix in (os.sep, *all_suffixes())
    )
