"""The `--group` file, which sorts a fork's changes into the features that its team knows."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from portkit.codec import DecodeError, decode
from portkit.errors import PortkitError
from portkit.git.repo import Repo
from portkit.history.picks import commits_or_branch
from portkit_runtime._manifest import check_name
from portkit_runtime._text import read_toml

_HINT = "Each [[group]] table has a name, and paths or commits; see docs/rescue.md."


@dataclass
class Group:
    """One future module."""

    name: str
    summary: str = ""
    tags: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """Folders, files or globs. As in git's pathspecs, `*` also matches a slash."""
    commits: list[str] = field(default_factory=list)
    """Commits, ranges, or merges that stand for what they merged."""

    def covers(self, path: str) -> bool:
        globs = (form for glob in self.paths for form in (glob, glob.replace("**/", "")))
        return path in self.paths or any(
            fnmatchcase(path, glob) or fnmatchcase(path, f"{glob.rstrip('/')}/*") for glob in globs
        )


@dataclass
class _File:
    format: int = 1
    group: list[Group] = field(default_factory=list)


def load_groups(path: str) -> list[Group]:
    """The groups in a file, in order, for `plan_sources`."""
    document = read_toml(path)
    if document.get("format", 1) != 1:
        raise PortkitError(
            f"{path}: format {document['format']!r} is not one that this portkit reads",
            "Upgrade portkit, or write `format = 1`.",
        )
    try:
        groups = decode(_File, document).group
    except DecodeError as error:
        raise PortkitError(f"{path}: {error}", _HINT) from None
    if not groups:
        raise PortkitError(f"{path} has no [[group]] table", _HINT)
    seen = set()
    for group in groups:
        for name in (group.name, *group.tags):
            check_name(name, path)
        if not group.paths and not group.commits:
            raise PortkitError(f"{path}: group {group.name} has no paths and no commits", _HINT)
        if group.name.casefold() in seen:
            raise PortkitError(f"{path} has two groups named {group.name}", "Join or rename them.")
        seen.add(group.name.casefold())
    return groups


def commit_groups(repo: Repo, groups: list[Group]) -> dict[str, int]:
    """Each commit that a group names, with the first such group's place."""
    places: dict[str, int] = {}
    for place, group in enumerate(groups):
        for text in group.commits:
            for oid in commits_or_branch(repo, text, f"in group {group.name}, commit"):
                places.setdefault(oid, place)
    return places
