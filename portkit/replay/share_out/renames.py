"""Following a file through the steps that rename it, so that its lines keep their owners."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from itertools import zip_longest

from portkit.git.repo import Repo
from portkit.model import Entry

Versions = dict[int, Entry | None]
"""A path's entry at step 0 and after each step that changes it, in order."""
Names = dict[int, str]
"""A file's first path at step 0, and its new one at each step that renames it, in order."""
_MOST_COMPARED = 200


def find_renames(
    repo: Repo, versions: Mapping[str, Versions], paths: Collection[str]
) -> dict[str, Names]:
    """Return the names of each of `paths` that a step renames, by the file's last name."""

    @cache
    def lines(entry: Entry | None) -> set[bytes]:
        return set(repo.objects.read(entry.oid).split(b"\n")) if entry and entry.is_file else set()

    gone: dict[int, dict[str, Entry | None]] = {}
    come: list[tuple[int, str]] = []
    for path, history in versions.items():
        steps = list(history)
        if history[0] is None:
            come.append((steps[1], path))
        if history[steps[-1]] is None:
            gone.setdefault(steps[-1], {})[path] = history[steps[-2]]
    found: dict[str, Names] = {}
    followed = set(paths)
    for step, path in sorted(come):
        old = {p: e for p, e in gone.get(step, {}).items() if path in followed or p in followed}
        if not old or len(old) > _MOST_COMPARED:
            continue
        new = lines(versions[path][step])
        likeness = {p: len(new & lines(e)) / (len(new | lines(e)) or 1) for p, e in old.items()}
        source = max(likeness, key=likeness.__getitem__)
        if likeness[source] >= 0.5:
            del gone[step][source]
            found[path] = found.pop(source, {0: source}) | {step: path}
            followed.add(path)
    return found


def join_versions(versions: Mapping[str, Versions], names: Names) -> Versions:
    """Return the versions of a renamed file as if it had kept one name."""
    joined: Versions = {}
    for since, path in names.items():
        joined |= {step: entry for step, entry in versions[path].items() if step >= since}
    return dict(sorted(joined.items()))


def split_versions(joined: Versions, names: Names) -> dict[str, Versions]:
    """Give each version of a renamed file to the name that it has at that step."""
    split: dict[str, Versions] = {}
    for since, until in zip_longest(names, list(names)[1:]):
        own = {s: e for s, e in joined.items() if s > since and (until is None or s < until)}
        first = joined[max(step for step in joined if step <= since)]
        split[names[since]] = {0: None, since: first, **own, **({until: None} if until else {})}
    return split
