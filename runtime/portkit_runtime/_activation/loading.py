"""Reading a module's added files, overlay and `hooks.py` into the registry."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

from portkit_runtime import _compat
from portkit_runtime._activation import circular, conditions, foresight
from portkit_runtime._format import layout
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._imports import already_imported, delivery, late_imports
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail, fail_in_verify
from portkit_runtime._state.registry import ActiveModule, Hook, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_Stage = Callable[[ActiveModule, Module], None]
NAMESPACE = "portkit_patches"
_DATA = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".txt", ".jinja", ".so")
_packages: dict[str, str] = {}
"""The package that holds each loaded module's own Python, by the module's name."""
_deciding: set[ActiveModule] = set()
"""The modules that an import made by a probe must not start on a second time."""
_cut_short: set[str] = set()
"""The import name of each `hooks.py` that was being run by a thread which a fork left behind."""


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
    applying = [active for active in added if active.live]
    if not importing:
        _run_stage(applying, _put_off_hooks, errors)
    _run_stage(_with_required([it for it in applying if not it.waits_for]), _load_hooks, errors)


def load_hooks_now(actives: list[ActiveModule], errors: list[Exception] | None = None) -> None:
    """Run each `hooks.py` that was put off, and deliver it to what is imported already."""
    waiting = _with_required([it for it in actives if it.waits_for or it in circular.held])
    _run_stage(waiting, _load_hooks, errors)
    for active in waiting:
        if active.ready:
            already_imported.catch_up(active)
    # One of them may have imported the package of a module that requires it.
    held_up = [it for it in registry.in_order() if any(top in sys.modules for top in it.waits_for)]
    if held_up := [it for it in held_up if it.live and not it.has_begun and _may_run(it)]:
        load_hooks_now(held_up, errors)


def _may_run(active: ActiveModule) -> bool:
    """Whether no module that it requires is in the middle of its own `hooks.py`."""
    names = active.module.requires if active.module else ()
    required = (registry.active_modules[name] for name in names if name in registry.active_modules)
    return all(it.declared or not it.live for it in required)


def _with_required(actives: list[ActiveModule]) -> list[ActiveModule]:
    """These modules, after those that they require whose `hooks.py` has yet to run."""
    if not actives:
        return []
    wanted = {active.name for active in actives}
    for active in reversed(registry.in_order()):
        if active.name in wanted and active.module:
            wanted.update(active.module.requires)
    return [
        it for it in registry.in_order() if it in actives or (it.name in wanted and it.waits_for)
    ]


def _put_off_hooks(active: ActiveModule, module: Module) -> None:
    """At start-up, leave `hooks.py` until one of its packages is imported, if they are known."""
    if not active.at_start_up or module.runtime == "overlay":
        return
    if (targets := foresight.foresee(module)) is None:
        return
    tops = {foresight.top_of(it) for it in (module.package, *(it for _, it in targets)) if it}
    if not tops or not tops.isdisjoint(sys.modules):
        return
    active.declared, active.waits_for = False, tops
    active.foreseen = [Hook(active, kind, target) for kind, target in targets]
    for name in tops.union(hook.import_name for hook in active.foreseen) - registry.watched:
        registry.watch(name)
    registry.before_import.update(dict.fromkeys(tops, _resume))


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
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not active.at_start_up:
            raise  # The caller of `activate` may swallow a PatchError, but not this.
        if any(error is other.error for other in registry.in_order()):
            raise
        active.undecided = False
        fail(active, None, error)


def _decide(active: ActiveModule, module: Module, importing: str) -> None:
    """Settle whether the module applies, if that can be told now, and if so load its source."""

    def load_probe(name: str) -> Any:
        return late_imports.named_object(_make_package(module) + name if name[0] == "." else name)

    reason = conditions.why_not_wanted(module)
    holder = ""
    if module.has_source:
        from portkit_runtime._activation import baked_wheels
        from portkit_runtime._format.baked import replaces_hooks

        holder = baked_wheels.package_holding(module)
    # Until start-up ends, another copy of the package may yet come before the baked one.
    is_early = active.at_start_up and holder not in ("", importing) and holder not in sys.modules
    if not reason and (is_early or conditions.must_wait(active, module, importing)):
        top = holder or module.package.partition(".")[0]
        registry.watch(top)
        registry.before_import[top] = _resume
        return
    if not reason and circular.wait_for(foresight.probe_imports(module), _resume):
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
    """Look again at the undecided modules, and run each `hooks.py` that waits for `importing`."""
    waiting = [it for it in registry.in_order() if it.undecided and it not in _deciding]
    errors: list[Exception] = []
    due = [it for it in registry.in_order() if importing in it.waits_for]
    if not waiting and not due:
        return
    load(waiting, importing, errors)
    load_hooks_now(due, errors)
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
        from portkit_runtime._imports import pkgutil_listing

        registry.when_imported("pkgutil", pkgutil_listing.extend)


def _load_hooks(active: ActiveModule, module: Module) -> None:
    if not active.live:
        return
    if module.runtime == "overlay":
        if not module.has_source and not module.requires:
            report.warn(f"{module.name} has no hooks.py, patches, rules or files/")
        return
    if circular.is_still_held(active) or (active.waits_for and not _may_run(active)):
        return
    name = f"{_make_package(module)}.hooks"
    if name in _cut_short:
        raise PatchError(
            "this process was forked while another thread was running hooks.py",
            "Import the patched packages before you fork.",
        )
    active.declared, active.has_begun, active.foreseen = False, True, []
    if not _import_hooks(active, module, name):
        return
    expected, active.declared, active.waits_for = active.waits_for, True, set()
    for hook in active.hooks if expected else ():
        if hook.kind != "overlay" and foresight.top_of(hook.target) not in expected:
            problem = "is declared outside the module's folder, so its import is not waited for"
            fail_in_verify(active, hook, PatchError(problem, "Declare it in hooks.py."))
    _refuse_second_replacement(active)


def _import_hooks(active: ActiveModule, module: Module, name: str) -> bool:
    """Run `hooks.py`, or hold it back until a circular import ends. Return whether it has ended."""

    def hold(names: list[str]) -> bool:
        if awaited := circular.wait_for(names, resume):
            circular.held[active] = awaited
        return bool(awaited)

    def resume() -> None:
        load_hooks_now([active])
        report.record()

    circular.held.pop(active, None)
    if name not in sys.modules and circular.may_wait():
        inherited = [
            it for other, it in circular.held.copy().items() if other.name in module.requires
        ]
        if hold(inherited + foresight.hooks_imports(module)):
            return False
    declared = len(active.hooks)
    try:
        # Where another thread is running the file, the import waits for it.
        hooks = delivery.run_declaring(active, None, lambda: importlib.import_module(name))
    except (ImportError, AttributeError) as error:
        if len(active.hooks) == declared and hold(late_imports.half_imported(error)):
            return False
        raise
    # If it is still loading, this file's own import of a target has led back here.
    return not _compat.is_loading(hooks)


def _note_lost_threads() -> None:
    """In a forked child, note each `hooks.py` that can now never reach its end."""
    names = (f"{package}.hooks" for package in _packages.values())
    _cut_short.update(filter(_compat.is_loading_elsewhere, names))


os.register_at_fork(after_in_child=_note_lost_threads)


def unload(active: ActiveModule) -> None:
    """Forget the module's Python, so that activating it again reads it again."""
    circular.held.pop(active, None)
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
    if module.runtime == "hooks":
        _object_to_data_files(active, module)


def _object_to_data_files(active: ActiveModule, module: Module) -> None:
    """Object to added data with no added code beside it, as upstream looks in its own folder."""
    beside = tuple(path.rpartition("/")[0] + "/" for path in active.added.values())
    for path in module.files:
        place = layout.installed_path(path, module.package)
        inside = place.top == module.package.partition(".")[0]
        unseen = path.endswith(_DATA) and not path.startswith(beside)
        if inside and unseen and not layout.is_aside(place, module.package):
            hint = "Ship it with `portkit bake`, or hook the code that reads it."
            fail_in_verify(
                active, None, PatchError(f"upstream cannot see {path} at run time", hint)
            )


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
    taken: dict[str, Hook] = {}
    for other in (*(each for each in registry.in_order() if each is not active), active):
        if not other.live or any(hook.kind == "already_upstream" for hook in other.hooks):
            continue
        for hook in other.hooks:
            if hook.kind in ("replace", "assign", "stand_in") and hook.unless is None:
                first = taken.setdefault(hook.label, hook)
                if first is not hook and other is active:
                    fail(active, hook, first.clash())
                    return
