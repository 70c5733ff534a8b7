"""Find where a missing name or Python module is now."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from portkit.git.diff import renamed_from
from portkit.git.repo import Repo
from portkit.git.search import files_matching
from portkit.git.trees import diff_trees, list_files, lookup
from portkit.python.project import Project

_MOST_EDITS = 300
_MOST_SEARCHES = 3
"""For more names than this, reading every file once costs less than a `git grep` for each."""


def files_defining(project: Project, name: str, *, near: str) -> list[str]:
    """The files that define `name` at their top level. Tests count only if `near` is one."""
    paths = _search(project, name) if name.isidentifier() else []
    return [p for p in paths if p != "setup.py" and (_is_test(near) or not _is_test(p))]


def renamed_to(project: Project, earlier: Sequence[Project], stem: str) -> list[str]:
    """The files that git sees as renames of the module that an earlier tree has at `stem`."""
    for older in earlier:
        if (location := older.at(stem)).oid:
            renames = renamed_from(project.repo, older.tree, project.tree)
            if paths := [new for new, old in renames.items() if old == location.path]:
                return paths
    return []


def namesakes(project: Project, stem: str) -> list[str]:
    """The files of the modules whose last name is the same as `stem`'s."""
    name = posixpath.basename(stem)
    endings = (f"/{name}.py", f"/{name}/__init__.py")
    return [path for path, _ in list_files(project.repo, project.tree) if path.endswith(endings)]


def _search(project: Project, name: str) -> list[str]:
    """Search the tree, or update the last answer: a forecast asks about many similar trees."""
    repo = project.repo
    answers = repo.shared(_last_answers)
    tree, paths = answers.get(name, (None, []))
    edits = diff_trees(repo, tree, project.tree) if tree else []
    if tree is None and len(answers) >= _MOST_SEARCHES:
        paths = [path for path, _ in list_files(repo, project.tree) if path.endswith(".py")]
    elif tree is None or len(edits) > _MOST_EDITS:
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


def _last_answers(repo: Repo) -> dict[str, tuple[str, list[str]]]:
    return {}
