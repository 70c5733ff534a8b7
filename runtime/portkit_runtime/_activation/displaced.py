"""Finding the hooks and overlays that are not in effect, although nothing has failed."""

from __future__ import annotations

import sys

from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.failure import fail
from portkit_runtime._activation.state import (
    ABSENT,
    APPLIED,
    CHANGES,
    FAILED,
    WAITING,
    ActiveModule,
    Hook,
    is_within,
)
from portkit_runtime._compat import is_loading, spec_of
from portkit_runtime._format.errors import PatchError

_REBOUND = "was rebound after it was patched, so the hook no longer runs"
_HOOK_THE_NEW = "Hook what it is now bound to, or declare the hook after_import of the rebinder."


def after_package(patch: ActiveModule, package: str) -> None:
    """A package's `__init__` may put something else in the place of what was hooked."""
    for step in patch.steps:
        inside = step.module != package and is_within(step.module, package)
        if patch.ready and inside and step.kind in CHANGES and _is_displaced(step):
            fail(patch, step, PatchError(_REBOUND, _HOOK_THE_NEW))


def look_again() -> None:
    """For `status`, and at exit. A rebinding only warns here, as it may be a test's own mock."""
    try:
        for patch in _state.in_order():
            for step in patch.steps:
                if patch.ready and step.kind in ("wrap", "replace"):
                    _note_displacement(step)
                if patch.ready and _was_bypassed(step):
                    problem = PatchError(
                        "was loaded without Python's importers, and ran unpatched",
                        "Import it by name, and not with spec_from_file_location.",
                    )
                    fail(patch, step, problem)
    except PatchError:
        return  # It has been printed, and the module is listed as failed.
    _report.record()


def _note_displacement(step: Hook) -> None:
    displaced = _is_displaced(step)
    if displaced and step.state == APPLIED:
        step.state, step.reason = FAILED, _REBOUND
        _report.say(f"warning: {step.patch.name}: {step.label}: {_REBOUND}", _HOOK_THE_NEW)
    elif not displaced and step.reason == _REBOUND:
        step.state, step.reason = APPLIED, None


def _is_displaced(step: Hook) -> bool:
    module = step.patch.seen.get(step.module)
    if module is None or step.placed is ABSENT or step.state not in (APPLIED, FAILED):
        return False
    now = step.look_up(module)
    if now is step.placed or now is ABSENT:
        return False
    from portkit_runtime._objects.still_hooked import leads_to

    return not leads_to(now, step, module)


def _was_bypassed(step: Hook) -> bool:
    module = sys.modules.get(step.module)
    return (
        step.state == WAITING
        and step.kind != "already_upstream"
        and getattr(spec_of(module), "has_location", False)
        and step.patch.seen.get(step.module) is not module
        and not is_loading(module)
        and type(module).__name__ != "_LazyModule"
    )
