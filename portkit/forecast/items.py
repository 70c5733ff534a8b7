"""The rows of a forecast: a plan's records, grouped into what applies or fails as one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from portkit.git.repo import Repo
from portkit.git.trees import edit_tree
from portkit.model import Change, Edit, Record, Result
from portkit.replay.loop import change_edits
from portkit_runtime._format.manifest import Module, load_module


@dataclass(eq=False)
class ForecastItem:
    """A commit, a pull request or a whole module."""

    name: str
    subject: str
    changes: list[Change] = field(default_factory=list)
    module: Module | None = None
    base: str | None = None
    taken: bool = False
    """The plan found that its target has this already, and so gives nothing to replay."""

    @property
    def key(self) -> tuple[object, ...]:
        """An identity that is equal for one change in the plans of different refs."""
        return self.name, *((change.base, change.tree) for change in self.changes)


def items_of(plan: Result) -> list[ForecastItem]:
    """Group a plan's records by module, and give each other change an item of its own."""
    folders = {os.path.basename(folder): folder for folder in plan.modules}
    items: dict[str, ForecastItem] = {}
    seen: Counter[str] = Counter()
    for record in plan.commits:
        if record.module in folders:
            name = record.module
            if name not in items:
                module = load_module(folders[name])
                items[name] = ForecastItem(
                    name, module.summary, module=module, base=module.base or None
                )
        elif record.change or (record.kind == "upstream" and not record.module):
            name = _name(record, seen)
            parent = record.change.parent if record.change else None
            items[name] = ForecastItem(name, record.subject, base=parent or plan.base)
        else:
            continue
        items[name].changes += [record.change] if record.change else []
        items[name].taken = record.kind in ("upstream", "excluded") and not items[name].changes
    return list(items.values())


def only_paths(repo: Repo, item: ForecastItem, paths: Collection[str]) -> ForecastItem:
    """The item, cut down to its edits of `paths`. It must hold no recipe."""
    changes = [
        only_edits(repo, change, edits)
        for change in item.changes
        if (edits := [edit for edit in change_edits(repo, change) if edit.path in paths])
    ]
    return replace(item, changes=changes)


def only_edits(repo: Repo, change: Change, edits: list[Edit]) -> Change:
    """The change, cut down to some of its edits."""
    if edits == change.edits:
        return change
    tree = edit_tree(repo, change.base, {edit.path: edit.new for edit in edits})
    return replace(change, tree=tree, edits=edits)


def _name(record: Record, seen: Counter[str]) -> str:
    name = f"pr-{record.pull_request}" if record.pull_request else record.source or record.subject
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}.{seen[name]}"
