"""Tell a module that a build makes from one that is simply missing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate

from portkit.git.search import files_matching, ignored_paths
from portkit.git.trees import read_file
from portkit.python.project import Project
from portkit.text import to_text
from portkit_runtime._format.layout import dotted_name

_USUAL_NAMES = re.compile(r"_version|_build_info|_C|_C_\w+|_\w+_C|\w+_pb2(_grpc)?")
_BUILD_FILES = [
    *("*setup.py", "*setup.cfg", "*pyproject.toml", "*CMakeLists.txt", "*.cmake", "*meson.build"),
    *("*Cargo.toml", "*Makefile", "*BUILD", "*BUILD.bazel", "*build*.sh", "*build*.py"),
]
_IMPORT = re.compile(r"^[ \t]*(?:from|import) ([\w.]+)(?: import (.*))?", re.M)
_FIRST_WORD = re.compile(r"(?:^|, *)(\w+)")


def is_generated(base: Project, head: Project, stem: str, *, was_source: bool) -> bool:
    """Whether the absent module at `stem` should exist once the project is built.

    If it `was_source` in an earlier tree, only an entry in `.gitignore` counts as evidence.
    """
    return bool(generated(base, head, [(stem, was_source)]))


def generated(
    base: Project, head: Project, modules: Collection[tuple[str, bool]]
) -> set[tuple[str, bool]]:
    """Those pairs of a stem and `was_source` for which `is_generated` holds."""
    if not modules:
        return set()
    files = {stem: (f"{stem}.py", f"{stem}/__init__.py") for stem, _ in modules}
    ignored = ignored_paths(head.repo, head.tree, [p for pair in files.values() for p in pair])
    found = {module for module in modules if not ignored.isdisjoint(files[module[0]])}
    left = {stem for stem, was_source in set(modules) - found if not was_source}
    for evidence in (_named_as_usual, partial(_in_build_files, head), partial(_imported, base)):
        made = evidence(left)
        found |= {(stem, False) for stem in made}
        left -= made
    return found


def _named_as_usual(stems: set[str]) -> set[str]:
    return {stem for stem in stems if _USUAL_NAMES.fullmatch(posixpath.basename(stem))}


def _in_build_files(project: Project, stems: set[str]) -> set[str]:
    text = "\n".join(_texts_naming(project, stems, _BUILD_FILES))
    words = set(re.findall(r"\w+", text))

    def is_mentioned(stem: str) -> bool:
        name = posixpath.basename(stem)
        mentions = [dotted_name(stem), stem, *([name] if name.startswith("_") else [])]
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, mentions))})(?!\w)"
        return name in words and bool(re.search(pattern, text))

    return set(filter(is_mentioned, stems))


def _imported(upstream: Project, stems: set[str]) -> set[str]:
    """Those that upstream imports too, and upstream works."""
    imported: set[str] = set()
    for text in _texts_naming(upstream, stems, ["*.py"]):
        for module, names in _IMPORT.findall(text):
            imported.update(accumulate(module.split("."), "{}.{}".format))
            imported.update(f"{module}.{name}" for name in _FIRST_WORD.findall(names))
    return {stem for stem in stems if dotted_name(stem) in imported}


def _texts_naming(project: Project, stems: set[str], globs: Sequence[str]) -> Iterator[str]:
    names = set(filter(None, map(posixpath.basename, stems)))
    for path in files_matching(project.repo, project.tree, names, globs, words=True):
        yield to_text(read_file(project.repo, project.tree, path) or b"")
