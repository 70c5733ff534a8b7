"""Fold clean-ups into the commits that called for them.

Each version of a file is cleaned by itself, against upstream's. Nothing is merged a second time,
so a later commit that edits a cleaned line cannot conflict with the clean-up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from portkit.cleanup.file_versions import FileVersion, list_versions, read_texts
from portkit.git.repo import Repo
from portkit.git.trees import diff_trees, edit_tree
from portkit.git.whitespace import whitespace_rules
from portkit.model import Entry, Record
from portkit.settings import Settings
from portkit_runtime._format.globs import matches_group_glob

Cleaned = tuple[FileVersion, bytes | str]
"""A version with its new content, or with the reason why it stays as it is."""


def tidy(
    repo: Repo, onto_tree: str, records: Sequence[Record], settings: Settings, *, whitespace: bool
) -> None:
    """Rewrite each replayed record's `tree` and add to its `notes`.

    A commit that only cleaned up after an earlier one is left with its parent's tree.
    """
    replayed = [record for record in records if record.tree]
    if whitespace and replayed:
        cleaned = _strip_whitespace(repo, onto_tree, _trees(replayed))
        _fold(repo, onto_tree, replayed, cleaned, "removed trailing whitespace from")
    if settings.formatter and replayed:
        from portkit.cleanup.formatter import format_texts

        trees = _trees(replayed)
        versions = [
            version
            for version in list_versions(repo, onto_tree, trees)
            if any(matches_group_glob(version.path, glob) for glob in settings.formatter_paths)
        ]
        texts = [text for text in read_texts(repo, onto_tree, versions) if text.added]
        formatted = format_texts(repo, trees[-1], texts, settings.formatter)
        _fold(repo, onto_tree, replayed, formatted, "formatted")


def _trees(records: Sequence[Record]) -> list[str]:
    return [record.tree for record in records if record.tree]


def _strip_whitespace(repo: Repo, onto_tree: str, trees: list[str]) -> Iterator[Cleaned]:
    from portkit.cleanup.whitespace import has_trailing_whitespace, strip_lines

    versions = list_versions(repo, onto_tree, trees)
    contents = zip(versions, repo.objects.read_many(v.oid for v in versions), strict=True)
    suspects = [version for version, data in contents if has_trailing_whitespace(data)]
    if not suspects:
        return
    rules = whitespace_rules(repo, trees[-1], {version.path for version in suspects})
    for text in read_texts(repo, onto_tree, (v for v in suspects if any(rules[v.path]))):
        path = text.version.path
        at_eol, at_eof = rules[path]
        data = strip_lines(path, text.data, text.added, at_eol=at_eol, at_eof=at_eof)
        if data != text.data:
            yield text.version, data


def _fold(
    repo: Repo, onto_tree: str, records: Sequence[Record], cleaned: Iterable[Cleaned], verb: str
) -> None:
    """Put the cleaned contents into each record's tree, and note the files that it had cleaned."""
    blobs: dict[tuple[str, str], str] = {}
    refusals: dict[tuple[str, str], str] = {}
    for (path, oid, _), outcome in cleaned:
        if isinstance(outcome, str):
            refusals[path, oid] = outcome
        else:
            blobs[path, oid] = repo.objects.write("blob", outcome)
    if not blobs and not refusals:
        return
    before = result = onto_tree
    for record, tree in zip(records, _trees(records), strict=True):
        updates: dict[str, Entry | None] = {}
        edits = diff_trees(repo, before, tree)
        earlier = [(e.old.oid, blobs.get((e.path, e.old.oid))) for e in edits if e.old]
        old_fixes = {oid: fixed for oid, fixed in earlier if fixed}
        touched = []
        for path, old, new in edits:
            updates[path] = new
            if new and (path, new.oid) in refusals:
                record.notes.append(f"left {path} unformatted: {refusals[path, new.oid]}")
            elif new and (fixed := blobs.get((path, new.oid))):
                updates[path] = Entry(new.mode, fixed)
                was = new.oid if new.oid in old_fixes or not old else old.oid
                if _fixes(repo, new.oid, fixed) - _fixes(repo, was, old_fixes.get(was)):
                    touched.append(path)
        if touched:
            record.notes.append(f"{verb} {', '.join(touched)}")
        before, result = tree, edit_tree(repo, result, updates)
        record.tree = result


def _fixes(repo: Repo, oid: str, fixed: str | None) -> Counter[bytes]:
    """The lines that a clean-up took out or put in. A commit is noted only for its own."""
    if fixed is None:
        return Counter()
    old, new = (Counter(repo.objects.read(blob).split(b"\n")) for blob in (oid, fixed))
    return (old - new) + (new - old) or Counter([oid.encode()])
