"""From a path in upstream's repository to the name that the installed file is imported by."""

from __future__ import annotations

from collections import namedtuple

SOURCE_ROOTS = ("src", "python", "lib")
"""The folders, besides the top one, in which repositories keep their packages."""

_TEST_FOLDERS = ("test", "tests")
_SIDE_FOLDERS = (*_TEST_FOLDERS, "doc", "docs", "example", "examples", "benchmark", "benchmarks")
_PROSE = (".md", ".rst", ".adoc", ".pyi")
_NOTICES = ("LICENSE", "NOTICE", "README", "CHANGE", "AUTHORS", "CODEOWNERS")


class InstalledPath(namedtuple("InstalledPath", "prefix path")):
    """A repository path, split where its top-level package begins."""

    prefix: str
    """What comes before the package in the repository, such as `src/`."""
    path: str
    """From the package down: `pkg/sub/file.py`."""

    @property
    def top(self) -> str:
        return self.path.partition("/")[0].removesuffix(".py")


def installed_path(path: str, package: str) -> InstalledPath:
    """Split `path` at `package`, or else after a source root."""
    parts = path.split("/")
    top = package.partition(".")[0]
    start = 1 if len(parts) > 1 and parts[0] in SOURCE_ROOTS else 0
    for index, part in enumerate(parts):
        if part == top or (part == f"{top}.py" and index <= start):
            start = index
            break
        if part in _SIDE_FOLDERS or part.startswith("."):
            break
    return InstalledPath("".join(f"{part}/" for part in parts[:start]), "/".join(parts[start:]))


def module_stem(path: str) -> str:
    """A Python file's path without `.py` or `/__init__.py`."""
    return path.removesuffix(".py").removesuffix("/__init__")


def dotted_name(path: str) -> str:
    """The import name for a repository path or stem, as far as the usual source roots tell."""
    return module_stem(installed_path(path, "").path).replace("/", ".")


def import_name(path: str) -> str | None:
    """The import name for an `InstalledPath.path`, or None if Python would not import it."""
    if not path.endswith(".py") or path == "setup.py" or "." in module_stem(path):
        return None
    return module_stem(path).replace("/", ".")


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    return (
        any(folder in _TEST_FOLDERS for folder in folders)
        or name == "conftest.py"
        or name.startswith("test_")
        or name.endswith("_test.py")
    )


def is_aside(place: InstalledPath, package: str) -> bool:
    """Whether a running program can do without it: tests, docs, examples and CI files."""
    name = place.path.rpartition("/")[2]
    python = name.endswith(".py")
    if name.endswith(_PROSE) or (name.startswith(_NOTICES) and not python):
        return True
    inside = place.top == package.partition(".")[0]
    if not inside and (place.top in _SIDE_FOLDERS or place.path.startswith(".")):
        return True
    # Inside a package, `test_utils.py` may well be library code.
    in_a_package = inside or (not package and "/" in place.path)
    return is_test(place.path) and not (python and in_a_package)
