"""Say where a missing name or module is now. Each answer is a clause for a message, or empty."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Iterable, Sequence

from portkit.git.repo import Repo
from portkit.git.search import files_matching, renamed_from
from portkit.git.trees import diff_trees, list_files, lookup, parent_folders
from portkit.python.project import Project, dotted_name

_MOST_PLACES = 3
_MOST_EDITS = 300


def where_name_is(project: Project, name: str, *, near: str, besides: str = "") -> str:
    """The modules that define `name`, unless so many do that it tells nothing."""
    if not name.isidentifier():
        return ""
    paths = [path for path in _defining_files(project, name) if path != besides]
    paths = [p for p in paths if p != "setup.py" and (_is_test(near) or not _is_test(p))]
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


def _defining_files(project: Project, name: str) -> list[str]:
    """A forecast asks about one name in many similar trees, so the last answer is updated."""
    repo = project.repo
    answers = repo.shared(_last_answers)
    tree, paths = answers.get(name, (None, []))
    edits = diff_trees(repo, tree, project.tree) if tree else []
    if tree is None or len(edits) > _MOST_EDITS:
        pattern = f"^(class |def |async def )?{name}[ (:[]"
        paths, edits = files_matching(repo, project.tree, [pattern], ["*.py"]), []
    blobs = {path: lookup(repo, project.tree, path) for path in paths}
    blobs |= {edit.path: edit.new for edit in edits if edit.path.endswith(".py")}
    paths = sorted(
        path
        for path, entry in blobs.items()
        if entry and entry.is_file and project.sources.plainly_defines(entry.oid, name)
    )
    answers[name] = project.tree, paths
    return paths


def _is_test(path: str) -> bool:
    return bool({"test", "tests"} & set(path.split("/")))


def _clause(opening: str, paths: list[str], near: str) -> str:
    if not 0 < len(paths) <= _MOST_PLACES:
        return ""
    folders = set(parent_folders(near))
    paths = sorted(paths, key=lambda path: -len(folders.intersection(parent_folders(path))))
    return f"; {opening} " + " or ".join(f"{dotted_name(path)} ({path})" for path in paths)


def _last_answers(repo: Repo) -> dict[str, tuple[str, list[str]]]:
    return {}
