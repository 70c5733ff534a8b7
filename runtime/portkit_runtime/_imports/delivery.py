"""Giving each imported module the hooks that wait for it."""

from __future__ import annotations

import _thread
import importlib
from types import CoroutineType, GeneratorType, ModuleType

from portkit_runtime._activation import state as _state
from portkit_runtime._activation.failure import fail, withdraw
from portkit_runtime._activation.state import (
    ABSENT,
    APPLIED,
    CHANGES,
    HOOKS,
    UPSTREAM,
    WAITING,
    ActiveModule,
    Hook,
    lock,
)
from portkit_runtime._compat import is_loading
from portkit_runtime._format.errors import PatchError
from portkit_runtime._typing import Any, Callable


class _Declaring(_thread._local):
    """Whose code this thread is running, and so whose hooks it declares."""

    patch: ActiveModule | None = None
    imported: object = None
    """In an `after_import` function, the module that it was given."""


declaring = _Declaring()


def on_behalf(patch: ActiveModule, imported: object, run: Callable[[], Any]) -> Any:
    before = declaring.patch, declaring.imported
    declaring.patch, declaring.imported = patch, imported
    try:
        return run()
    finally:
        declaring.patch, declaring.imported = before


def deliver(patch: ActiveModule, name: str, module: ModuleType) -> None:
    """Apply a patch's hooks on a module that has just been imported, or long since."""
    with lock:
        if not patch.ready or patch.seen.get(name) is module:
            return
        _review_early(name, module)
        patch.seen[name] = module
        done = [step for step in patch.early if step.module == name]
        patch.early = [step for step in patch.early if step.module != name]
    _ask_upstream(patch, name, module)
    for step in patch.steps_on(name, *HOOKS):
        if step not in done:
            apply(step, module)


def deliver_early(
    patch: ActiveModule, name: str, module: ModuleType, only: str | None = None
) -> None:
    """Hook what a half-imported module has defined, or `only` one name, for the rest to use."""
    from portkit_runtime._objects import targets as _targets

    if not patch.ready or patch.unanswered() or patch.seen.get(name) is module:
        return
    for step in patch.steps_on(name, *CHANGES):
        if only in (None, step.path[0]) and step not in patch.early and _can_go_early(step, module):
            try:
                undo = _targets.apply(step, module)
            except Exception:
                continue  # It is tried again, and judged, when the module is whole.
            patch.early.append(step)
            _keep(step, module, undo)


def _can_go_early(step: Hook, module: ModuleType) -> bool:
    """Not for a table that may yet be filled, nor another module's class that may be extended."""
    if step.unless is not None or step.new or step.path[0] not in vars(module):
        return False
    found = step.look_up(module)
    if isinstance(found, type):
        return found.__module__ == step.module
    return not isinstance(found, (dict, list, set))


def _review_early(name: str, module: ModuleType) -> None:
    """Early hooks stay if they are all that there is and all in place; else all start again."""
    patches = _state.in_order()
    if any(patch.seen.get(name) is module for patch in patches):
        return
    steps = (step for patch in patches if patch.ready for step in patch.steps_on(name, *HOOKS))
    if not all(
        step in step.patch.early and step.look_up(module) is step.placed is not ABSENT
        for step in steps
    ):
        for patch in reversed(patches):
            patch.undo_early(name)


def apply(step: Hook, module: ModuleType) -> None:
    patch = step.patch
    if not patch.live:
        return
    try:
        if step.unless is not None and step.unless(module):
            step.state = UPSTREAM
        elif step.kind == "after_import":
            undo = on_behalf(patch, module, lambda: step.value(module))
            if isinstance(undo, (GeneratorType, CoroutineType)):
                undo.close()
                raise PatchError("the function did not run", "Use `def`, and no `yield`.")
            _keep(step, module, undo if callable(undo) else lambda: None)
        else:
            from portkit_runtime._objects import targets as _targets

            _keep(step, module, _targets.apply(step, module))
    except Exception as error:
        fail_unless_upstream(step, error)


def stand_in(step: Hook, placeholder: ModuleType | None = None) -> None:
    from portkit_runtime._objects import stand_ins as _stand_ins

    try:
        _keep(step, step, _stand_ins.install(step, placeholder))
    except Exception as error:
        fail_unless_upstream(step, error)


def _keep(step: Hook, imported: object, undo: _state.Undo | None) -> None:
    patch = step.patch
    with lock:
        if undo is not None:
            patch.undos.append((step, step.owner or imported, undo))
        if step.kind in CHANGES:
            step.placed = step.look_up(imported)
        if patch.live and patch.hooked:
            step.state = APPLIED if undo else UPSTREAM
            return
    patch.undo()  # The module was withdrawn while this step ran.


def fail_unless_upstream(step: Hook, error: Exception) -> None:
    """A target is often missing because upstream took the change, so that is asked first."""
    patch = step.patch
    if error is patch.error:
        raise error
    if not patch.live:
        return
    for question in patch.unanswered():
        try:
            module = importlib.import_module(question.module)
        except ImportError:
            question.state = APPLIED
            continue
        if not is_loading(module):
            _ask_upstream(patch, question.module, module)
    if patch.live and patch.unanswered():
        patch.doubt = patch.doubt or (step, error)
    elif patch.live:
        fail(patch, step, error)


def _ask_upstream(patch: ActiveModule, name: str, module: ModuleType) -> None:
    for step in patch.steps_on(name, "already_upstream"):
        if not patch.live or step.state != WAITING:
            continue
        step.state = APPLIED
        subject: Any = module
        for attribute in step.path:
            subject = subject if subject is ABSENT else getattr(subject, attribute, ABSENT)
        try:
            patch.stood_down = subject is not ABSENT and bool(step.value(subject))
        except Exception as error:
            fail(patch, step, error)
        if patch.stood_down:
            withdraw(patch, UPSTREAM)
    if patch.live and patch.doubt and not patch.unanswered():
        fail(patch, *patch.doubt)


def forget(name: str, module: object) -> None:
    """Undo the hooks on a module that is about to be reloaded, or whose import has failed."""
    for patch in reversed(_state.in_order()):
        if patch.seen.get(name) is module or any(step.module == name for step in patch.early):
            patch.seen.pop(name, None)
            patch.undo_early(name)
            patch.undo(module)
            patch.steps = [step for step in patch.steps if step.owner is not module]
            for step in patch.steps_on(name, *HOOKS):
                step.state = WAITING if step.state == APPLIED else step.state
