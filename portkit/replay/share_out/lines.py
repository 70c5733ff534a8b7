"""Giving each edited line of one text file to the step that owns it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from portkit.diff.weave import NEVER, Weave, WovenLine, pair_lines


class LooseLines(NamedTuple):
    """A hunk that no step owns. It waits in the step after the last."""

    line: int
    """Where it starts in the wanted file, from 1."""
    added: list[WovenLine]
    removed: list[WovenLine]
    nearest: int | None
    """The step whose edit of this file is closest."""

    def give_to(self, step: int) -> None:
        for line in self.added:
            line.added = step
        for line in self.removed:
            line.removed = step


def share_lines(
    weave: Weave, wanted: Sequence[bytes], spare: int, *, drafted: bool, strict: bool
) -> list[LooseLines]:
    """Make the weave end in `wanted`, and return the hunks that had to go to step `spare`.

    With `strict`, a step owns no line that was there before it just by being its neighbour.
    """
    old, loose = weave.lines, []
    lines: list[WovenLine] = []
    nearest = _nearest_steps(old)
    done = length = 0
    for stretch, new in weave.compare(wanted):
        lines += old[done : stretch.start]
        length += sum(line.stays for line in old[done : stretch.start])
        done = stretch.stop
        there = old[stretch]
        around = old[max(stretch.start - 1, 0) : stretch.start] + old[done : done + 1]
        owner = _owner(there, [] if strict and there else around)
        woven = _rewrite(there, new, owner or spare, drafted=drafted)
        if owner is None:
            added = [line for line in woven if line.added == spare]
            removed = [line for line in woven if line.removed == spare]
            near = nearest[min(stretch.start, len(old) - 1)] if old else None
            loose.append(LooseLines(length + 1, added, removed, near))
        lines += woven
        length += len(new)
    weave.lines = lines + old[done:]
    return loose


def _owner(there: list[WovenLine], around: list[WovenLine]) -> int | None:
    """Return the last step to edit a stretch, or else the only one to add the lines beside it."""
    if steps := {step for line in there for step in line.steps}:
        return max(steps)
    beside = {line.added for line in around} - {0}
    return beside.pop() if len(beside) == 1 else None


def _rewrite(
    there: list[WovenLine], new: Sequence[bytes], owner: int, *, drafted: bool
) -> list[WovenLine]:
    """Return a stretch with `new` in place of the lines that stayed to the end.

    A line that a step removed and `new` has again is never removed. A line that a step added and
    `new` lacks is never added. A new line goes to the step of the line that it replaces.
    """
    texts = set(new)
    candidates = [line for line in there if line.stays or line.text in texts]
    found = pair_lines([line.text for line in candidates], new)
    successor = {candidates[i]: j for i, j in found}
    woven: list[WovenLine] = []
    transient = set()
    step = next((line.added for line in there if line.stays and line.added), owner)
    done = 0
    for line in there:
        if (place := successor.get(line)) is not None:
            own = _step_of(line) or step
            # Lines before the first pair open its block; later ones go on from the pair above.
            woven += [WovenLine(text, step if done else own) for text in new[done:place]]
            step, done = own, place + 1
            if new[place] == line.text:
                line.removed = NEVER
                woven.append(line)
                continue
        if line.added == 0:
            line.removed = step if line.stays else line.removed
            woven.append(line)
        elif not line.stays:
            transient.add(line)
            woven.append(line)
        if place is not None:
            woven.append(WovenLine(new[place], step))
    woven += [WovenLine(text, step) for text in new[done:]]
    if drafted and not any(line.added and line.stays for line in woven):
        # Upstream's side was taken, so the earlier wordings of the vendor's have no use either.
        return [line for line in woven if line not in transient]
    return woven


def _step_of(line: WovenLine) -> int:
    return line.added if line.stays else line.removed


def _nearest_steps(lines: list[WovenLine]) -> list[int | None]:
    """Return, for each line, the step that edits the closest line."""
    edited = [(n, max(line.steps)) for n, line in enumerate(lines) if line.steps]
    if not edited:
        return [None] * len(lines)
    nearest: list[int | None] = []
    at = 0
    for n in range(len(lines)):
        if at + 1 < len(edited) and edited[at + 1][0] - n < abs(n - edited[at][0]):
            at += 1
        nearest.append(edited[at][1])
    return nearest
