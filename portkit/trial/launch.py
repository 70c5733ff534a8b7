"""Running a user's command with modules active, and otherwise as if it were run directly."""

from __future__ import annotations

import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from portkit.errors import PortkitError
from portkit.trial.process_reports import Process, environment, gather
from portkit_runtime._format.manifest import Module

_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_PASSED_ON = {
    *_FROM_KEYBOARD,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
}
_SI_KERNEL = 0x80


class Run(NamedTuple):
    """How a command ended, and what its processes reported."""

    exit_code: int
    """128 plus the signal's number if one ended the command, as a shell gives it."""
    processes: list[Process] | None
    """None where nothing is writable, so that they had nowhere to report."""


def launch(
    modules: Sequence[Module],
    command: Sequence[str],
    *,
    need_report: bool,
    keep_stdout: bool,
    off: Sequence[str] = (),
) -> Run:
    """Run the command with the modules active. With `keep_stdout`, its output goes to stderr."""
    with ExitStack() as stack:
        try:
            scratch = tempfile.TemporaryDirectory(prefix="portkit-", ignore_cleanup_errors=True)
            folder = stack.enter_context(scratch)
        except OSError as error:
            if need_report:
                raise PortkitError(
                    f"the processes have nowhere to report: {error.strerror}",
                    "Set TMPDIR to a writable folder.",
                ) from None
            folder = None
        code = _supervise(command, environment(modules, folder, off=off), keep_stdout)
        return Run(code, gather(folder) if folder else None)


def _supervise(command: Sequence[str], env: Mapping[str, str], keep_stdout: bool) -> int:
    """Run the command, pass signals on to it, and return its exit code."""
    wanted = {*_PASSED_ON, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    # Without a handler, some systems discard SIGCHLD; and if it is ignored, the exit code too.
    handler = signal.signal(signal.SIGCHLD, lambda number, frame: None)
    try:
        pid = _spawn(command, env, mask, keep_stdout)
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if (number := _next_signal(wanted)) in _PASSED_ON:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
        # What was sent to the whole group has had its effect, and the report is still to write.
        for number in signal.sigpending() & wanted:
            signal.sigwait({number})
    finally:
        signal.signal(signal.SIGCHLD, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _spawn(
    command: Sequence[str],
    env: Mapping[str, str],
    mask: set[int | signal.Signals],
    keep_stdout: bool,
) -> int:
    try:
        return os.posix_spawnp(
            command[0],
            list(command),
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)] if keep_stdout else [],
            setsigmask=mask,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these for itself.
        )
    except (OSError, ValueError) as error:
        raise PortkitError(
            f"cannot run {command[0]!r}: {getattr(error, 'strerror', None) or error}",
            "After `--`, give a program on PATH. For a script, name python first.",
        ) from None


def _next_signal(wanted: set[signal.Signals]) -> int:
    """Wait for a signal, and return its number or 0.

    Ctrl-C gives 0: the terminal sends it to the command too, and a second means `stop now`.
    """
    if not hasattr(signal, "sigtimedwait"):
        number = signal.sigwait(wanted)
        return 0 if number in _FROM_KEYBOARD and os.isatty(0) else number
    info = signal.sigtimedwait(wanted, 0.5)
    if info is None or (info.si_signo in _FROM_KEYBOARD and info.si_code == _SI_KERNEL):
        return 0
    return info.si_signo
