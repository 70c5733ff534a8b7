"""Finding the hooks and overlays that are not in effect, although nothing has failed."""

from __future__ import annotations

import gc
import sys
from types import FunctionType, ModuleType

from portkit_runtime._compat import is_lazy, is_loading, spec_of
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.states import APPLIED, FAILED, WAITING
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail
from portkit_runtime._state.registry import ABSENT, CHANGES, ActiveModule, Hook, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_LEVELS = 6
_MOST_OBJECTS = 10_000
_REBOUND = "was rebound after it was patched, so the hook no longer runs"
_HOOK_THE_NEW = "Hook what it is now bound to, or declare the hook after_import of the rebinder."


def check_package(active: ActiveModule, package: str) -> None:
    """Fail the module if a package's `__init__` has rebound something that was hooked."""
    for hook in active.hooks:
        inside = hook.import_name != package and is_within(hook.import_name, package)
        if active.ready and inside and hook.kind in CHANGES and _is_displaced(hook):
            fail(active, hook, PatchError(_REBOUND, _HOOK_THE_NEW))


def check_all() -> None:
    """Look for rebound and bypassed targets, for `status` and at exit.

    A rebinding only warns here, as it may be a test's own mock.
    """
    actives = registry.in_order()
    # While one `hooks.py` runs, those that require it are behind their imports for good reason.
    settled = not any(it.live and it.has_begun and not it.declared for it in actives)
    try:
        for active in actives:
            put_off = [hook for hook in active.foreseen if hook.import_name in sys.modules]
            for hook in (*active.hooks, *put_off):
                is_put_off = settled and active.live and hook in put_off
                if active.ready and hook.kind in ("wrap", "replace"):
                    _note_displacement(hook)
                if (active.ready or is_put_off) and _was_bypassed(hook):
                    problem = PatchError(
                        "was loaded without Python's importers, and ran unpatched",
                        "Import it by name, and not with spec_from_file_location.",
                    )
                    fail(active, hook, problem)
    except PatchError:
        return  # It has been printed, and the module is listed as failed.
    report.record()


def _note_displacement(hook: Hook) -> None:
    displaced = _is_displaced(hook)
    if displaced and hook.state == APPLIED:
        hook.state, hook.reason = FAILED, _REBOUND
        hook.rebound = True
        report.warn(f"{hook.active.name}: {hook.label}: {_REBOUND}", _HOOK_THE_NEW)
    elif not displaced and hook.rebound:
        hook.state, hook.reason = APPLIED, None
        hook.rebound = False


def _is_displaced(hook: Hook) -> bool:
    module = hook.active.seen.get(hook.import_name)
    if module is None or hook.placed is ABSENT or hook.state not in (APPLIED, FAILED):
        return False
    now = hook.look_up(module)
    if now is hook.placed or now is ABSENT:
        return False
    return not _leads_to(now, hook, module)


def _was_bypassed(hook: Hook) -> bool:
    """Whether the target was loaded from its file without the finder seeing it."""
    module = sys.modules.get(hook.import_name)
    return (
        hook.state == WAITING
        and hook.kind != "already_upstream"
        and getattr(spec_of(module), "has_location", False)
        and hook.active.seen.get(hook.import_name) is not module
        and not is_loading(module)
        and not is_lazy(module)
    )


def _leads_to(new: object, hook: Hook, module: object) -> bool:
    """Whether `new`, now at the hook's target, holds or names what the hook left there."""
    from portkit_runtime._objects.rebind import same

    if same(new, hook.placed):
        return True
    # A descriptor is reached through its function, and a saved original is often kept beside it.
    inside = [] if isinstance(hook.placed, FunctionType) else _inside(hook.placed)
    wanted = {id(hook.placed), *(id(it) for it in inside if isinstance(it, FunctionType))}
    owners = [module, vars(module).get(hook.path[0])]
    level = [new]
    seen: set[int] = set()
    for _ in range(_MOST_LEVELS):
        level = [value for value in level if id(value) not in seen][:_MOST_OBJECTS]
        seen.update(map(id, level))
        names = (it.__code__.co_names for it in level if isinstance(it, FunctionType))
        if wanted & seen or (len(hook.path) > 1 and any("super" in used for used in names)):
            return True
        level = [it for value in level for it in (*_inside(value), *_named(value, owners))]
    return False


def _inside(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        own = (value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value))
        return [inner for part in own for inner in gc.get_referents(part)]
    if isinstance(value, type):
        return list(value.__bases__)
    return [] if isinstance(value, ModuleType) else gc.get_referents(value)


def _named(value: object, owners: list[object]) -> list[Any]:
    if not isinstance(value, FunctionType):
        return []
    from portkit_runtime._objects.methods import names_in

    spaces = [value.__globals__, *(getattr(owner, "__dict__", {}) for owner in owners)]
    return [space[name] for name in names_in(value.__code__) for space in spaces if name in space]
