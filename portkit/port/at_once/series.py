"""Building the series of commits that ends in the resolved tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portkit.commit_message import EMPTIED_TRAILER, SOURCE_TRAILER
from portkit.conflicts.file import text_of
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, entry_at, parent_folders
from portkit.model import Edit, Merge, Progress, Record, Resolution, Result
from portkit.port.at_once.draft import Guessed, draft_changes
from portkit.replay.loop import accept, leave_out, prefetch_versions
from portkit.replay.patching import content_of
from portkit.replay.recipes import rewrite_file
from portkit.replay.share_out.series import Unowned, share_out
from portkit.text import listed
from portkit_runtime._format.lines import split_lines

Draft = dict[int, Guessed]
"""By the index of the record."""
_MOST_NAMED = 3


def draft_plan(repo: Repo, plan: Result, progress: Progress) -> Draft:
    """Replay the plan's changes to the end, guessing at conflicts."""
    waiting = {index: record.change for index, record in enumerate(plan.commits) if record.change}
    tree = repo.objects.tree_of(plan.onto)
    prefetch_versions(repo, (record.change for record in plan.commits), tree)
    draft = {}
    for index, step in zip(waiting, draft_changes(repo, waiting.values(), tree), strict=True):
        progress("Replaying", index, len(plan.commits))
        draft[index] = step
    return draft


def editors(repo: Repo, draft: Draft, path: str) -> list[int]:
    """Return the indexes of the records that edit `path` or conflict in it."""
    return [
        index
        for index, step in draft.items()
        if path in step.conflicted
        or entry_at(repo, step.before, path) != entry_at(repo, step.after, path)
    ]


def build_series(repo: Repo, plan: Result, draft: Draft, settled: Merge) -> None:
    """Give each record of the draft its tree, so that the last is that of `settled`."""
    steps, records = list(draft.values()), [plan.commits[index] for index in draft]
    paths = dict.fromkeys(path for step in steps for path in step.conflicted)
    strays: dict[int, list[str]] = {}

    def choose(hunk: Unowned) -> int:
        place = _likeliest(steps, hunk.path) if hunk.likeliest is None else hunk.likeliest
        if hunk.path not in paths:
            strays.setdefault(place, []).append(hunk.path)
        return place

    start, guessed = steps[0].before, [step.after for step in steps]
    shared = share_out(repo, start, guessed, settled.tree, choose=choose, drafted=paths)
    # Only a path that is a file in one step and a folder in another can be left.
    trees = [*shared.trees[:-1], settled.tree]
    befores = [start, *trees[:-1]]
    resolved = _share_resolutions(repo, steps, befores, trees, settled.resolved)
    trailers = [record.change.trailers if record.change else [] for record in records]
    for place, (record, step) in enumerate(zip(records, steps, strict=True)):
        merge = Merge(trees[place], resolved=resolved[place])
        if step.conflict and not step.conflicted and merge.tree == befores[place]:
            # It left no file to resolve, so the person may have passed over it.
            why = f"it could not be made: {'; '.join(step.conflict.messages)}"
            leave_out(record, "excluded", why)
            plan.warnings.append(
                f"{record.module or record.subject} is not on the branch, as {why}"
            )
        else:
            _accept(record, step, merge, befores[place])
        if stray := list(dict.fromkeys(strays.get(place, ()))):
            record.notes.append(f"also takes edits that had no owner: {listed(stray, _MOST_NAMED)}")
    _name_emptied(records, trailers)
    plan.warnings += _missed_by_rules(repo, records, guessed[-1], settled.tree)


def _missed_by_rules(repo: Repo, records: Sequence[Record], draft: str, tree: str) -> Iterator[str]:
    """Yield a warning for each file in which the resolution brings code that a rule would edit."""
    rules = [(r.module, r.change) for r in records if r.change and r.change.recipe]
    for path, old, new in diff_trees(repo, draft, tree) if rules else ():
        texts = [text_of(repo, entry) or b"" for entry in (old, new)]
        for module, change in rules:
            before, after = (rewrite_file(change, path, text)[1] for text in texts)
            if after > before:
                yield f"{module}: the resolution of {path} has code that its rule would rewrite"


def _name_emptied(records: Sequence[Record], trailers: Sequence[list[str]]) -> None:
    """Name the modules that are left with nothing in one commit, where `refresh` finds them."""
    made = [record for record in records if record.tree]
    present = {record.module for record in made}
    emptied = {
        record.module: EMPTIED_TRAILER + line.removeprefix(SOURCE_TRAILER)
        for record, lines in zip(records, trailers, strict=True)
        if record.cause == "resolved-away" and record.module not in present
        for line in lines
        if line.startswith(SOURCE_TRAILER)
    }
    # A commit that a resolution has changed anyway is the best place.
    carrier = max(made, key=lambda record: bool(record.resolved), default=None)
    if carrier and carrier.change:
        carrier.change.trailers += emptied.values()


def _likeliest(steps: Sequence[Guessed], path: str) -> int:
    """Return the step for an edit to a file that no step has.

    That is one that could not be made at all, or else one that conflicts in the closest folder.
    """

    folders = set(parent_folders(path))

    def claim(place: int) -> tuple[bool, int, int]:
        step = steps[place]
        if step.conflict is None:
            return False, -2 + (step.before != step.after), place
        shared = (len(folders.intersection(parent_folders(other))) for other in step.conflicted)
        return not step.conflicted, max(shared, default=0), place

    return max(range(len(steps)), key=claim)


def _share_resolutions(
    repo: Repo,
    steps: Sequence[Guessed],
    befores: Sequence[str],
    trees: Sequence[str],
    resolutions: Sequence[Resolution],
) -> list[list[Resolution]]:
    """Return, for each step, the resolutions of the files in which it conflicted or has changed.

    A file's diff is shown once, with the first of those steps.
    """
    paths = {resolution.path for resolution in resolutions}
    affected: dict[str, list[int]] = {}
    for place, step in enumerate(steps):
        old = {e.path: e for e in diff_trees(repo, step.before, step.after) if e.path in paths}
        new = {e.path: e for e in diff_trees(repo, befores[place], trees[place]) if e.path in paths}
        changed = (
            p for p in old | new if line_balance(repo, old.get(p)) != line_balance(repo, new.get(p))
        )
        for path in {*step.conflicted, *changed}:
            affected.setdefault(path, []).append(place)
    shares: list[list[Resolution]] = [[] for _ in steps]
    for resolution in resolutions:
        first, *others = affected.get(resolution.path) or [_likeliest(steps, resolution.path)]
        shares[first].append(resolution)
        for place in others:
            shares[place].append(replace(resolution, diff=""))
    return shares


def line_balance(repo: Repo, edit: Edit | None) -> tuple[Counter[bytes], Counter[bytes]] | None:
    """Return the lines that an edit adds and those that it removes, wherever they are."""
    if edit is None:
        return None
    old, new = (Counter(split_lines(content_of(repo, e) or b"")) for e in (edit.old, edit.new))
    return new - old, old - new


def _accept(record: Record, step: Guessed, merge: Merge, before: str) -> None:
    if merge.tree != before or (step.conflict is None and step.before == step.after):
        accept(record, merge if merge.tree != before else Merge(before), before)
        return
    record.resolved = merge.resolved
    why = "resolving left nothing to change" if merge.resolved else "the merge has nothing of it"
    leave_out(record, "empty", why, "resolved-away")
