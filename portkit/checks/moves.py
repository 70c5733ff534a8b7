"""Say where a missing name or module is now. Each answer is a clause for a message, or empty."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Iterable, Sequence

from portkit.checks.project import Project, dotted_name
from portkit.git.repo import Repo
from portkit.git.search import files_matching, renamed_from
from portkit.git.trees import list_files, parent_folders

_MOST_PLACES = 3


def where_name_is(project: Project, name: str, *, near: str, besides: str = "") -> str:
    """The modules that define `name`, unless so many do that it tells nothing."""
    if not name.isidentifier():
        return ""
    known = project.repo.shared(_definitions)
    if (project.tree, name) not in known:
        pattern = f"^((class|def|async def) {name}[(:[]|{name} *[:=])"
        known[project.tree, name] = files_matching(project.repo, project.tree, [pattern], ["*.py"])
    paths = [path for path in known[project.tree, name] if path != besides]
    if not _is_test(near):
        paths = [path for path in paths if not _is_test(path)]
    return _clause("it is defined in", paths, near)


def where_module_went(project: Project, earlier: Sequence[Project], stem: str) -> str:
    for older in earlier:
        if (place := older.at(stem)).oid:
            renames = renamed_from(project.repo, older.tree, project.tree)
            if paths := [new for new, old in renames.items() if old == place.path]:
                return _clause("it moved to", paths, stem)
    name = posixpath.basename(stem)
    endings = (f"/{name}.py", f"/{name}/__init__.py")
    paths = [path for path, _ in list_files(project.repo, project.tree) if path.endswith(endings)]
    return _clause("that name is now", paths, stem)


def nearest_name(name: str, names: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, sorted(names), n=1, cutoff=0.75)
    return f"; the nearest name is {near[0]!r}" if near else ""


def _is_test(path: str) -> bool:
    return bool({"test", "tests"} & set(path.split("/")))


def _clause(opening: str, paths: list[str], near: str) -> str:
    if not 0 < len(paths) <= _MOST_PLACES:
        return ""
    folders = set(parent_folders(near))
    paths = sorted(paths, key=lambda path: -len(folders.intersection(parent_folders(path))))
    return f"; {opening} " + " or ".join(f"{dotted_name(path)} ({path})" for path in paths)


def _definitions(repo: Repo) -> dict[tuple[str, str], list[str]]:
    return {}
