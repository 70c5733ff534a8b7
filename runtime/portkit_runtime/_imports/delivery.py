"""Giving each imported module the hooks that wait for it.

`_objects` is imported only when a hook applies, since most programs never import a target.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import CoroutineType, GeneratorType, ModuleType

from portkit_runtime._compat import ThreadLocal, is_loading
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.states import APPLIED, UPSTREAM, WAITING
from portkit_runtime._imports import late_imports, lazy_names
from portkit_runtime._state import registry, report
from portkit_runtime._state.failure import fail, withdraw
from portkit_runtime._state.registry import ABSENT, CHANGES, HOOKS, ActiveModule, Hook, lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Declaring(ThreadLocal):
    """The active module whose code this thread is running, which owns any hook declared."""

    active: ActiveModule | None = None
    imported: object = None
    """In an `after_import` function, the module that it was given."""


declaring = _Declaring()


def run_declaring(active: ActiveModule, imported: object, run: Callable[[], Any]) -> Any:
    """Call `run`, giving the hooks that it declares to `active`."""
    before = declaring.active, declaring.imported
    declaring.active, declaring.imported = active, imported
    try:
        return run()
    finally:
        declaring.active, declaring.imported = before


def deliver(active: ActiveModule, name: str, module: ModuleType) -> None:
    """Apply an active module's hooks on a fully imported Python module, once."""
    with lock:
        if not active.ready or active.seen.get(name) is module:
            return
        _review_early(name, module)
        active.seen[name] = module
        done = [hook for hook in active.early if hook.import_name == name]
        active.early = [hook for hook in active.early if hook.import_name != name]
    _ask_upstream(active, name, module)
    for hook in active.hooks_on(name, *HOOKS):
        if hook not in done:
            apply(hook, module)


def deliver_early(
    active: ActiveModule, name: str, module: ModuleType, only: str | None = None
) -> None:
    """Hook what a half-imported module has defined, or `only` one name, for its body to use."""
    if not active.ready or active.unanswered() or active.seen.get(name) is module:
        return
    from portkit_runtime._objects import targets

    for hook in active.hooks_on(name, *CHANGES):
        if (
            only in (None, hook.path[0])
            and hook not in active.early
            and _can_go_early(hook, module)
        ):
            try:
                undo = targets.apply(hook, module)
            except Exception:
                continue  # It is tried again, and judged, when the module is whole.
            active.early.append(hook)
            _record_applied(hook, module, undo)


def _can_go_early(hook: Hook, module: ModuleType) -> bool:
    """Whether the target is complete. A container or another module's class may yet change."""
    if hook.unless is not None or hook.new or hook.source or hook.path[0] not in vars(module):
        return False
    found = hook.look_up(module)
    if isinstance(found, type):
        return found.__module__ == hook.import_name
    return not isinstance(found, (dict, list, set))


def _review_early(name: str, module: ModuleType) -> None:
    """Undo the module's early hooks, unless every hook on it was early and is still in place.

    They are then applied again with the others, which keeps the order of hooks.
    """
    actives = registry.concerned_with(name)
    if any(active.seen.get(name) is module for active in actives):
        return
    hooks = (hook for active in actives if active.ready for hook in active.hooks_on(name, *HOOKS))
    if not all(
        hook in hook.active.early and hook.look_up(module) is hook.placed is not ABSENT
        for hook in hooks
    ):
        for active in reversed(actives):
            active.undo_early(name)


def apply(hook: Hook, module: ModuleType) -> None:
    """Apply one hook to an imported module, unless its `unless` says that upstream has it."""
    active = hook.active
    if not active.live or lazy_names.hold_back(hook, module, lambda: apply(hook, module)):
        return
    from portkit_runtime._objects import targets

    declared = len(active.hooks)
    try:
        if hook.unless is not None and hook.unless(module):
            hook.state = UPSTREAM
        elif hook.kind == "after_import":
            _record_applied(hook, module, _call_after_import(hook, module))
        else:
            if source := hook.source:
                hook.value = late_imports.with_parents_bound(
                    hook.import_name, lambda: late_imports.named_object(source)
                )
                check_callable(hook.target, hook.value)
            _record_applied(hook, module, targets.apply(hook, module))
    except Exception as error:
        imports = hook.source or (hook.kind == "after_import" and len(active.hooks) == declared)
        if not (imports and late_imports.retry_later(error, lambda: _apply_again(hook, module))):
            fail_unless_upstream(hook, error)


