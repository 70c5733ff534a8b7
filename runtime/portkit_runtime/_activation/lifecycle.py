"""Turning modules on and off."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Sequence

from portkit_runtime import _compat
from portkit_runtime._activation import child_processes, loading
from portkit_runtime._format.errors import PatchError, nearest
from portkit_runtime._format.files import MAX_TEXT_BYTES, read_bytes, read_toml
from portkit_runtime._format.installed import Folders, search_path
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import (
    Catalog,
    bundled_folder,
    is_selected,
    select,
    split_selectors,
)
from portkit_runtime._format.series import module_names
from portkit_runtime._format.states import WAITING
from portkit_runtime._format.variables import disabled
from portkit_runtime._imports import already_imported, displaced, finder, preflight
from portkit_runtime._imports.cache import cached
from portkit_runtime._state import failure, registry, report
from portkit_runtime._state.registry import ActiveModule, activation_lock, active_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_folders: list[str] = []
"""Every folder that has been searched. Wrappers from different folders compose in this order."""
_known: set[str] = set()
"""The selectors that `deactivate` accepts even when they match nothing any more."""


def activate(
    *selectors: str, path: Folders = None, on_error: Literal["raise", "exit"] = "raise"
) -> None:
    """Make modules active here and in every Python process started from now on.

    A selector is a module's name or `tag:NAME`. `path` gives folders of modules, searched before
    PORTKIT_PATH, installed packages and the bundled set. If one module fails, none is activated.
    With `on_error="exit"` a failure, now or at a later import, ends the process with status 2.
    """
    if on_error not in ("raise", "exit"):
        raise PatchError(f"on_error is {on_error!r}", 'Pass "raise" or "exit".')
    try:
        start(selectors, path, fatal=on_error == "exit")
    except PatchError as error:
        if on_error == "exit":
            failure.stop(error)
        raise


def deactivate(*selectors: str) -> None:
    """Undo the hooks of these modules, or of all. An overlay that has been imported stays."""
    words = _split(selectors)
    with activation_lock:
        for word in words:
            if word not in _known:
                raise PatchError(f"{word!r} has not been activated", nearest(word, sorted(_known)))
        actives = active_modules.values()
        _remove([active for active in actives if not selectors or _matches(active, words)])


class activated:
    """Activate for the length of a `with` block. Modules that were active before stay so."""

    def __init__(self, *selectors: str, path: Folders = None) -> None:
        self._selectors, self._path = selectors, path

    def __enter__(self) -> None:
        self._added = start(self._selectors, self._path, fatal=False)

    def __exit__(self, *failure: object) -> None:
        with activation_lock:
            _remove([active for active in self._added if active_modules.get(active.name) is active])


def status() -> dict[str, dict[str, Any]]:
    """Describe each module: its `package`, `state`, the `reason` for it, and its `targets`.

    A state is "waiting", "applied", "already upstream", "not applicable" or "failed".
    """
    displaced.check_all()
    return report.describe()


def start(
    selectors: Sequence[str], path: Folders, fatal: bool, at_start_up: bool = False
) -> list[ActiveModule]:
    """Activate modules, and return those that were not active before.

    With `fatal`, a failure ends the process, as no caller is there to catch it.
    """
    words = _split(selectors)
    with activation_lock:
        modules, asked = _select(words, search_path(path))
        added = _activate(modules, fatal, at_start_up)
        for module in modules if fatal else ():
            active_modules[module.name].fatal = True
        for name in asked & active_modules.keys():
            active_modules[name].requested = True
        _known.update(words)
        # Another thread may have activated some of them, and not yet have delivered them.
        chosen = [active_modules[module.name] for module in modules]
    # Outside the lock, which the other thread may want before its import can end.
    names = [hook.import_name for active in chosen for hook in active.hooks]
    _compat.wait_for_other_threads(names)
    with activation_lock:
        loading.load_hooks_now([] if at_start_up else chosen)
        for active in chosen:
            if active.ready:
                already_imported.catch_up(active)
    if any(active.undos for active in added):
        _compat.forget_compiled()
    if added:
        child_processes.warn_of_running_workers()
    report.record()
    return added


def owner_for_code_in(name: str) -> ActiveModule:
    """The owner of hooks that a program declares for itself. Its wrappers go outermost."""
    with registry.lock:
        if name not in active_modules or not active_modules[name].live:
            active_modules[name] = ActiveModule(name, None, (sys.maxsize, len(active_modules)))
        _known.add(name)
        finder.install()
        return active_modules[name]


def _split(selectors: Sequence[str]) -> list[str]:
    for selector in selectors:
        if not isinstance(selector, str):
            raise PatchError(f"{selector!r} is not a selector", "Pass each name as a string.")
    return [word for text in selectors for word in text.replace(",", " ").split()]


def _matches(active: ActiveModule, words: list[str]) -> bool:
    return is_selected(active.module, words) if active.module else active.name in words


def _select(words: list[str], folders: list[str]) -> tuple[list[Module], set[str]]:
    """The modules in order, and the names of those that are wanted for their own sake."""
    folders = folders + [os.path.dirname(module.path) for module in _hooked_modules()]
    folders = [folder for folder in dict.fromkeys(folders) if folder != bundled_folder()]
    _folders.extend(folder for folder in folders if folder not in _folders)
    warns = failure.only_warns()
    try:
        names, tags = split_selectors(_known_or_wanted(words, folders))
        chosen = select(folders, names, tags, off=disabled(), read=_read_manifest)
    except PatchError as error:
        if not warns:
            raise
        if len(words) > 1:
            parts = [_select([word], folders) for word in words]
            modules = {module.name: module for part in parts for module in part[0]}
            return list(modules.values()), set().union(*(part[1] for part in parts))
        report.say(f"warning: {error.message}; going on without it", error.hint)
        for word in words:
            active_modules.setdefault(word, ActiveModule(word, None, ())).error = error
        return [], set()
    return chosen.modules, {module.name for module in chosen.modules} - chosen.required_by.keys()


def _read_manifest(path: str) -> dict[str, Any]:
    """A manifest's table, from the cache, as importing the TOML reader is slow."""
    return cached(("manifest", read_bytes(path, MAX_TEXT_BYTES)), lambda: read_toml(path))


