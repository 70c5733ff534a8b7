"""Reading a module into steps: its added files, its overlay and its `hooks.py`."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from portkit_runtime import _compat as _interpreter
from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.failure import fail
from portkit_runtime._activation.state import ActiveModule, is_within
from portkit_runtime._format import layout as _layout
from portkit_runtime._format.manifest import Module
from portkit_runtime._imports import delivery as _delivery

NAMESPACE = "portkit_patches"
_packages: dict[str, str] = {}
"""The package that holds each loaded module's own Python, by the module's name."""


def load(added: list[tuple[ActiveModule, Module]]) -> None:
    """Every overlay comes first, since a `hooks.py` may import what one of them changes."""
    for stage in (_load_source, _load_hooks):
        for patch, module in added:
            try:
                if patch.live:
                    stage(patch, module)
            except Exception as error:
                if any(error is other.error for other in _state.in_order()):
                    raise
                fail(patch, None, error)


def _load_source(patch: ActiveModule, module: Module) -> None:
    _state.watch(module.package)
    _serve_files(patch, module)
    if module.runtime != "hooks" and module.has_source and patch.overlay is None:
        from portkit_runtime._imports.overlay import Overlay

        patch.overlay = Overlay(patch, module)
    if patch.added or patch.overlay:
        _state.when_imported("pkgutil", _extend_listing)


def _extend_listing(pkgutil: ModuleType) -> None:
    from portkit_runtime._imports import pkgutil_listing as _listing

    _listing.extend(pkgutil)


def _load_hooks(patch: ActiveModule, module: Module) -> None:
    if module.runtime == "overlay":
        if not module.has_source and not module.requires:
            _report.say(f"warning: {module.name} has no hooks.py, patches, rules or files/")
        return
    name = f"{_make_package(module)}.hooks"
    patch.declared = False
    _delivery.on_behalf(patch, None, lambda: importlib.import_module(name))
    patch.declared = True
    _refuse_second_replacement(patch)


def unload(patch: ActiveModule) -> None:
    """Forget the module's Python, so that activating it again reads it again."""
    package = _packages.pop(patch.name, None)
    for name, module in sys.modules.copy().items():
        origin = getattr(_interpreter.spec_of(module), "origin", None) or ""
        served = name in patch.added and patch.module and origin.startswith(patch.module.path)
        if served or (package and is_within(name, package)):
            del sys.modules[name]
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)


def _serve_files(patch: ActiveModule, module: Module) -> None:
    for path in module.files:
        place = _layout.installed_path(path, module.package)
        name = _layout.import_name(place.path)
        if name and not _layout.is_aside(place, module.package):
            patch.added[name] = path
            _state.watch(name)


def _make_package(module: Module) -> str:
    name = f"{NAMESPACE}.{''.join(c if c.isalnum() else '_' for c in module.name)}"
    while name in _packages.values():
        name += "_"
    _packages[module.name] = name
    for each, folders in ((NAMESPACE, []), (name, [module.path])):
        if each not in sys.modules:
            package = sys.modules[each] = ModuleType(each)
            package.__spec__ = ModuleSpec(each, None, is_package=True)
            package.__package__, package.__path__ = each, folders
    setattr(sys.modules[NAMESPACE], name.partition(".")[2], sys.modules[name])
    return name


def _refuse_second_replacement(patch: ActiveModule) -> None:
    """Said now, and not when the target is imported, unless one of the two may stand down."""
    taken: dict[str, _state.Hook] = {}
    for other in (*(each for each in _state.in_order() if each is not patch), patch):
        if not other.live or any(step.kind == "already_upstream" for step in other.steps):
            continue
        for step in other.steps:
            if step.kind in ("replace", "assign", "stand_in") and step.unless is None:
                first = taken.setdefault(step.label, step)
                if first is not step and other is patch:
                    fail(patch, step, first.clash())
                    return
