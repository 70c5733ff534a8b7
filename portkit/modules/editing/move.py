"""Moving a module to another place in the series."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.errors import PortkitError
from portkit.modules.editing.stack import (
    MOST_NAMED,
    BaseFinder,
    Edited,
    Stack,
    applying_order,
    own_module,
    touched_paths,
)
from portkit.modules.folder import Update
from portkit.modules.prove import Rebuilt
from portkit.text import listed
from portkit_runtime._format.selection import Catalog

_JOIN = "Keep their order, or make them one with `portkit edit join`."


def move_module(
    finder: BaseFinder, update: Update, name: str, other: str, *, after: bool
) -> Edited:
    """Put a module just before another, or just `after` it."""
    catalog = Catalog([str(update.folder)])
    for word in (name, other):
        own_module(catalog, update, word)
    if name == other:
        raise PortkitError(f"{name} cannot move next to itself", "Name another module.")
    order = [word for word in applying_order(catalog) if word != name]
    order.insert(order.index(other) + after, name)
    place = {word: index for index, word in enumerate(order)}
    for word in order:
        for required in catalog.get(word).requires:
            if place[required] > place[word]:
                raise PortkitError(
                    f"{word} requires {required}, so it cannot come before it",
                    f"{_JOIN} If it can do without, take that out of its `requires` first.",
                )
    stack = finder.whole_stack(str(update.folder), [name])
    moved = stack.replay(order)
    if fault := reorder_fault(stack, moved, order):
        raise PortkitError(f"{name} cannot move there: {fault}", _JOIN)
    update.arrange(order)
    return stack.prove(update, moved.drafts, stack.rebuilt.tree, _JOIN)


def reorder_fault(stack: Stack, moved: Rebuilt, order: Sequence[str]) -> str | None:
    """Say why the stack does not give the same tree in a new order, if it does not."""
    drafts = stack.rebuilt.drafts
    for name, paths in moved.conflicts.items():
        before = list(drafts)[: list(drafts).index(name)]
        passed = set(before).symmetric_difference(order[: order.index(name)])
        near = [
            n for n in drafts if n in passed and touched_paths(stack.repo, drafts[n]) & {*paths}
        ]
        if near:
            return (
                f"{name} and {listed(near, MOST_NAMED)} change the same lines of "
                f"{listed(paths, MOST_NAMED)}"
            )
        break
    return moved.fault(stack.repo, stack.rebuilt.tree)
