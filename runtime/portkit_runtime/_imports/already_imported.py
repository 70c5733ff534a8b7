"""Delivering a module to what was imported, or half imported, before it became active."""

from __future__ import annotations

import sys

from portkit_runtime._activation.state import WAITING, ActiveModule, watched
from portkit_runtime._compat import when_loaded
from portkit_runtime._imports import delivery as _delivery
from portkit_runtime._imports import preflight as _preflight
from portkit_runtime._imports.finder import find_installed, finish


def catch_up(patch: ActiveModule) -> None:
    tops = {_preflight.package_of(patch), *(step.module.split(".")[0] for step in patch.steps)}
    for top in sorted(tops):
        if patch.overlay and top in patch.overlay.prefixes and patch.overlay.creates(top):
            spec = None if top in sys.modules else find_installed(top)
            roots = spec and _preflight.roots_of(spec.submodule_search_locations, spec.origin)
            _preflight.prepare(patch, top, roots or _preflight.imported_roots(top))
        elif top in sys.modules:
            _preflight.prepare(patch, top, _preflight.imported_roots(top))
    for step in patch.steps:
        waits = step.kind == "stand_in" and step.state == WAITING
        if waits and patch.live and sys.modules.get(step.module) is not None:
            _delivery.stand_in(step)
    asked_first = sorted(patch.steps, key=lambda step: step.kind != "already_upstream")
    for name in dict.fromkeys(step.module for step in asked_first if step.kind != "overlay"):
        reach(patch, name)
    for name in sorted(watched & sys.modules.keys()):
        if name.partition(".")[0] in tops and not _finish_later(name):
            _preflight.find_missing(patch, name)


def reach(patch: ActiveModule, name: str) -> None:
    module = sys.modules.get(name)
    if module is None:
        return
    if _finish_later(name):
        _delivery.deliver_early(patch, name, module)
    else:
        _delivery.deliver(patch, name, module)


def _finish_later(name: str) -> bool:
    """Whether its import is under way, having begun too early for the finder to see it."""
    module = sys.modules.get(name)
    return when_loaded(
        module, lambda: finish(name) if name in sys.modules else _delivery.forget(name, module)
    )
