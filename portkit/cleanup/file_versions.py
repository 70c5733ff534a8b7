"""The versions of files that a replay went through, each beside upstream's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from portkit.git.diff import diff_blobs, renamed_from
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, lookup
from portkit_runtime._format.lines import is_binary

_DIFFS_AT_ONCE = 200


class FileVersion(NamedTuple):
    """One content that a path had during a replay."""

    path: str
    oid: str
    tree: str
    """The first tree that holds it."""


class FileText(NamedTuple):
    """A version's content, beside upstream's."""

    version: FileVersion
    data: bytes
    upstream: bytes
    """Empty for a file that upstream lacks."""
    added: set[int]
    """The indices of the lines that are not upstream's."""


def read_texts(repo: Repo, onto_tree: str, versions: Iterable[FileVersion]) -> Iterator[FileText]:
    """The versions that are not binary, read a batch at a time."""
    origins: dict[str, str | None] = {}
    remaining = iter(versions)
    while batch := list(islice(remaining, _DIFFS_AT_ONCE)):
        contents = zip(batch, repo.objects.read_many(v.oid for v in batch), strict=True)
        texts = {version: data for version, data in contents if not is_binary(data)}
        for version in texts:
            if version.path not in origins:
                origins[version.path] = _upstream_blob(repo, onto_tree, version)
        pairs = [(origins[v.path] or repo.objects.write("blob", b""), v.oid) for v in texts]
        # Myers, so that the added lines are the ones that `git diff --check` looks at.
        diffs = diff_blobs(repo, pairs, "myers")
        for (version, data), (origin, _), hunks in zip(texts.items(), pairs, diffs, strict=True):
            added = {index for hunk in hunks for index in range(hunk.new_start, hunk.new_end)}
            yield FileText(version, data, repo.objects.read(origin), added)


def list_versions(repo: Repo, onto_tree: str, trees: Sequence[str]) -> list[FileVersion]:
    """Each content that the successive `trees` give a file, once."""
    found: dict[tuple[str, str], FileVersion] = {}
    for before, tree in zip([onto_tree, *trees], trees, strict=False):
        for path, _, new in diff_trees(repo, before, tree):
            if new and new.is_file:
                found.setdefault((path, new.oid), FileVersion(path, new.oid, tree))
    return list(found.values())


def _upstream_blob(repo: Repo, onto_tree: str, version: FileVersion) -> str | None:
    entry = lookup(repo, onto_tree, version.path)
    if entry is None and any(not edit.new for edit in diff_trees(repo, onto_tree, version.tree)):
        old_path = renamed_from(repo, onto_tree, version.tree).get(version.path)
        entry = lookup(repo, onto_tree, old_path) if old_path else None
    return entry.oid if entry and entry.is_file else None
