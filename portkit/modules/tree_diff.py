"""The diff between two trees, worked out here so that no git setting or version can change it."""

from __future__ import annotations

import zlib
from collections import Counter

from portkit.git.delta import blob_delta
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees
from portkit.model import Edit
from portkit.modules.make_hunks import make_hunks
from portkit.replay.patching import content_of
from portkit_runtime._format.binary import Binary
from portkit_runtime._format.diff import FileDiff
from portkit_runtime._format.lines import is_binary, split_lines

_MOST_RENAME_PAIRS = 40_000
_CHUNK = 1 << 16


def diff_files(repo: Repo, old_tree: str, new_tree: str) -> list[FileDiff]:
    """Return a diff for each file that differs between two trees, following renames."""
    edits = diff_trees(repo, old_tree, new_tree)
    repo.objects.read_ahead(e.oid for _, *pair in edits for e in pair if e and e.is_file)
    sources = _renames(repo, edits)
    moved = {source.path for source in sources.values()}
    diffs = []
    for edit in edits:
        if edit.old and edit.new and edit.old.mode[:3] != edit.new.mode[:3]:
            # A change of type is a deletion and an addition, as git writes it.
            halves = edit._replace(new=None), edit._replace(old=None)
            diffs += [_file_diff(repo, half, half) for half in halves]
        elif edit.path not in moved:
            diffs.append(_file_diff(repo, sources.get(edit.path, edit), edit))
    return diffs


def _file_diff(repo: Repo, source: Edit, target: Edit) -> FileDiff:
    old, new = source.old, target.new
    diff = FileDiff(
        source.path if old else None,
        target.path if new else None,
        old.mode if old else "",
        new.mode if new else "",
        old.oid if old else "",
        new.oid if new else "",
    )
    if diff.old_id == diff.new_id:
        return diff
    before, after = (content_of(repo, entry) or b"" for entry in (old, new))
    if is_binary(before) or is_binary(after):
        return diff._replace(binary=_binary(repo, diff, after))
    return diff._replace(hunks=make_hunks(split_lines(before), split_lines(after)))


def _binary(repo: Repo, diff: FileDiff, content: bytes) -> Binary:
    """Git's delta to the new content if that is stored in fewer bytes, or else the content."""
    delta = blob_delta(repo, diff.old_id, diff.new_id) if diff.old_id and content else None
    if delta is None or _packs_into(content, len(zlib.compress(delta))):
        return Binary(content)
    return Binary(delta, is_delta=True)


def _packs_into(data: bytes, most: int) -> bool:
    """Whether `data` compresses to at most `most` bytes. It stops as soon as it knows."""
    packer, size = zlib.compressobj(), 0
    for start in range(0, len(data), _CHUNK):
        size += len(packer.compress(data[start : start + _CHUNK]))
        if size > most:
            return False
    return size + len(packer.flush()) <= most


def _renames(repo: Repo, edits: list[Edit]) -> dict[str, Edit]:
    """For each added file that is a moved one, the deletion that it came from."""
    gone = {e.path: e for e in edits if e.old and e.old.is_file and not e.new}
    added = {e.path: e for e in edits if e.new and e.new.is_file and not e.old}
    by_content: dict[str, list[Edit]] = {}
    for edit in gone.values():
        by_content.setdefault(edit.old.oid if edit.old else "", []).append(edit)
    sources = {}
    for path, edit in list(added.items()):
        if edit.new and by_content.get(edit.new.oid):
            sources[path] = gone.pop(by_content[edit.new.oid].pop(0).path)
            del added[path]
    if 0 < len(gone) * len(added) <= _MOST_RENAME_PAIRS:
        before, after = (
            {
                path: Counter(split_lines(content_of(repo, e.old or e.new) or b""))
                for path, e in side
            }
            for side in (gone.items(), added.items())
        )
        pairs = ((_likeness(before[old], after[new]), old, new) for old in gone for new in added)
        for likeness, old, new in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= 0.5 and old in gone and new not in sources:
                sources[new] = gone.pop(old)
    return sources


def _likeness(old: Counter[bytes], new: Counter[bytes]) -> float:
    shared = sum(min(old[line], new[line]) for line in old.keys() & new.keys())
    return shared / max(old.total(), new.total(), 1)
