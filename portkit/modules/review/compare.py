"""What changed in the modules between two versions of a folder."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from portkit.diff.align import differences
from portkit.diff.unified import with_context
from portkit.git.commits import person
from portkit.git.repo import Repo
from portkit.modules.bases import base_commit
from portkit.modules.commits import ModuleCommit, read_module_commits
from portkit.modules.folder import out_of_place
from portkit.modules.former_names import new_names
from portkit.modules.review.compare_runs import Spot, differing_spots, mark_moved
from portkit.modules.review.runs import Run, module_runs
from portkit.modules.review.upstream_move import UpstreamMove
from portkit.modules.review.versions import FolderVersion
from portkit.text import listed, to_bytes, to_text
from portkit_runtime._format.lines import split_lines
from portkit_runtime._format.mail import plain_message
from portkit_runtime._format.manifest import MANIFEST, Module

_TITLES = {
    "taken": "upstream took",
    "resolved": "resolved",
    "changed": "changed",
    "new": "new",
    "dropped": "dropped",
    "moved": "moved",
}
_NOT_COMPARED = {"name", "path", "base", "origin", "refreshed", "patches", "hooks", "runtime"}
_NOT_COMPARED |= {"files", "files_of_patches", "formerly"}
_IDS = re.compile(r"(?m)^(?:Consolidated-from: |\(cherry picked from commit ).*\n")
_MOST_NAMED = 3


class Section(NamedTuple):
    """One difference. A line's first column says which version has it; the rest is the module's."""

    kind: str
    """A `Fate`, or `other` for a difference outside the source."""
    title: str
    lines: list[str]


@dataclass
class ModuleDiff:
    """How one module differs between two versions of a folder."""

    name: str
    change: Literal["same", "edited", "added", "removed"]
    sections: list[Section]
    summary: str
    """The differences in a few words."""
    renamed_from: str | None = None

    @property
    def text(self) -> str:
        return "".join(
            "".join(f"{line}\n" for line in (f"## {section.title}", *section.lines))
            for section in self.sections
        )


class FolderDiff(NamedTuple):
    """Every module of two versions of a folder: the new one's in order, then the removed."""

    modules: list[ModuleDiff]
    warnings: list[str]


def compare_folders(repo: Repo | None, old: FolderVersion, new: FolderVersion) -> FolderDiff:
    """Compare two versions of a folder. With no repository, upstream's part cannot be told."""
    before, after = ({module.name: module for module in side.modules} for side in (old, new))
    commits = cache(lambda path: read_module_commits(by_path[path]))
    by_path = {module.path: module for module in old.modules + new.modules}

    runs_of = cache(lambda path: module_runs(by_path[path], commits(path)))
    renamed = _renames(before, after, runs_of)
    former = {now: was for was, now in renamed.items()}
    before = {renamed.get(name, name): _with_names(it, renamed) for name, it in before.items()}

    @cache
    def move_from(base: str) -> UpstreamMove | None:
        start = repo and (base_commit(repo, base) if base else old.base)
        return UpstreamMove(repo, start, new.base) if repo and start and new.base else None

    spots: dict[str, list[Spot]] = {}
    unjudged = []
    for name in after | before:
        pair = before.get(name), after.get(name)
        was, now = (runs_of(it.path) if it else [] for it in pair)
        move = move_from(before[name].base) if name in before else None
        spots[name] = differing_spots(was, now, move)
        if move is None and any(spot.old for spot in spots[name]):
            unjudged.append(name)
    mark_moved(spots)
    moved = out_of_place([n for n in before if n in after], [n for n in after if n in before])
    diffs = []
    for name, own in spots.items():
        sections = _source_sections(own)
        was_texts, now_texts = (
            _texts(it, commits(it.path)) if it else {} for it in (before.get(name), after.get(name))
        )
        others = list(_other_sections(was_texts, now_texts)) if name in after else []
        diff = ModuleDiff(name, "same", sections + others, "", former.get(name))
        if name not in before or name not in after:
            diff.change = "added" if name in after else "removed"
        elif diff.sections or diff.renamed_from:
            diff.change = "edited"
        words = [f"renamed from {diff.renamed_from}"] if diff.renamed_from else []
        words += _counts(own) + ([s.title for s in others] if name in before else [])
        if diff.change == "same" and (move := move_from("")):
            runs = runs_of(after[name].path)
            if taken := sum(map(move.took, runs)):
                words.append(f"upstream took {taken} of the {len(runs)} that it still holds")
        diff.summary = ", ".join(words + ["has another place in the series"] * (name in moved))
        diffs.append(diff)
    warning = (
        f"upstream's commits under {listed(unjudged, _MOST_NAMED)} are not known here, so what "
        "upstream took or changed reads as our own change; fetch them, or give the module a `base`"
    )
    return FolderDiff(diffs, [warning] if unjudged else [])


