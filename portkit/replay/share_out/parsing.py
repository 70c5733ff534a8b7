"""Moving edits between steps until a Python file compiles after each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from portkit.diff.weave import NEVER, Weave, WovenLine
from portkit.python.compile_worker import first_error

_NEAREST_RUNS = 4
_MOST_MOVES = 6

Move = tuple[list[WovenLine], range, int]
"""Lines, the steps whose edits of them move, and the step that they move to."""


def mend_step(weave: Weave, step: int, last: int) -> bool:
    """Make the file compile after `step`, if moving the edits near each error can do that.

    The step's own edit there waits for a later step, or else later edits, up to those of step
    `last`, come forward. Earlier steps stay as they are.
    """
    error = first_error(weave.text_after(step))
    for _ in range(_MOST_MOVES):
        if error is None:
            break
        tried = []
        for move in _moves(weave, step, last, error[0]):
            with _trying(move):
                left = first_error(weave.text_after(step))
            tried.append((left[0] if left else NEVER, move, left))
            if left is None:
                break
        # A move that only gets the compiler further leaves another error for the next round.
        reached, move, left = max(tried, key=lambda trial: trial[0])
        if reached <= error[0]:
            return False
        _make(move)
        error = left
    return error is None


def _moves(weave: Weave, step: int, last: int, error_line: int) -> Iterator[Move]:
    """Yield the moves that could mend an error, the smallest and closest first."""
    numbers, number = {}, 1
    for line in weave.lines:
        numbers[line] = number
        number += line.added <= step < line.removed
    runs = sorted(
        weave.edited_runs(),
        key=lambda run: max(numbers[run[0]] - error_line, error_line - numbers[run[-1]], 0),
    )
    open_runs = [run for run in runs if any(step <= s <= last for s in _steps(run))]
    for run in open_runs[:_NEAREST_RUNS]:
        steps = _steps(run)
        if later := sorted(other for other in steps if step < other <= last):
            if step in steps:
                yield run, range(step, step + 1), later[0]
            yield run, range(step + 1, later[0] + 1), step
            if later[1:]:
                yield run, range(step + 1, last + 1), step
    own = [line for run in open_runs if step in _steps(run) for line in run]
    yield own, range(step + 1, last + 1), step


def _steps(run: list[WovenLine]) -> set[int]:
    return {step for line in run for step in line.steps}


def _make(move: Move) -> None:
    lines, steps, to = move
    for line in lines:
        line.added = to if line.added in steps else line.added
        line.removed = to if line.removed in steps else line.removed


@contextmanager
def _trying(move: Move) -> Iterator[None]:
    before = [(line, line.added, line.removed) for line in move[0]]
    _make(move)
    yield
    for line, added, removed in before:
        line.added, line.removed = added, removed