def check_callable(target: str, value: object) -> None:
    from portkit_runtime._objects.triton_kernels import is_kernel

    if not (callable(value) or isinstance(value, (classmethod, property)) or is_kernel(value)):
        raise PatchError(f"{target}: the hook is not a function", "Use assign() for a value.")


def _apply_again(hook: Hook, module: ModuleType) -> None:
    """Apply a hook that a circular import held up, unless its target's own import has failed."""
    name, active = hook.import_name, hook.active
    if active.ready and any(module is it for it in (sys.modules.get(name), active.seen.get(name))):
        apply(hook, module)
        report.record()


def _call_after_import(hook: Hook, module: ModuleType) -> registry.Undo:
    from portkit_runtime._objects import saved_originals

    active, name = hook.active, hook.import_name
    before = set(getattr(module, "__dict__", ()))
    undo = late_imports.with_parents_bound(
        name, lambda: run_declaring(active, module, lambda: hook.value(module))
    )
    if isinstance(undo, (GeneratorType, CoroutineType)):
        undo.close()
        raise PatchError("the function did not run", "Use `def`, and no `yield`.")
    saved_originals.look_again(active)
    known = before.union(other.path[0] for other in active.hooks_on(name, *CHANGES))
    for added, value in list(getattr(module, "__dict__", {}).items()):
        if added not in known and callable(value) and not added.startswith("_portkit"):
            report.note(
                f"{active.name}: {name} had no {added} until after_import set it, so upstream may "
                "never use it; use replace(), or assign() with new=True"
            )
    return undo if callable(undo) else lambda: None


def stand_in(hook: Hook, placeholder: ModuleType | None = None) -> None:
    from portkit_runtime._objects import stand_ins

    try:
        _record_applied(hook, hook, stand_ins.install(hook, placeholder))
    except Exception as error:
        fail_unless_upstream(hook, error)


def _record_applied(hook: Hook, imported: object, undo: registry.Undo | None) -> None:
    """Keep a hook's undo and set its state. No undo means that upstream had the value."""
    active = hook.active
    with lock:
        if undo is not None:
            active.undos.append((hook, hook.declared_for or imported, undo))
        if hook.kind in CHANGES:
            hook.placed = hook.look_up(imported)
        if active.live and active.hooked:
            hook.state = APPLIED if undo else UPSTREAM
            return
    active.undo()  # The module was withdrawn while this hook ran.


def fail_unless_upstream(hook: Hook, error: Exception) -> None:
    """Fail the module, unless an `already_upstream` test stands it down.

    A target is often missing because upstream took the change, so the tests run first.
    """
    active = hook.active
    if error is active.error:
        raise error
    if not active.live:
        return
    for question in active.unanswered():
        try:
            module = importlib.import_module(question.import_name)
        except ImportError:
            question.state = APPLIED
            continue
        if not is_loading(module):
            _ask_upstream(active, question.import_name, module)
    if active.live and active.unanswered():
        active.deferred_failure = active.deferred_failure or (hook, error)
    elif active.live:
        fail(active, hook, error)


def _ask_upstream(active: ActiveModule, name: str, module: ModuleType) -> None:
    """Run the `already_upstream` tests on this Python module."""
    for hook in active.hooks_on(name, "already_upstream"):
        if not active.live or hook.state != WAITING:
            continue
        hook.state = APPLIED
        subject: Any = module
        for attribute in hook.path:
            subject = subject if subject is ABSENT else getattr(subject, attribute, ABSENT)
        try:
            active.stood_down = subject is not ABSENT and bool(hook.value(subject))
        except Exception as error:
            fail(active, hook, error)
        if active.stood_down:
            withdraw(active, UPSTREAM)
    if active.live and active.deferred_failure and not active.unanswered():
        fail(active, *active.deferred_failure)


def forget(name: str, module: object) -> None:
    """Undo the hooks on a module that is about to be reloaded, or whose import has failed."""
    for active in reversed(registry.in_order()):
        hooked_early = any(hook.import_name == name for hook in active.early)
        if hooked_early or active.seen.get(name) is module:
            active.seen.pop(name, None)
            active.undo_early(name)
            active.undo(module)
            active.hooks = [hook for hook in active.hooks if hook.declared_for is not module]
            for hook in active.hooks_on(name, *HOOKS):
                hook.state = WAITING if hook.state == APPLIED else hook.state
