"""Spreading a function of many items over the machine's cores."""

from __future__ import annotations

import gc
import os
import pickle
import shutil
import signal
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from threading import Thread
from typing import IO, Generic, NoReturn, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_WORTH_A_PROCESS = 0.03
_MOST_HELPERS = 7
_RUNS_FOR_A_CORE = 32
_MOST_BATCHES = 256
"""A batch is named by one byte, so that no two processes can each read a part of its name."""


def spread(function: Callable[[T], R], items: Sequence[T], seconds: float) -> list[R]:
    """`function` of each item, in order. See `Spread` for what it may do."""
    return Spread(function, items, seconds).results()


def spread_runs(
    function: Callable[[Sequence[T]], list[R]], items: Sequence[T], seconds: float
) -> list[R]:
    """Like `spread`, for a function of a run of items, when neighbours share work."""
    size = len(items) // (_RUNS_FOR_A_CORE * _cores()) + 1
    runs = [items[at : at + size] for at in range(0, len(items), size)]
    return [result for results in spread(function, runs, seconds) for result in results]


class Spread(Generic[T, R]):
    """Starts on the items in forked processes, while the caller is free to do something else.

    `seconds` is a guess at the whole cost on one core; little work starts no process. `function`
    may use the repository, but a helper has none of the caller's open files, and the objects that
    it writes are lost. Its results must pickle. Whatever is not delivered, the caller works out
    again in order, so it raises the first item's exception as a plain loop would.
    """

    def __init__(self, function: Callable[[T], R], items: Sequence[T], seconds: float) -> None:
        self._function = function
        self._items = items
        self._batches = min(len(items), _MOST_BATCHES)
        self._helpers: dict[int, IO[bytes]] = {}
        self._queue: int | None = None
        self._pipe_ends: list[int] = []
        self._folder: str | None = None
        """For the helpers' temporary files, as they end without cleaning up."""
        worth = int(seconds / _SECONDS_WORTH_A_PROCESS)
        if (helpers := min(_cores() - 1, worth, len(items), _MOST_HELPERS)) > 0:
            try:
                self._start(helpers)
            except OSError:
                pass  # Out of processes or memory, the caller does it all.
            except BaseException:
                self.close()
                raise

    def results(self) -> list[R]:
        """Join in until nothing is left, and give every result in the items' order."""
        done: dict[int, R] = {}
        try:
            with suppress(Exception):  # An earlier item may have failed in a helper.
                done.update(self._work())
            for pid, answer in list(self._helpers.items()):
                with answer, suppress(ChildProcessError):
                    status = os.waitpid(pid, 0)[1]
                    del self._helpers[pid]
                    if status == 0:
                        answer.seek(0)
                        done.update(pickle.load(answer))
        finally:
            self.close()
        return [
            done[at] if at in done else self._function(item) for at, item in enumerate(self._items)
        ]

    def close(self) -> None:
        """Stop the helpers, if the results are no longer wanted."""
        while self._helpers:
            pid, answer = self._helpers.popitem()
            with answer, suppress(ChildProcessError):
                if os.waitpid(pid, os.WNOHANG) == (0, 0):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
        self._queue = None
        while self._pipe_ends:
            os.close(self._pipe_ends.pop())
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self, helpers: int) -> None:
        self._folder = tempfile.mkdtemp(prefix="portkit-")
        lifeline, _ = self._pipe_ends = list(os.pipe())
        self._queue, feed = os.pipe()
        self._pipe_ends.append(self._queue)
        os.write(feed, bytes(range(self._batches)))
        os.close(feed)
        # Ctrl-C just after a fork must not send a helper through the caller's clean-up.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            for _ in range(helpers):
                answer = tempfile.TemporaryFile()  # noqa: SIM115
                # Python warns if there is another thread. A helper takes none of its locks.
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", DeprecationWarning)
                    pid = os.fork()
                    if pid == 0:
                        self._help(self._queue, lifeline, answer, mask)
                self._helpers[pid] = answer
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _work(self) -> Iterator[tuple[int, R]]:
        while self._queue is not None and (batch := os.read(self._queue, 1)):
            for at in range(batch[0], len(self._items), self._batches):
                yield at, self._function(self._items[at])

    def _help(self, queue: int, lifeline: int, answer: IO[bytes], mask: Iterable[int]) -> NoReturn:
        status = 1
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            gc.freeze()  # Walking the caller's objects would copy every page of them.
            _let_go_of_files((queue, lifeline, answer.fileno()))
            tempfile.tempdir = self._folder
            Thread(target=_end_with_caller, args=[lifeline], daemon=True).start()
            pickle.dump(dict(self._work()), answer)
            answer.flush()
            status = 0
        finally:
            os._exit(status)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _let_go_of_files(kept: Collection[int]) -> None:
    """Put the null device in place of every other open file, such as the caller's lock.

    If they were closed, new files would get their numbers, and with those any stray warning.
    """
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/dev/fd"))}.difference(kept, [null]):
        os.dup2(null, descriptor)


def _end_with_caller(lifeline: int) -> NoReturn:
    """Wait for the pipe to close, as it does even if the caller is killed, and end the process."""
    os.read(lifeline, 1)
    os._exit(1)
