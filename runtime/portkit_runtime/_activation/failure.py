"""What happens when a module cannot be delivered: the program stops, unless told to go on."""

from __future__ import annotations

import os
import sys

from portkit_runtime._activation import report as _report
from portkit_runtime._activation import state as _state
from portkit_runtime._activation.state import APPLIED, FAILED, WAITING, ActiveModule, Hook
from portkit_runtime._compat import forget_compiled
from portkit_runtime._format.errors import PatchError
from portkit_runtime._typing import NoReturn

SETTING = "PORTKIT_ON_ERROR"


def only_warns() -> bool:
    value = os.environ.get(SETTING) or "stop"
    if value not in ("stop", "warn"):
        raise PatchError(f"{SETTING} is {value!r}", "Set it to stop or warn.")
    return value == "warn"


def fail(patch: ActiveModule, step: Hook | None, cause: BaseException) -> None:
    """Take back the whole module, then warn, stop or raise."""
    message, hint = explain(cause)
    error = PatchError(f"{patch.name}: {step.label + ': ' if step else ''}{message}", hint)
    error.__cause__ = None if isinstance(cause, PatchError) else cause
    if message.startswith(f"{patch.name}: ") and not step:
        error = PatchError(message, hint)
    patch.error = error
    withdraw(patch, WAITING)
    if step:
        step.state, step.reason = FAILED, message
    _report.record()
    if not only_warns():
        raise_failure(patch)
    _report.say(f"warning: {error.message}; going on without {patch.name}", hint)
    for other in _state.in_order():
        if other.live and other.module and patch.name in other.module.requires:
            fail(other, None, PatchError(f"requires {patch.name}, which failed"))


def raise_failure(patch: ActiveModule) -> None:
    """Raise a failed module's error. It is printed too, as imports are often tried and excused."""
    assert patch.error
    if patch.fatal:
        stop(patch.error)
    if not _state.activation_lock._is_owned():
        _report.say(f"error: {patch.error.message}", patch.error.hint)
    raise patch.error from patch.error.__cause__


def withdraw(patch: ActiveModule, state: str) -> None:
    """Undo a module's hooks, and its overlay if none of that has run."""
    if patch.undos:
        patch.undo()
        forget_compiled()
    lifted = patch.overlay is None or patch.overlay.lift()
    for step in patch.steps:
        if step.state in (WAITING, APPLIED) and (lifted or step.kind != "overlay"):
            step.state = state


def stop(error: PatchError) -> NoReturn:
    """An exception would not do: `site` prints it and goes on, and so does many an import."""
    try:
        _report.record(error.message)
        if sys.stdout is not None:
            sys.stdout.flush()
    finally:
        try:
            if error.__cause__ is not None:
                import traceback

                traceback.print_exception(error.__cause__)
            _report.say(f"error: {error.message}", error.hint)
        finally:
            os._exit(2)


def explain(cause: BaseException) -> tuple[str, str]:
    if isinstance(cause, PatchError):
        return cause.message, cause.hint
    return f"{type(cause).__name__}: {cause}", ""
