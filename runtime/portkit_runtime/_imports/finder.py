"""The finder that sees targets being imported, and serves overlays, added files and stand-ins."""

from __future__ import annotations

import _thread
import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from portkit_runtime import _compat
from portkit_runtime._imports import (
    delivery,
    displaced,
    early_hooks,
    lazy_names,
    preflight,
)
from portkit_runtime._state import failure, registry, report
from portkit_runtime._state.registry import Hook, is_within, pending_overlays, watched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_searching: set[tuple[int, str]] = set()
"""The searches under way, by thread and name, so that a finder cannot call this one back."""


class Finder:
    """The `sys.meta_path` entry. It passes over every name that no module watches."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        search = (_thread.get_ident(), name)
        wanted = name in watched or name.partition(".")[0] in pending_overlays
        if not (wanted or lazy_names.may_define(name)) or search in _searching:
            return None
        _searching.add(search)
        try:
            spec = _find(name, path, target)
        finally:
            _searching.discard(search)
        if spec is not None:
            spec.loader = _WatchingLoader(spec)  # type: ignore[assignment]
        return spec


def install() -> None:
    """Put the finder first in `sys.meta_path`, and keep it there while anything is watched."""
    _intercept_searches()
    if "runpy" not in watched:
        registry.watch("runpy")
        registry.when_imported("runpy", _intercept_runpy)
    for name in registry.awaited.copy():
        registry.watch(name)
    _go_first()


@functools.cache
def _intercept_searches() -> None:
    _compat.before_each_search(_go_first)


def _intercept_runpy(runpy: ModuleType) -> None:
    from portkit_runtime._imports import main_module

    _compat.intercept_runpy(runpy, main_module.with_hooks)


def _go_first() -> None:
    """Get ahead of any other import hook. This does not disturb an import in progress."""
    if watched and sys.meta_path and sys.meta_path[0] is not Finder:
        sys.meta_path[:] = [Finder, *(finder for finder in sys.meta_path if finder is not Finder)]


def uninstall() -> None:
    """Remove the finder. The list is replaced, as an import in progress would skip an entry."""
    watched.clear()
    pending_overlays.clear()
    registry.before_import.clear()
    sys.meta_path = [finder for finder in sys.meta_path if finder is not Finder]


def _find(name: str, path: Any, target: Any) -> ModuleSpec | None:
    if _stand_in_for(name):
        return ModuleSpec(name, _StandInLoader())  # type: ignore[arg-type]
    spec = find_installed(name, path, target)
    if overlaid := _overlaid(name):
        if overlaid[1] is not None:
            return _file_spec(name, overlaid[0], spec.loader if spec else None)
        raise ModuleNotFoundError(f"No module named {name!r}: an overlay removes it", name=name)
    return spec or _added(name, path)


def _stand_in_for(name: str) -> Hook | None:
    hooks = (hook for active in registry.concerned_with(name) for hook in active.stand_ins())
    return next((hook for hook in hooks if hook.import_name == name), None)


def find_installed(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
    """The spec that the other finders give."""
    for finder in list(sys.meta_path):
        usable = finder is not Finder and hasattr(finder, "find_spec")
        if usable and (spec := finder.find_spec(name, path, target)) is not None:
            return spec
    return None


def _overlaid(name: str) -> tuple[str, bytes | None] | None:
    if not any(active.overlay for active in registry.active_modules.copy().values()):
        return None
    from portkit_runtime._imports import overlay

    return overlay.lookup(name)


def _added(name: str, path: Any) -> ModuleSpec | None:
    """The spec of a file under `files/`, or of a new folder on the way to one or to a stand-in."""
    actives = registry.in_order()
    for active in actives:
        if active.module and name in active.added:
            file = active.module.file_path(active.added[name])
            return _file_spec(name, file, _UncachedLoader(name, file))
    # An absent upstream must not be conjured up as an empty package.
    if path is None and any(preflight.package_of(active) == name for active in actives):
        return None
    supplied = [other for active in actives for other in active.added]
    supplied += [hook.import_name for active in actives for hook in active.stand_ins()]
    added = any(is_within(other, name) for other in supplied)
    if not added and any(active.overlay for active in actives):
        from portkit_runtime._imports import overlay

        added = overlay.adds_below(name)
    return ModuleSpec(name, None, is_package=True) if added else None


def _file_spec(name: str, file: str, loader: Any) -> ModuleSpec:
    spec = ModuleSpec(name, loader or SourceFileLoader(name, file), origin=file)
    spec.has_location = True
    if os.path.basename(file) == "__init__.py":
        spec.submodule_search_locations = [os.path.dirname(file)]
    return spec


class _UncachedLoader(SourceFileLoader):
    """A loader that leaves no `__pycache__` among the files that a module adds."""

    def set_data(self, *args: Any, **kwargs: Any) -> None:
        return None


class _StandInLoader:
    """A loader that puts a stand-in in the place of the module being imported."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if hook := _stand_in_for(name):
            delivery.stand_in(hook, placeholder=module)
        if sys.modules.get(name) is module:
            # The module failed or stood down, so the real one is wanted after all.
            del sys.modules[name]
            importlib.import_module(name)


