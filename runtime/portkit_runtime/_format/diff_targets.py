"""Settling which files a diff means, by its names, its strip level and what the tree holds."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from portkit_runtime._format.diff import DAMAGED, FileDiff, has_id
from portkit_runtime._format.diff_reader import DiffSection, read_sections
from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.files import MAX_PATH_DEPTH, check_path
from portkit_runtime._format.placement import apply_hunks

Read = Callable[[str], "bytes | None"]
"""Gives the content at a repository path, or None if no file is there."""
_STATE_IT = "State patch's -p as `strip = N` in patch.toml, or as -pN in a quilt series."


def no_tree(path: str) -> None:
    """A `Read` for when there is no tree to look at."""


class GrowingTree:
    """A tree with the files that earlier patches add, as a later patch finds it."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._added: dict[str, FileDiff] = {}

    def add(self, diffs: list[FileDiff]) -> None:
        self._added.update((d.path, d) for d in diffs if d.new_path not in (None, d.old_path))

    def read(self, path: str) -> bytes | None:
        diff = self._added.get(path)
        return b"".join(n for hunk in diff.hunks for n in hunk.new) if diff else self._read(path)


def parse_diff(
    data: bytes, source: str, strip: int | None, read: Read, warnings: list[str]
) -> list[FileDiff]:
    """The files of a diff. `strip` is patch's `-p`; if None, the tree and the names decide."""
    sections = read_sections(data, source, warnings)
    if strip is None:
        diffs = _at_best_level(sections, source, read, warnings)
    else:
        diffs = [_at_level(section, strip, read) for section in sections]
    for section, diff in zip(sections, diffs, strict=True):
        if "" in (diff.old_path, diff.new_path):
            name = (*section.names, section.diff.path)[0]
            raise PatchError(f"{source}: -p{strip} leaves nothing of {name!r}", _STATE_IT)
        for path in diff.paths:
            check_path(path, source)
        if section.mended and diff.hunks[-1].lines[-1].startswith(b"+"):
            _check_last_addition(diff, source, read, warnings)
        elif section.mended:
            _check_mended(diff, source, read, warnings)
    return diffs


def _fits(diff: FileDiff, read: Read) -> bool:
    """Whether the diff edits a file that holds the old lines of each of its hunks."""
    content = read(diff.old_path) if diff.old_path and diff.hunks else None
    return content is not None and all(b"".join(hunk.old) in content for hunk in diff.hunks)


def _at_best_level(
    sections: list[DiffSection], source: str, read: Read, warnings: list[str]
) -> list[FileDiff]:
    """The diffs at the level that their headers suggest, unless the tree shows another."""
    suggested = {section.strip for section in sections}
    usual = 0 if 0 in suggested else 1
    diffs = [_at_level(s, usual if s.strip is None else s.strip, read) for s in sections]
    if suggested == {None} and not any(diff.old_path for diff in diffs):
        name = sections[0].names[0]
        raise PatchError(
            f"{source}: it only adds files, so nothing shows whether it means {name!r} "
            f"or {diffs[0].path!r}",
            _STATE_IT,
        )

    def evidence(diffs: list[FileDiff]) -> tuple[int, int]:
        found = [diff for diff in diffs if diff.old_path and read(diff.old_path) is not None]
        return len(found), sum(_fits(diff, read) for diff in found)

    edits = sum(bool(diff.old_path) for diff in diffs)
    best, chosen = evidence(diffs), None
    names = [name for section in sections for name in section.names]
    # Git's prefixes all but state the level: a missing file is more likely gone than elsewhere.
    prefixed = all(name.startswith(("a/", "b/")) for name in names)
    if best == (edits, edits) or (prefixed and best[0]):
        return diffs
    deepest = max((name.count("/") for name in names), default=0)
    for level in range(min(deepest, MAX_PATH_DEPTH) + 1):
        other = [_at_level(section, level, read) for section in sections]
        score = evidence(other)
        proven = any(diff.new_path and _fits(diff, read) for diff in other)
        if (prefixed and not (proven and score[0] == edits)) or (best[0] and not proven):
            continue
        if score > best and all(diff.path for diff in other):
            best, chosen, diffs = score, level, other
    if chosen is not None and (prefixed or chosen > 1):
        warnings.append(
            f"{source}: read as -p{chosen}, because the tree holds {diffs[0].path}; "
            "set `strip` in patch.toml to state the level"
        )
    return diffs


