"""Giving each imported module the hooks that wait for it."""

from __future__ import annotations

import _thread
import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from portkit_runtime import _report, _state
from portkit_runtime._errors import PatchError
from portkit_runtime._failure import fail, withdraw
from portkit_runtime._interpreter import is_loading, spec_of
from portkit_runtime._state import ABSENT, APPLIED, HOOKS, UPSTREAM, WAITING, Patch, Step, lock
from portkit_runtime._typing import Any


class _Declaring(_thread._local):
    """Whose code this thread is running, and so whose hooks it declares."""

    patch: Patch | None = None
    imported: object = None
    """In an `after_import` function, the module that it was given."""


declaring = _Declaring()


def on_behalf(patch: Patch, imported: object, run: Callable[[], Any]) -> Any:
    before = declaring.patch, declaring.imported
    declaring.patch, declaring.imported = patch, imported
    try:
        return run()
    finally:
        declaring.patch, declaring.imported = before


def deliver(patch: Patch, name: str, module: ModuleType) -> None:
    """Apply a patch's hooks on a module that has just been imported, or long since."""
    with lock:
        if not (patch.live and patch.hooked and patch.declared) or patch.seen.get(name) is module:
            return
        patch.seen[name] = module
    if name in patch.early:
        patch.early.discard(name)
        patch.undo(module)
    _ask_upstream(patch, name, module)
    for step in patch.steps_on(name, *HOOKS):
        apply(step, module)


def deliver_early(patch: Patch, name: str, module: ModuleType) -> None:
    """Hook what a half-imported module has defined so far, for the rest of its body to use."""
    from portkit_runtime import _targets

    if _unanswered(patch) or name in patch.early or patch.seen.get(name) is module:
        return
    patch.early.add(name)
    for step in patch.steps_on(name, "wrap", "replace", "assign"):
        if step.unless is None and not step.new and step.path[0] in vars(module):
            try:
                _keep(step, module, _targets.apply(step, module))
            except PatchError:
                continue  # It is tried again, and judged, when the module is whole.


def apply(step: Step, module: ModuleType) -> None:
    patch = step.patch
    owner = step.owner or module
    if not patch.live:
        return
    try:
        if step.unless is not None and step.unless(module):
            step.state = UPSTREAM
        elif step.kind == "after_import":
            undo = on_behalf(patch, module, lambda: step.value(module))
            _keep(step, owner, undo if callable(undo) else lambda: None)
        else:
            from portkit_runtime import _targets

            _keep(step, owner, _targets.apply(step, module))
    except Exception as error:
        doubt(step, error)


def stand_in(step: Step, placeholder: ModuleType | None = None) -> None:
    from portkit_runtime import _stand_ins

    try:
        _keep(step, step, _stand_ins.install(step, placeholder))
    except Exception as error:
        doubt(step, error)


def _keep(step: Step, owner: object, undo: _state.Undo | None) -> None:
    patch = step.patch
    with lock:
        if undo is not None:
            patch.undos.append((owner, undo))
        if patch.live and patch.hooked:
            step.state = APPLIED if undo else UPSTREAM
            return
    patch.undo()  # The module was withdrawn while this step ran.


def doubt(step: Step, error: Exception) -> None:
    """A target is often missing because upstream took the change, so that is asked first."""
    patch = step.patch
    if error is patch.error:
        raise error
    if not patch.live:
        return
    for question in _unanswered(patch):
        try:
            module = importlib.import_module(question.module)
        except ImportError:
            question.state = APPLIED
            continue
        if not is_loading(module):
            _ask_upstream(patch, question.module, module)
    if patch.live and _unanswered(patch):
        patch.doubt = patch.doubt or (step, error)
    elif patch.live:
        fail(patch, step, error)


def _unanswered(patch: Patch) -> list[Step]:
    return [s for s in patch.steps if s.kind == "already_upstream" and s.state == WAITING]


def _ask_upstream(patch: Patch, name: str, module: ModuleType) -> None:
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
    if patch.live and patch.doubt and not _unanswered(patch):
        fail(patch, *patch.doubt)


def forget(name: str, module: object) -> None:
    """Undo the hooks on a module that is about to be reloaded, or whose import has failed."""
    for patch in reversed(_state.in_order()):
        if patch.seen.get(name) is module or name in patch.early:
            patch.seen.pop(name, None)
            patch.early.discard(name)
            patch.undo(module)
            patch.steps = [step for step in patch.steps if step.owner is not module]
            for step in patch.steps_on(name, *HOOKS):
                step.state = WAITING if step.state == APPLIED else step.state


def find_bypassed() -> None:
    """Fail the modules whose targets were loaded without the importer's knowledge."""
    for patch in _state.in_order():
        for step in patch.steps:
            module = sys.modules.get(step.module)
            spec = spec_of(module)
            if (
                patch.live
                and patch.hooked
                and step.state == WAITING
                and step.kind != "already_upstream"
                and getattr(spec, "has_location", False)
                and patch.seen.get(step.module) is not module
                and not is_loading(module)
                and type(module).__name__ != "_LazyModule"
            ):
                problem = PatchError(
                    "was loaded by a route that passes Python's importers by, and ran unpatched",
                    "Import it by name, and not with spec_from_file_location.",
                )
                fail(patch, step, problem)
    _report.record()
