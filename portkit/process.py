"""Run someone else's command with a time limit, and tell a failure from an inability to run."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, NamedTuple

from portkit.model import CheckOutcome

FILES = "{files}"
"""In a configured command, stands for the paths to work on."""
OUTPUT_LIMIT = 1 << 20
"""Only this many of a command's last bytes are kept."""

_GRACE_SECONDS = 2
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NO_TOOL = re.compile(r"\S*(?:python|pypy)[\w.]*: .*No module named '?([\w.]+)'?\)?")
_NOT_FOUND = re.compile(r"^\S*sh: (?:(?:line )?\d+: )?(\S+): (?:command )?not found$", re.M)
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_COLLECTION_ERROR = re.compile(r"^_+ ERROR collecting .* _+$", re.M)
_COLLECTION_STOPPED = re.compile(r"Interrupted: \d+ errors? during collection")
_START_UP_ERROR = re.compile(r"ImportError while loading conftest|Error importing plugin")
_PYTEST_TOTALS = re.compile(r"=* ?(no tests ran|\d+ \w+(?:, \d+ \w+)*) in \d[\d.]*s[ ():\d]*=*")


class CommandResult(NamedTuple):
    """How a command ended, and what it printed."""

    result: CheckOutcome
    reason: str | None
    output: str
    """Standard output and error together."""
    exit_code: int | None = None
    """None if the command never started or ran out of time."""


def run_command(
    command: str | Sequence[str],
    cwd: str,
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    is_own: Callable[[str], bool] = lambda package: False,
) -> CommandResult:
    """Run a shell line or an argument list, leaving none of its processes behind.

    `env` is the whole environment. `is_own` says whether a top-level import name belongs to the
    code under test: the lack of such a module is a failure, not a missing dependency.
    """
    arguments = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    # A file, because a pipe would stay open for as long as any background child lives.
    with tempfile.TemporaryFile() as log:
        try:
            code = _wait(arguments, cwd, timeout, env, log)
        except FileNotFoundError:
            return CommandResult("unavailable", f"{arguments[0]} is not installed", "")
        except (OSError, ValueError) as error:
            return CommandResult("unavailable", f"{arguments[0]} could not be started: {error}", "")
        log.seek(max(0, log.seek(0, os.SEEK_END) - OUTPUT_LIMIT))
        output = _COLOUR.sub("", log.read(OUTPUT_LIMIT).decode(errors="replace"))
    if code is None:
        return CommandResult("failed", f"timed out after {timeout:g} s", output)
    absent = _absent_tool(arguments, output) if code in (0, 127) else None
    if reason := absent or _why_unavailable(code, output, is_own):
        return CommandResult("unavailable", reason, output, code)
    if code == 0:
        return CommandResult("passed", None, output, code)
    reason = f"exited with status {code}" if code > 0 else f"killed by signal {-code}"
    return CommandResult("failed", reason, output, code)


def show_command(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def fill_in(
    command: str | list[str], files: Iterable[str], commits: Mapping[str, str] | None = None
) -> list[str]:
    """Return the arguments to run, with file names that no shell reads and no option resembles."""
    paths = [f"./{path}" if path.startswith(("-", "@")) else path for path in files]
    words = [command] if isinstance(command, str) else command
    for placeholder, commit in (commits or {}).items():
        words = [word.replace(placeholder, commit) for word in words]
    if isinstance(command, str):
        line = words[0].replace(f'"{FILES}"', FILES).replace(FILES, '"$@"')
        return ["/bin/sh", "-c", line, "sh", *(paths if FILES in command else [])]
    return [part for word in words for part in (paths if word == FILES else [word])]


def missing_dependencies(errors: Iterable[str], is_own: Callable[[str], bool]) -> list[str]:
    """Return the Python modules that are not installed, if that explains all of `errors`.

    Empty if any error has another cause, or names a package of the code under test.
    """
    names = set()
    for error in errors:
        found = _NO_MODULE.search(error)
        if found is None or is_own(found[1].partition(".")[0]):
            return []
        names.add(found[1])
    return sorted(names)


def _wait(
    arguments: list[str], cwd: str, timeout: float, env: Mapping[str, str] | None, log: IO[bytes]
) -> int | None:
    process = subprocess.Popen(
        arguments,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        _signal_group(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        return None
    finally:
        _signal_group(process.pid, signal.SIGKILL)
        process.wait()


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _absent_tool(arguments: list[str], output: str) -> str | None:
    """Say which tool of a shell line was not found; `tool | tee log` exits 0 all the same."""
    words = re.split(r"[\s;&|()]+", arguments[2]) if arguments[:2] == ["/bin/sh", "-c"] else []
    absent = next((tool for tool in _NOT_FOUND.findall(output) if tool in words), None)
    return absent and f"{absent} is not installed"


def _why_unavailable(code: int, output: str, is_own: Callable[[str], bool]) -> str | None:
    last = output.rstrip().rpartition("\n")[2].strip()
    if code in (126, 127):
        return last or f"the command could not be run (status {code})"
    if code in (0, 5) and _ran_no_tests(last):
        return f"pytest ran no tests ({last.strip('= ')})"
    if (tool := _NO_TOOL.fullmatch(last)) and not is_own(tool[1].partition(".")[0]):
        return f"{tool[1]} is not installed"
    if missing := missing_dependencies(_collection_errors(output), is_own):
        return f"pytest stopped at collection: no module named {', '.join(missing)}"
    return None


def _ran_no_tests(last_line: str) -> bool:
    totals = _PYTEST_TOTALS.fullmatch(last_line)
    if totals is None:
        return False
    return "passed" not in totals[1] and any(
        word in totals[1] for word in ("no tests", "skipped", "deselected")
    )


def _collection_errors(output: str) -> list[str]:
    """Return the errors that stopped pytest before any test ran."""
    if not _COLLECTION_ERROR.search(output):
        return output.rstrip().split("\n")[-1:] if _START_UP_ERROR.search(output) else []
    if not (_COLLECTION_STOPPED.search(output) or _only_errors(output)):
        return []
    sections = _COLLECTION_ERROR.split(output)[1:]
    return ["\n".join(re.findall(r"^E {2,}(\S.*)", section, re.M)) for section in sections]


def _only_errors(output: str) -> bool:
    """Whether pytest's totals show only collection errors, as with `-x` or several workers."""
    totals = _PYTEST_TOTALS.fullmatch(output.rstrip().rpartition("\n")[2].strip())
    return totals is not None and "failed" not in totals[1] and " ERROR at " not in output
