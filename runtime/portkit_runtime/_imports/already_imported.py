"""Delivering a module to what was imported, or half imported, before it became active."""

from __future__ import annotations

import sys

from portkit_runtime._compat import is_loading_elsewhere, when_loaded
from portkit_runtime._format.states import WAITING
from portkit_runtime._imports import delivery, preflight
from portkit_runtime._imports.finder import find_installed, finish
from portkit_runtime._state.registry import ActiveModule, watched


def catch_up(active: ActiveModule) -> None:
    """Do for everything already imported what the finder would have done."""
    if active.waits_for and not (active.has_begun or active.overlay):
        return  # None of its packages has been imported.
    tops = {hook.import_name.partition(".")[0] for hook in active.hooks}
    tops.add(preflight.package_of(active))
    for top in sorted(tops):
        if active.overlay and top in active.overlay.prefixes and active.overlay.creates(top):
            spec = None if top in sys.modules else find_installed(top)
            roots = spec and preflight.roots_of(spec.submodule_search_locations, spec.origin)
            preflight.prepare(active, top, roots or preflight.imported_roots(top))
        elif top in sys.modules:
            preflight.prepare(active, top, preflight.imported_roots(top))
    for hook in active.hooks:
        waits = hook.kind == "stand_in" and hook.state == WAITING
        if waits and active.live and sys.modules.get(hook.import_name) is not None:
            delivery.stand_in(hook)
    asked_first = sorted(active.hooks, key=lambda hook: hook.kind != "already_upstream")
    for name in dict.fromkeys(hook.import_name for hook in asked_first if hook.kind != "overlay"):
        deliver_if_imported(active, name)
    for name in sorted(watched & sys.modules.keys()):
        if name.partition(".")[0] in tops and not _finish_later(name):
            preflight.find_missing(active, name)


def deliver_if_imported(active: ActiveModule, name: str) -> None:
    module = sys.modules.get(name)
    if module is None:
        return
    if not _finish_later(name):
        delivery.deliver(active, name, module)
    elif not is_loading_elsewhere(name):
        delivery.deliver_early(active, name, module)


def _finish_later(name: str) -> bool:
    """If the import is under way unseen by the finder, deliver at its end and return true."""
    module = sys.modules.get(name)
    return when_loaded(
        module, lambda: finish(name) if name in sys.modules else delivery.forget(name, module)
    )
