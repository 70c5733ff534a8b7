"""The finder that sees targets being imported, and serves overlays, added files and stand-ins."""

from __future__ import annotations

import _thread
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from portkit_runtime._activation import displaced as _audit
from portkit_runtime._activation import failure as _failure
from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.state import HOOKS, Hook, is_within, unlaid, watched
from portkit_runtime._format.errors import PatchError
from portkit_runtime._imports import delivery as _delivery
from portkit_runtime._imports import early_hooks as _defining
from portkit_runtime._imports import preflight as _preflight
from portkit_runtime._typing import Any

_searching: set[tuple[int, str]] = set()
"""Other finders that delegate as this one does would otherwise call it back without end."""


class Finder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if sys.meta_path[0] is not cls and cls in sys.meta_path:
            install()
        search = (_thread.get_ident(), name)
        if (name not in watched and name.partition(".")[0] not in unlaid) or search in _searching:
            return None
        _searching.add(search)
        try:
            spec = _find(name, path, target)
        finally:
            _searching.discard(search)
        if spec is not None:
            spec.loader = _Watcher(spec)  # type: ignore[assignment]
        return spec


def install() -> None:
    """First in line. Moving up does not disturb an import that is going through the list."""
    sys.meta_path[:] = [Finder, *(finder for finder in sys.meta_path if finder is not Finder)]


def uninstall() -> None:
    """A new list, as an import in progress would skip a finder if the old one shrank."""
    watched.clear()
    unlaid.clear()
    sys.meta_path = [finder for finder in sys.meta_path if finder is not Finder]


def _find(name: str, path: Any, target: Any) -> ModuleSpec | None:
    for patch in _state.in_order():
        for step in patch.steps_on(name, "stand_in") if patch.live and patch.hooked else ():
            return ModuleSpec(name, _StandIn(step))  # type: ignore[arg-type]
    spec = find_installed(name, path, target)
    if overlaid := _overlaid(name):
        if overlaid[1] is not None:
            return _file_spec(name, overlaid[0], spec.loader if spec else None)
        raise ModuleNotFoundError(f"No module named {name!r}: an overlay removes it", name=name)
    return spec or _added(name, path)


def find_installed(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
    for finder in list(sys.meta_path):
        usable = finder is not Finder and hasattr(finder, "find_spec")
        if usable and (spec := finder.find_spec(name, path, target)) is not None:
            return spec
    return None


def _overlaid(name: str) -> tuple[str, bytes | None] | None:
    if not any(patch.overlay for patch in _state.in_order()):
        return None
    from portkit_runtime._imports import overlay as _overlay

    return _overlay.lookup(name)


def _added(name: str, path: Any) -> ModuleSpec | None:
    """A file under a module's `files/`, or a new folder on the way to one or to a stand-in."""
    patches = _state.in_order()
    for patch in patches:
        if patch.module and name in patch.added:
            file = patch.module.file_path(patch.added[name])
            return _file_spec(name, file, _UncachedLoader(name, file))
    # An absent upstream must not be conjured up as an empty package.
    if path is None and any(_preflight.package_of(patch) == name for patch in patches):
        return None
    supplied = [other for patch in patches for other in patch.added]
    supplied += [s.module for p in patches if p.ready for s in p.steps if s.kind == "stand_in"]
    added = any(is_within(other, name) for other in supplied)
    if not added and any(patch.overlay for patch in patches):
        from portkit_runtime._imports import overlay as _overlay

        added = _overlay.adds_below(name)
    return ModuleSpec(name, None, is_package=True) if added else None


def _file_spec(name: str, file: str, loader: Any) -> ModuleSpec:
    spec = ModuleSpec(name, loader or SourceFileLoader(name, file), origin=file)
    spec.has_location = True
    if os.path.basename(file) == "__init__.py":
        spec.submodule_search_locations = [os.path.dirname(file)]
    return spec


class _UncachedLoader(SourceFileLoader):
    """Leaves no `__pycache__` among the files that a module adds to a repository."""

    def set_data(self, *args: Any, **kwargs: Any) -> None:
        return None


class _StandIn:
    def __init__(self, step: Hook) -> None:
        self.step = step

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = self.step.module
        _delivery.stand_in(self.step, placeholder=module)
        if sys.modules.get(name) is module:
            # The module failed or stood down, so the real one is wanted after all.
            del sys.modules[name]
            importlib.import_module(name)


class _Watcher:
    """Goes round a real loader for one import, and puts it back before the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        if spec.loader is None:
            from importlib.util import module_from_spec

            module_from_spec(spec)  # This is what gives a namespace package its loader.
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        _delivery.forget(name, module)
        loader = self._spec.loader = module.__loader__ = self._prepare()
        try:
            _defining.execute(name, loader, module)
            finish(name)
        except BaseException:
            _delivery.forget(name, sys.modules.get(name, module))
            raise

    def get_code(self, name: str) -> CodeType:
        """`python -m` runs the code itself, as `__main__`, and never says when it is done."""
        if sys._getframe(1).f_globals.get("__name__") == "runpy":
            for patch in _state.in_order():
                for step in patch.steps_on(name, *HOOKS)[:1] if patch.live else ():
                    hint = "Deliver the change as an overlay, or import it and call its main()."
                    _failure.fail(patch, step, PatchError("hooks cannot reach __main__", hint))
        code: CodeType = self._prepare().get_code(name)
        _report.record()
        return code

    def _prepare(self) -> Any:
        spec = self._spec
        name, top = spec.name, spec.name.partition(".")[0]
        if name == top:
            roots = _preflight.roots_of(spec.submodule_search_locations, spec.origin)
        else:
            roots = _preflight.imported_roots(top)
        for patch in _state.in_order():
            concerned = name == _preflight.package_of(patch) or any(
                step.module in (name, top) for step in patch.steps
            )
            if patch.error and concerned and not _failure.only_warns():
                _failure.raise_failure(patch)
            _preflight.prepare(patch, top, roots, importing=name)
        overlaid = _overlaid(name)
        if overlaid is None or overlaid[1] is None:
            return self._loader
        from portkit_runtime._imports import overlay as _overlay
        from portkit_runtime._imports import patched_source as _patched_source

        _overlay.mark_loaded(name)
        return _patched_source.PatchedLoader(name, overlaid[0], overlaid[1])


def finish(name: str) -> None:
    """A module may have put another object in its own place, so it is looked up again."""
    if (module := sys.modules.get(name)) is not None:
        for callback in _state.awaited.pop(name, ()):
            callback(module)
        for patch in _state.in_order():
            _delivery.deliver(patch, name, module)
            _preflight.find_missing(patch, name)
            _audit.after_package(patch, name)
        _report.record()
