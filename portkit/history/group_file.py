"""The `--group` file, which sorts a fork's changes into the features that its team knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from portkit.codec import DecodeError, check_format, decode
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.history.named_commits import commits_or_branch
from portkit_runtime._format.files import read_toml
from portkit_runtime._format.globs import matches_group_glob
from portkit_runtime._format.manifest import check_name

_HINT = "Each [[group]] table has a name, and paths or commits; see docs/rescue.md."
_MOST_ENTRIES = 2000
_LONGEST_PATH = 1000


@dataclass
class Group:
    """A `[[group]]` table: the changes that are to become one module."""

    name: str
    summary: str = ""
    tags: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """Folders, files or globs. As in git's pathspecs, `*` also matches a slash."""
    commits: list[str] = field(default_factory=list)
    """Commits, ranges, or merges that stand for what they merged."""


@dataclass
class _GroupFile:
    format: int = 1
    group: list[Group] = field(default_factory=list)


def load_groups(path: str) -> list[Group]:
    """Read and check the groups in a file, in order."""
    document = read_toml(path)
    try:
        hint = "Upgrade portkit, or write `format = 1`."
        check_format(document.get("format", 1), 1, path, hint)
        groups = decode(_GroupFile, document).group
    except DecodeError as error:
        raise PortkitError(f"{path}: {error}", _HINT) from None
    if not groups:
        raise PortkitError(f"{path} has no [[group]] table", _HINT)
    if sum(len(group.paths) + len(group.commits) for group in groups) > _MOST_ENTRIES:
        raise PortkitError(
            f"{path} has more than {_MOST_ENTRIES:,} paths and commits",
            "Use folders, globs and ranges.",
        )
    seen = set()
    for group in groups:
        for name in (group.name, *group.tags):
            check_name(name, path)
        if not group.paths and not group.commits:
            raise PortkitError(f"{path}: group {group.name} has no paths and no commits", _HINT)
        if "\0" in group.summary:
            raise PortkitError(f"{path}: the summary of {group.name} holds a NUL", "Remove it.")
        if not all(0 < len(glob) <= _LONGEST_PATH for glob in group.paths):
            raise PortkitError(
                f"{path}: group {group.name} has an empty path, or one over {_LONGEST_PATH:,} long",
                'Name a file, a folder or a glob; "*" is everything.',
            )
        if group.name.casefold() in seen:
            raise PortkitError(f"{path} has two groups named {group.name}", "Join or rename them.")
        seen.add(group.name.casefold())
    return groups


def path_groups(groups: Sequence[Group], paths: Sequence[str]) -> tuple[dict[str, int], list[str]]:
    """Map each covered path to the index of its first group, and warn of unused globs."""
    warnings = []
    places: dict[str, int] = {}
    for place, group in enumerate(groups):
        for glob in group.paths:
            covered = [path for path in paths if matches_group_glob(path, glob)]
            if not covered:
                warnings.append(f"in group {group.name}, path {glob!r} matches no changed file")
            for path in covered:
                places.setdefault(path, place)
    return places, warnings


def commit_groups(repo: Repo, groups: Sequence[Group]) -> dict[str, int]:
    """Map each commit that a group names to the index of the first such group."""
    places: dict[str, int] = {}
    for place, group in enumerate(groups):
        for text in group.commits:
            for oid in commits_or_branch(repo, text, f"in group {group.name}, commit"):
                places.setdefault(oid, place)
    return places
