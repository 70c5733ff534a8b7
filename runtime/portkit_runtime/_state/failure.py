"""What happens when a module cannot be delivered: the program stops, unless told to go on."""

from __future__ import annotations

import os
import sys

from portkit_runtime._compat import forget_compiled, is_held
from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.selection import with_way_off
from portkit_runtime._format.states import APPLIED, FAILED, WAITING
from portkit_runtime._format.variables import ON_ERROR, VERIFYING
from portkit_runtime._state import registry, report
from portkit_runtime._state.registry import ActiveModule, Hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def only_warns() -> bool:
    value = os.environ.get(ON_ERROR) or "stop"
    if value not in ("stop", "warn"):
        raise PatchError(f"{ON_ERROR} is {value!r}", "Set it to stop or warn.")
    return value == "warn"


def fail(active: ActiveModule, hook: Hook | None, cause: BaseException) -> None:
    """Take back the whole module, then warn, stop or raise."""
    message, hint = explain(cause)
    way_out = with_way_off(hint, active.name) if active.module else hint
    if hook:
        error = PatchError(f"{active.name}: {hook.label}: {message}", way_out)
    elif isinstance(cause, Misfit):
        error = PatchError(message, way_out)  # A source change names its module itself.
    else:
        error = PatchError(f"{active.name}: {message}", way_out)
    error.__cause__ = None if isinstance(cause, PatchError) else cause
    active.error = error
    withdraw(active, WAITING)
    if hook:
        hook.state, hook.reason = FAILED, message
    report.record()
    if not only_warns():
        raise_failure(active)
    report.say(f"warning: {error.message}; going on without {active.name}", way_out)
    for other in registry.in_order():
        if other.live and other.module and active.name in other.module.requires:
            fail(other, None, PatchError(f"requires {active.name}, which failed"))


def fail_in_verify(active: ActiveModule, hook: Hook | None, problem: PatchError) -> None:
    """Fail the module under `portkit verify` alone, for a fault that a program may never meet."""
    if os.environ.get(VERIFYING) and active.live:
        problem.message = f"{problem.message}. {problem.hint}".removesuffix(".")
        fail(active, hook, problem)


def raise_failure(active: ActiveModule) -> None:
    """Raise a failed module's error. It is printed too, as programs often catch import errors."""
    assert active.error
    if active.fatal:
        stop(active.error)
    if not is_held(registry.activation_lock):
        report.say(f"error: {active.error.message}", active.error.hint)
    raise active.error from active.error.__cause__


def withdraw(active: ActiveModule, state: str) -> None:
    """Undo a module's hooks, and its overlay if none of that has run."""
    if active.undos:
        active.undo()
        forget_compiled()
    lifted = active.overlay is None or active.overlay.remove()
    for hook in active.hooks:
        if hook.state in (WAITING, APPLIED) and (lifted or hook.kind != "overlay"):
            hook.state = state


def stop(error: PatchError) -> NoReturn:
    """Print the error and end the process with status 2.

    An exception would not do: `site` prints it and goes on, and so does many an import.
    """
    try:
        report.record(error.message)
        if sys.stdout is not None:
            sys.stdout.flush()
    finally:
        try:
            if error.__cause__ is not None:
                import traceback

                traceback.print_exception(error.__cause__)
            report.say(f"error: {error.message}", error.hint)
        finally:
            os._exit(2)


def explain(cause: BaseException) -> tuple[str, str]:
    """The message and hint for any exception."""
    if isinstance(cause, PatchError):
        return cause.message, cause.hint
    return f"{type(cause).__name__}: {cause}", ""
