"""Turning modules on and off."""

from __future__ import annotations

import atexit
import os
import sys

from portkit_runtime import _compat as _interpreter
from portkit_runtime._activation import child_processes as _children
from portkit_runtime._activation import displaced as _audit
from portkit_runtime._activation import failure as _failure
from portkit_runtime._activation import installed as _installed
from portkit_runtime._activation import loading as _loading
from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.state import WAITING, ActiveModule, activation_lock, patches
from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.manifest import Module, module_names
from portkit_runtime._format.selection import bundled_folder, select, split_selectors
from portkit_runtime._imports import already_imported as _catch_up
from portkit_runtime._imports import finder as _importer
from portkit_runtime._imports import preflight as _preflight
from portkit_runtime._typing import Any, Iterable, Sequence

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
_folders: list[str] = []
"""Every folder that has been searched. Wrappers from different folders compose in this order."""
_known: set[str] = set()
"""The selectors that `deactivate` accepts even when they match nothing any more."""


def activate(*selectors: str, path: Folders = None) -> None:
    """Make modules active here and in every Python process started from now on.

    A selector is a module's name or `tag:NAME`. `path` gives folders of modules, searched before
    PORTKIT_PATH, installed packages and the bundled set. If one module fails, none is activated.
    """
    start(selectors, path, fatal=False)


def deactivate(*selectors: str) -> None:
    """Undo the hooks of these modules, or of all. An overlay that has been imported stays."""
    words = _words(selectors)
    with activation_lock:
        for word in words:
            if word not in _known:
                raise PatchError(f"{word!r} has not been activated", nearest(word, sorted(_known)))
        _remove([patch for patch in patches.values() if not selectors or _matches(patch, words)])


class activated:
    """Activate for the length of a `with` block. Modules that were active before stay so."""

    def __init__(self, *selectors: str, path: Folders = None) -> None:
        self._selectors, self._path = selectors, path

    def __enter__(self) -> None:
        self._added = start(self._selectors, self._path, fatal=False)

    def __exit__(self, *failure: object) -> None:
        with activation_lock:
            _remove([patch for patch in self._added if patches.get(patch.name) is patch])


def status() -> dict[str, dict[str, Any]]:
    """By module: its `package`, its `state` and the `reason` for it, and each of its `targets`.

    A state is "waiting", "applied", "already upstream", "not applicable" or "failed".
    """
    _audit.look_again()
    return _report.describe()


def start(selectors: Sequence[str], path: Folders, fatal: bool) -> list[ActiveModule]:
    """Returns the modules that were not active before."""
    words = _words(selectors)
    with activation_lock:
        modules, asked = _select(words, search_path(path))
        added = _activate(modules, fatal)
        for name in asked & patches.keys():
            patches[name].requested = True
        _known.update(words)
    # Outside the lock, which the other thread may want before its import can end.
    _interpreter.wait_for_other_threads([step.module for patch in added for step in patch.steps])
    for patch in added:
        _catch_up.catch_up(patch)
    if any(patch.undos for patch in added):
        _interpreter.forget_compiled()
    if added:
        _children.warn_of_running_workers()
    _report.record()
    return added


def search_path(path: Folders = None) -> list[str]:
    given = [path] if isinstance(path, (str, os.PathLike)) else list(path or ())
    if "" in given:
        raise PatchError("an empty path names no folder", 'Write "." for the working directory.')
    explicit = [os.path.abspath(folder) for folder in given]
    return list(
        dict.fromkeys(explicit + _installed.path_folders() + _installed.entry_point_folders())
    )


def patch_for_code_in(name: str) -> ActiveModule:
    """The owner of hooks that a program declares for itself. Its wrappers go outermost."""
    with _state.lock:
        if name not in patches or not patches[name].live:
            patches[name] = ActiveModule(name, None, (sys.maxsize, len(patches)))
        _known.add(name)
        _importer.install()
        return patches[name]


def _words(selectors: Sequence[str]) -> list[str]:
    for selector in selectors:
        if not isinstance(selector, str):
            raise PatchError(f"{selector!r} is not a selector", "Pass each name as a string.")
    return [word for text in selectors for word in text.replace(",", " ").split()]


def _matches(patch: ActiveModule, words: list[str]) -> bool:
    tags = patch.module.tags if patch.module else ()
    return patch.name in words or any(f"tag:{tag}" in words for tag in tags)


def _select(words: list[str], folders: list[str]) -> tuple[list[Module], set[str]]:
    """The modules in order, and the names of those that are wanted for their own sake."""
    active = [patch.module for patch in _state.in_order() if patch.module and patch.hooked]
    folders = folders + [os.path.dirname(module.path) for module in active]
    folders = [folder for folder in dict.fromkeys(folders) if folder != bundled_folder()]
    _folders.extend(folder for folder in folders if folder not in _folders)
    warns = _failure.only_warns()
    try:
        chosen = select(folders, *split_selectors(words))
    except PatchError as error:
        if not warns:
            raise
        if len(words) > 1:
            parts = [_select([word], folders) for word in words]
            modules = {module.name: module for part in parts for module in part[0]}
            return list(modules.values()), set().union(*(part[1] for part in parts))
        _report.say(f"warning: {error.message}; going on without it", error.hint)
        for word in words:
            patches.setdefault(word, ActiveModule(word, None, ())).error = error
        return [], set()
    return chosen.modules, {module.name for module in chosen.modules} - chosen.required_by.keys()