def _renames(
    before: Mapping[str, Module], after: Mapping[str, Module], runs_of: Callable[[str], list[Run]]
) -> dict[str, str]:
    """Map old names to new ones, by `formerly`, or else by edits that no other module has."""
    # Either version may be the later one.
    renamed = {was: now for now, was in new_names(after, before).items()} | new_names(before, after)
    paired = {*renamed, *renamed.values(), *(before.keys() & after.keys())}
    alike: dict[Hashable, list[str]] = {}
    for name, module in {**before, **after}.items():
        if name not in paired and (runs := runs_of(module.path)):
            alike.setdefault(tuple((run.path, run.edit) for run in runs), []).append(name)
    pairs = (names for names in alike.values() if len(names) == 2)
    return renamed | {was: now for was, now in pairs if was in before and now in after}


def _with_names(module: Module, renamed: Mapping[str, str]) -> Module:
    """The module with the new names of those that it requires or conflicts with."""
    requires, conflicts = (
        tuple(renamed.get(name, name) for name in names)
        for names in (module.requires, module.conflicts)
    )
    return module._replace(requires=requires, conflicts=conflicts)


def _counts(spots: Sequence[Spot]) -> list[str]:
    counts = Counter(map(_title, spots))
    return [
        f"{title} {count}" if title == _TITLES["taken"] else f"{count} {title}"
        for title, count in counts.items()
    ]


def _title(spot: Spot) -> str:
    if spot.fate != "moved":
        return _TITLES[spot.fate]
    return f"moved {'from' if spot.new else 'to'} {spot.other_module}"


def _source_sections(spots: list[Spot]) -> list[Section]:
    """One section for each fate and file, with `...` between its spots."""
    spots.sort(key=lambda spot: (list(_TITLES).index(spot.fate), spot.last.path))
    sections: dict[str, Section] = {}
    for spot in spots:
        title = f"{_title(spot)}: {spot.last.path}"
        lines = sections.setdefault(title, Section(spot.fate, title, [])).lines
        if spot.fate == "moved":
            continue
        if spot.last.heading or (lines and (spot.last.above or spot.last.below)):
            lines.append(f"   ... {to_text(spot.last.heading)}".rstrip())
        lines += _spot_lines(spot)
    return list(sections.values())


def _spot_lines(spot: Spot) -> list[str]:
    old, new = _in_context(spot.old), _in_context(spot.new)
    if old and new:
        return _difference(old, new)
    sign = "-" if old else "+"
    return [_shown(" " if line[:1] == b" " else sign, line) for line in old or new]


def _in_context(runs: Sequence[Run]) -> list[bytes]:
    """The runs as the lines of a diff, in which close neighbours share their context."""
    lines: list[bytes] = []
    for number, run in enumerate(runs):
        if number and run.follows is not runs[number - 1]:
            lines += [*_plain(runs[number - 1].below), b"  ...\n"]
        lines += _plain(run.above) + run.signed
    return lines + _plain(runs[-1].below) if runs else []


def _plain(lines: Sequence[bytes]) -> list[bytes]:
    return [b" " + line for line in lines]


def _difference(old: Sequence[bytes], new: Sequence[bytes]) -> list[str]:
    lines: list[str] = []
    for _, hunk in with_context(old, new, differences(old, new)):
        lines += ["   ..."] * bool(lines) + [_shown(sign, line) for sign, line in hunk]
    return lines


def _shown(sign: str, line: bytes) -> str:
    text = sign + to_text(line)
    return text[:-1] if text.endswith("\n") else f"{text} (no line end)"


def _texts(module: Module, commits: list[ModuleCommit]) -> dict[str, bytes]:
    """All that a module holds besides its runs, as texts by title."""
    mails = [commit.mail for commit in commits if not commit.is_rules]
    messages = "".join(
        f"Author: {person(mail.author or '')}\n" * bool(mail.author)
        + plain_message(_IDS.sub("", mail.message))
        for mail in mails
    )
    manifest = "".join(
        f"{key} = {json.dumps(item, ensure_ascii=False, default=str)}\n"
        for key, value in module._asdict().items()
        if value not in (None, "", ()) and value is not False and key not in _NOT_COMPARED
        for item in _items(value)
    )
    manifest += f'runtime = "{module.runtime}"\n' if module.hooks else ""
    texts = {"message": to_bytes(messages), MANIFEST: to_bytes(manifest)}
    for top, folders, names in os.walk(module.path):
        skipped = {"__pycache__", ".DS_Store"}
        skipped |= {"files", MANIFEST, *module.patches} if top == module.path else set()
        folders[:] = sorted(name for name in folders if name not in skipped and name[0] != ".")
        for file in (Path(top, name) for name in sorted(names) if name not in skipped):
            title = f"./{file.relative_to(module.path)}"
            texts[title] = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
    return texts


def _items(value: object) -> list[object]:
    """A manifest's value as one or more JSON values: a table for each rule or `[when]`."""
    if as_table := getattr(value, "_asdict", None):
        return [{key: item for key, item in as_table().items() if item or item == ""}]
    if isinstance(value, tuple) and hasattr(value[0], "_asdict"):
        return [table for item in value for table in _items(item)]
    return [value]


def _other_sections(old: dict[str, bytes], new: dict[str, bytes]) -> Iterator[Section]:
    for title in new | old:
        before, after = (_plain(split_lines(side.get(title, b""))) for side in (old, new))
        if before != after:
            yield Section("other", title.removeprefix("./"), _difference(before, after))