def _at_level(section: DiffSection, level: int, read: Read) -> FileDiff:
    """The section's diff with `level` folders dropped. A path of which nothing is left is ""."""
    diff = section.diff
    if not section.names:  # Git writes the paths of a rename without their prefixes.
        old, new = (_stripped(path or "", max(level - 1, 0)) for path in diff[:2])
    else:
        paths = [path for name in section.names if (path := _stripped(name, level))] or [""]
        inside = [path for path in paths if not path.startswith(("/", "../"))] or paths
        present = [path for path in inside if read(path) is not None] if len(inside) > 1 else []
        if len(present) > 1:  # `patch` takes the name with the fewest folders, then the shortest.
            present.sort(key=lambda path: (path.count("/"), len(path)))
        old = new = (present or inside)[0]
    exists = diff.old_path or (section.may_exist and read(old) == b"")
    diff = diff._replace(old_path=old if exists else None, new_path=diff.new_path and new)
    if not section.converted or _fits(diff, read):
        return diff
    hunks = (
        hunk._replace(lines=tuple(line.replace(b"\r\n", b"\n") for line in hunk.lines))
        for hunk in diff.hunks
    )
    return diff._replace(hunks=tuple(hunks))


def _stripped(name: str, level: int) -> str:
    """A name without its first `level` folders. One with no folder has no prefix to lose."""
    parts = re.split("/+", name)
    kept = parts if len(parts) == 1 and level == 1 else parts[level:]
    return "/".join(part for part in kept if part != ".")


def _check_mended(diff: FileDiff, source: str, read: Read, warnings: list[str]) -> None:
    """Refuse a last hunk whose missing end was more than an editor trims, as the file shows."""
    content = read(diff.old_path or "")
    sides = (b"".join(side) for side in (diff.hunks[-1].old, diff.hunks[-1].new) if side)
    # Only the end is in question. Whether the rest fits is for the replay to say.
    ends = [side[side.rstrip().rfind(b"\n") + 1 :] for side in sides]
    if not content:
        warnings.append(f"{source}: its last hunk ends early, and is taken to be only trimmed")
    elif not any(b"\n" + end in b"\n" + content for end in ends):
        raise PatchError(
            f"{source}: the patch is cut off: its last hunk ends early, and does not fit "
            f"{diff.path} with only line ends and blank lines supplied",
            DAMAGED,
        )


def _check_last_addition(diff: FileDiff, source: str, read: Read, warnings: list[str]) -> None:
    """Warn of an added last line with no newline, unless git's ids show whether it is whole."""
    # With no tree, the hunk may show the whole file.
    old = (read(diff.old_path) or b"".join(diff.hunks[-1].old)) if diff.old_path else b""
    if diff.new_id and (not diff.old_path or has_id(old, diff.old_id)):
        with suppress(Misfit):
            if has_id(apply_hunks(old, diff.hunks, trust_numbers=True), diff.new_id):
                return
        raise PatchError(
            f"{source}: the patch is cut off: its last line has no newline, and {diff.path} "
            "would not get the id that its `index` line gives",
            f"If that line is whole, add the newline. Otherwise: {DAMAGED}",
        )
    last = diff.hunks[-1].lines[-1].decode(errors="replace").rstrip()
    warnings.append(f"{source}: lacks its final newline; check that {last[-60:]!r} is not cut off")
