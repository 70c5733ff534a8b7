"""Tell a module that a build makes from one that is simply missing."""

from __future__ import annotations

import posixpath
import re

from portkit.git.search import files_matching, is_ignored
from portkit.python.project import Project
from portkit_runtime._format.layout import dotted_name

_USUAL_NAMES = re.compile(r"_version|_build_info|_C|_C_\w+|_\w+_C|\w+_pb2(_grpc)?")
_BUILD_FILES = [
    *("*setup.py", "*setup.cfg", "*pyproject.toml", "*CMakeLists.txt", "*.cmake", "*meson.build"),
    *("*Cargo.toml", "*Makefile", "*BUILD", "*BUILD.bazel", "*build*.sh", "*build*.py"),
]


def is_generated(base: Project, head: Project, stem: str, *, was_source: bool) -> bool:
    """Whether the absent module at `stem` should exist once the project is built.

    If it `was_source` in an earlier tree, only an entry in `.gitignore` counts as evidence.
    """
    repo = head.repo
    if is_ignored(repo, head.tree, [f"{stem}.py", f"{stem}/__init__.py"]):
        return True
    if was_source:
        return False
    name = posixpath.basename(stem)
    dotted = dotted_name(stem)
    mentions = [dotted, stem, *([name] if name.startswith("_") else [])]
    package, _, _ = dotted.rpartition(".")
    # Upstream imports it too, and upstream works.
    imports = [
        rf"^\s*(from|import) {dotted}\b".replace(".", r"\."),
        rf"^\s*from {package} import ".replace(".", r"\.") + rf"(.*, *)?{name}\b",
    ]
    plain = all(part.isidentifier() for part in dotted.split("."))
    return bool(
        _USUAL_NAMES.fullmatch(name)
        or files_matching(repo, head.tree, mentions, _BUILD_FILES, words=True)
        or (plain and files_matching(repo, base.tree, imports, ["*.py"]))
    )