class _WatchingLoader:
    """A wrapper round the real loader for one import, removed before the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        if spec.loader is None:
            from importlib.util import module_from_spec

            module_from_spec(spec)  # This is what gives a namespace package its loader.
        self._spec = spec
        self._loader: Any = spec.loader
        self._has_run = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        was_there = sys.modules.get(spec.name)
        _announce(spec.name)
        if (module := sys.modules.get(spec.name)) is not was_there:
            self._has_run = True  # A probe or a `hooks.py` has imported it meanwhile.
            return module
        return self._loader.create_module(spec)

    @_compat.as_part_of_importlib
    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        if self._has_run:
            self._spec.loader = vars(module).get("__loader__")
            return
        delivery.forget(name, module)
        loader = self._spec.loader = module.__loader__ = self._prepare()
        try:
            with early_hooks.inserted(name, loader):
                loader.exec_module(module)
            finish(name)
        except BaseException:
            delivery.forget(name, sys.modules.get(name, module))
            raise

    def get_code(self, name: str) -> CodeType:
        """Give the code to `python -m`, which runs it as `__main__`."""
        _announce(name)
        code: CodeType = self._prepare().get_code(name)
        report.record()
        return code

    def _prepare(self) -> Any:
        """Run the checks that precede an import, and return the loader to use."""
        spec = self._spec
        name, top = spec.name, spec.name.partition(".")[0]
        if name == top:
            roots = preflight.roots_of(spec.submodule_search_locations, spec.origin)
        else:
            roots = preflight.imported_roots(top)
        named = set(registry.concerned_with(name))
        for active in registry.in_order():
            if active.prepared.get(top) == roots and not (active in named or active.error):
                continue
            concerned = name == preflight.package_of(active) or any(
                hook.import_name in (name, top) for hook in active.hooks
            )
            if active.error and concerned and not failure.only_warns():
                failure.raise_failure(active)
            preflight.prepare(active, top, roots, importing=name)
        overlaid = _overlaid(name)
        if overlaid is None or overlaid[1] is None:
            return self._loader
        from portkit_runtime._imports import overlay, patched_source

        overlay.mark_loaded(name)
        return patched_source.PatchedLoader(name, overlaid[0], overlaid[1], self._loader)


def _announce(name: str) -> None:
    top = name.partition(".")[0]
    if callback := registry.before_import.get(top):
        callback(top)


def finish(name: str) -> None:
    """Deliver hooks to a module whose body has run.

    It is looked up again, as it may have put another object in its own place.
    """
    if (module := sys.modules.get(name)) is not None:
        for callback in registry.awaited.pop(name, ()):
            callback(module)
        is_top, changed = "." not in name, []
        for active in registry.in_order():
            if is_top or name in active.reached:
                delivery.deliver(active, name, module)
                if is_top or name in active.packages:
                    preflight.find_missing(active, name)
                    displaced.check_package(active, name)
                changed.append(active)
            elif active.ready:
                active.seen[name] = module
        lazy_names.notice(name, module)
        report.record_change(changed)