def _known_or_wanted(words: list[str], folders: list[str]) -> list[str]:
    """The selectors, less those that are disabled and select nothing, and so cannot fail."""
    off = disabled()
    if set(off).isdisjoint(words):
        return words
    catalog = Catalog(folders, off)
    known = {*catalog.names(), *(f"tag:{tag}" for tag in catalog.tags())}
    return [word for word in words if word in known or word not in off]


def _activate(modules: list[Module], fatal: bool, at_start_up: bool) -> list[ActiveModule]:
    added: list[ActiveModule] = []
    series: dict[str, list[str]] = {}
    finder.install()
    atexit.unregister(displaced.check_all)
    atexit.register(displaced.check_all)
    try:
        for module in modules:
            if (active := _register(module, series)) is not None:
                active.fatal, active.at_start_up, active.undecided = fatal, at_start_up, True
                added.append(active)
        loading.load(added)
        for active in added:
            already_imported.catch_up(active)
            if not at_start_up:
                _check_package_now(active)
        child_processes.export(_hooked_modules())
    except BaseException:
        _take_back(added)
        raise
    return added


def _register(module: Module, series: dict[str, list[str]]) -> ActiveModule | None:
    """Enter a module in the registry, or return None if it is active. A failed one restarts."""
    old = active_modules.get(module.name)
    if old is not None and old.hooked and old.error is None and not old.inapplicable:
        if old.module is None or os.path.realpath(old.module.path) != os.path.realpath(module.path):
            raise PatchError(
                f"{module.path}: another module called {module.name} is active", "Deactivate it."
            )
        return None
    if old is not None:
        loading.unload(old)
        if old.overlay is not None and not old.overlay.remove():
            old.hooks = [hook for hook in old.hooks if hook.kind == "overlay"]
            old.hooked, old.error, old.seen, old.waits_for = True, None, {}, set()
            return old
    folder = os.path.dirname(module.path)
    if folder not in series:
        series[folder] = module_names(folder)
    place = (
        _folders.index(folder) if folder in _folders else -1,
        series[folder].index(module.name),
    )
    required = [
        (*active_modules[name].rank, 0) for name in module.requires if name in active_modules
    ]
    active = active_modules[module.name] = ActiveModule(
        module.name, module, max([place, *required])
    )
    active.requested = False
    _known.update([module.name, *(f"tag:{tag}" for tag in module.tags)])
    return active


def _check_package_now(active: ActiveModule) -> None:
    """Check the package's version without importing it.

    At start-up the check waits for the import, as `sys.path` is not complete until then.
    """
    top = preflight.package_of(active)
    if not active.live or not top or top in sys.modules:
        return
    if spec := finder.find_installed(top):
        try:
            roots = preflight.roots_of(spec.submodule_search_locations, spec.origin)
            preflight.check_version(active, top, roots)
        except PatchError as error:
            failure.fail(active, None, error)
    elif not preflight.can_import(top):
        report.warn(f"{active.name} is for {top}, which is not installed")


def _take_back(added: list[ActiveModule]) -> None:
    """Undo a failed activation. The module at fault stays listed, and affects nothing."""
    for active in reversed(added):
        _drop(active)
        if active.error and active.name not in active_modules:
            record = active_modules[active.name] = ActiveModule(active.name, None, active.rank)
            record.error, record.hooked = active.error, False
    _after_removal()


def _remove(chosen: list[ActiveModule]) -> None:
    """Deactivate these modules, and those that only they required."""
    others = [active for active in active_modules.values() if active not in chosen]
    staying = [active for active in others if active.requested and active.hooked]
    for active in staying:
        for name in active.module.requires if active.module and not active.error else ():
            if active_modules.get(name) in chosen:
                raise PatchError(f"{active.name} requires {name}", "Deactivate both, or neither.")
            if name in active_modules and active_modules[name] not in staying:
                staying.append(active_modules[name])
    for active in reversed(list(active_modules.values())):
        if active in chosen or (active.hooked and active not in staying):
            _drop(active)
    _after_removal()


def _drop(active: ActiveModule) -> None:
    """Deactivate one module. It stays listed if its overlay cannot be removed."""
    active.hooked = active.undecided = False
    active.foreseen, active.waits_for = [], set()
    if active.at_start_up and _matches(active, _split(child_processes.defaults)):
        child_processes.turn_defaults_off()
    failure.withdraw(active, WAITING)
    loading.unload(active)
    if active.overlay is None or active.overlay.remove():
        del active_modules[active.name]
    else:
        active.hooks = [hook for hook in active.hooks if hook.kind == "overlay"]


def _after_removal() -> None:
    if not any(active.hooked or active.overlay for active in active_modules.values()):
        finder.uninstall()
    child_processes.export(_hooked_modules())


def _hooked_modules() -> list[Module]:
    return [active.module for active in registry.in_order() if active.module and active.hooked]