def _activate(modules: list[Module], fatal: bool) -> list[ActiveModule]:
    added: list[ActiveModule] = []
    series: dict[str, list[str]] = {}
    _importer.install()
    atexit.unregister(_audit.look_again)
    atexit.register(_audit.look_again)
    try:
        for module in modules:
            if (patch := _register(module, series)) is not None:
                patch.fatal = fatal
                added.append(patch)
                _check_company(patch, module)
        _loading.load([(patch, patch.module) for patch in added if patch.module])
        for patch in added:
            _catch_up.catch_up(patch)
            if not fatal:
                _check_package_now(patch)
        _export()
    except BaseException:
        _take_back(added)
        raise
    return added


def _register(module: Module, series: dict[str, list[str]]) -> ActiveModule | None:
    """None if it is active already. A module that failed is tried afresh."""
    old = patches.get(module.name)
    if old is not None and old.hooked and old.error is None:
        if old.module is None or os.path.realpath(old.module.path) != os.path.realpath(module.path):
            raise PatchError(
                f"{module.path}: another module called {module.name} is active", "Deactivate it."
            )
        return None
    if old is not None and old.overlay is not None and not old.overlay.lift():
        _loading.unload(old)
        old.steps = [step for step in old.steps if step.kind == "overlay"]
        old.hooked, old.error, old.seen = True, None, {}
        return old
    if old is not None:
        _loading.unload(old)
    folder = os.path.dirname(module.path)
    if folder not in series:
        series[folder] = module_names(folder)
    place = (
        _folders.index(folder) if folder in _folders else -1,
        series[folder].index(module.name),
    )
    required = [(*patches[name].rank, 0) for name in module.requires if name in patches]
    patch = patches[module.name] = ActiveModule(module.name, module, max([place, *required]))
    patch.requested = False
    _known.update([module.name, *(f"tag:{tag}" for tag in module.tags)])
    return patch


def _check_company(patch: ActiveModule, module: Module) -> None:
    for other in _state.in_order():
        theirs = other.module.conflicts if other.module else ()
        if other.error and other.name in module.requires:
            problem = PatchError(f"requires {other.name}, which failed")
        elif (
            other.hooked
            and not other.error
            and (other.name in module.conflicts or module.name in theirs)
        ):
            problem = PatchError(f"conflicts with {other.name}", "Activate only one of them.")
        else:
            continue
        _failure.fail(patch, None, problem)
        return


def _check_package_now(patch: ActiveModule) -> None:
    """At start-up this waits for the import, as `sys.path` is not complete until then."""
    top = _preflight.package_of(patch)
    if not patch.live or not top or top in sys.modules:
        return
    if spec := _importer.find_installed(top):
        try:
            roots = _preflight.roots_of(spec.submodule_search_locations, spec.origin)
            _preflight.check_version(patch, top, roots)
        except PatchError as error:
            _failure.fail(patch, None, error)
    elif not _preflight.can_import(top):
        _report.say(f"warning: {patch.name} is for {top}, which is not installed")


def _take_back(added: list[ActiveModule]) -> None:
    """After a failed activation. The module at fault stays listed, and affects nothing."""
    for patch in reversed(added):
        _drop(patch)
        if patch.error and patch.name not in patches:
            record = patches[patch.name] = ActiveModule(patch.name, None, patch.rank)
            record.error, record.hooked = patch.error, False
    _tidy()


def _remove(chosen: list[ActiveModule]) -> None:
    """With the modules that only these required."""
    staying = [p for p in patches.values() if p not in chosen and p.requested and p.hooked]
    for patch in staying:
        for name in patch.module.requires if patch.module and not patch.error else ():
            if patches.get(name) in chosen:
                raise PatchError(f"{patch.name} requires {name}", "Deactivate both, or neither.")
            if name in patches and patches[name] not in staying:
                staying.append(patches[name])
    for patch in reversed(list(patches.values())):
        if patch in chosen or (patch.hooked and patch not in staying):
            _drop(patch)
    _tidy()


def _drop(patch: ActiveModule) -> None:
    patch.hooked = False
    _failure.withdraw(patch, WAITING)
    _loading.unload(patch)
    if patch.overlay is None or patch.overlay.lift():
        del patches[patch.name]
    else:
        patch.steps = [step for step in patch.steps if step.kind == "overlay"]


def _tidy() -> None:
    if not any(patch.hooked or patch.overlay for patch in patches.values()):
        _importer.uninstall()
    _export()


def _export() -> None:
    _children.export([p.module for p in _state.in_order() if p.module and p.hooked])
