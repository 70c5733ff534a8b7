"""Reading a module's added files, overlay and `hooks.py` into the registry."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from portkit_runtime import _compat
from portkit_runtime._activation import baked_wheels, conditions
from portkit_runtime._format import layout
from portkit_runtime._format.baked import replaces_hooks
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._imports import already_imported, delivery, late_imports, pkgutil_listing
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail
from portkit_runtime._state.registry import ActiveModule, is_within

_Stage = Callable[[ActiveModule, Module], None]
NAMESPACE = "portkit_patches"
_packages: dict[str, str] = {}
"""The package that holds each loaded module's own Python, by the module's name."""
_deciding: set[ActiveModule] = set()
"""The modules that an import made by a probe must not start on a second time."""


def load(
    added: list[ActiveModule], importing: str = "", errors: list[Exception] | None = None
) -> None:
    """Load the modules that apply: every overlay first, since a `hooks.py` may import its files.

    One whose conditions cannot be told yet is left undecided. `importing` is a package that is
    about to be imported. With `errors`, a failure is added there, and the other modules still load.
    """
    _deciding.update(added)
    try:
        _run_stage(added, lambda active, module: _decide(active, module, importing), errors)
    finally:
        _deciding.difference_update(added)
    _run_stage([active for active in added if active.live], _load_hooks, errors)


def _run_stage(added: list[ActiveModule], stage: _Stage, errors: list[Exception] | None) -> None:
    for active in added:
        try:
            _run_or_fail(active, stage)
        except PatchError as error:
            if errors is None:
                raise
            errors.append(error)


def _run_or_fail(active: ActiveModule, stage: _Stage) -> None:
    try:
        if active.module and not active.error:
            stage(active, active.module)
    except Exception as error:
        if any(error is other.error for other in registry.in_order()):
            raise
        active.undecided = False
        fail(active, None, error)


def _decide(active: ActiveModule, module: Module, importing: str) -> None:
    """Settle whether the module applies, if that can be told now, and if so load its source."""

    def load_probe(name: str) -> Any:
        return late_imports.named_object(_make_package(module) + name if name[0] == "." else name)

    reason = conditions.why_not_wanted(module)
    holder = baked_wheels.package_holding(module)
    # Until start-up ends, another copy of the package may yet come before the baked one.
    is_early = active.at_start_up and holder not in ("", importing) and holder not in sys.modules
    if not reason and (is_early or conditions.must_wait(active, module, importing)):
        top = holder or module.package.partition(".")[0]
        registry.watch(top)
        registry.before_import[top] = _resume
        return
    try:
        active.inapplicable = reason or conditions.why_unmet(module, load_probe)
    except (ImportError, AttributeError) as error:
        if late_imports.retry_later(error, _resume):
            return
        raise
    active.undecided = False
    active.baked_into = baked_wheels.wheel_holding(module, holder) if holder else None
    if active.baked_into and replaces_hooks(module):
        active.stood_down = True
        if active.inapplicable:
            report.warn(f"{module.name} is baked in, and applies although {active.inapplicable}")
            active.inapplicable = None
    if active.live:
        conditions.check_company(active, module)
        if not active.baked_into:
            _load_source(active, module)


def _resume(importing: str = "") -> None:
    """Look again at the undecided modules."""
    waiting = [it for it in registry.in_order() if it.undecided and it not in _deciding]
    errors: list[Exception] = []
    load(waiting, importing, errors)
    for active in waiting:
        if active.live:
            already_imported.catch_up(active)
    report.record()
    if errors:
        raise errors[0]


def _load_source(active: ActiveModule, module: Module) -> None:
    registry.watch(module.package)
    _serve_files(active, module)
    if module.runtime != "hooks" and module.has_source and active.overlay is None:
        from portkit_runtime._imports.overlay import Overlay

        active.overlay = Overlay(active, module)
    if active.added or active.overlay:
        registry.when_imported("pkgutil", pkgutil_listing.extend)


def _load_hooks(active: ActiveModule, module: Module) -> None:
    if not active.live:
        return
    if module.runtime == "overlay":
        if not module.has_source and not module.requires:
            report.warn(f"{module.name} has no hooks.py, patches, rules or files/")
        return
    name = f"{_make_package(module)}.hooks"
    active.declared = False
    delivery.run_declaring(active, None, lambda: importlib.import_module(name))
    active.declared = True
    _refuse_second_replacement(active)


def unload(active: ActiveModule) -> None:
    """Forget the module's Python, so that activating it again reads it again."""
    package = _packages.pop(active.name, None)
    for name, module in sys.modules.copy().items():
        origin = getattr(_compat.spec_of(module), "origin", None) or ""
        served = name in active.added and active.module and origin.startswith(active.module.path)
        if served or (package and is_within(name, package)):
            del sys.modules[name]
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)


def _serve_files(active: ActiveModule, module: Module) -> None:
    for path in module.files:
        place = layout.installed_path(path, module.package)
        name = layout.import_name(place.path)
        if name and not layout.is_aside(place, module.package):
            active.added[name] = path
            registry.watch(name)


def _make_package(module: Module) -> str:
    """Create the package under `portkit_patches` that holds the module's own Python."""
    if module.name in _packages:
        return _packages[module.name]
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


def _refuse_second_replacement(active: ActiveModule) -> None:
    """Fail the module now if it replaces what another does, and neither may stand down."""
    taken: dict[str, registry.Hook] = {}
    for other in (*(each for each in registry.in_order() if each is not active), active):
        if not other.live or any(hook.kind == "already_upstream" for hook in other.hooks):
            continue
        for hook in other.hooks:
            if hook.kind in ("replace", "assign", "stand_in") and hook.unless is None:
                first = taken.setdefault(hook.label, hook)
                if first is not hook and other is active:
                    fail(active, hook, first.clash())
                    return
