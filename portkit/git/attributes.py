"""Finding a tree's `.gitattributes`, and whether they or git's settings change a merge."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase

from portkit.git.repo import Repo
from portkit.git.trees import list_folder, lookup, parent_folders
from portkit.text import to_text

_NAME = ".gitattributes"
_PLAIN_GLOB = re.compile(r"[\w.*?+-]+")


class _Cache:
    def __init__(self, repo: Repo) -> None:
        self.files: dict[str, dict[str, str]] = {}
        self.patterns: dict[str, list[str]] = {}
        self.outside = [
            pattern for path in _outside_files(repo) for pattern in _merge_patterns(_read(path))
        ]


def attribute_files(repo: Repo, tree: str) -> dict[str, str]:
    """Return the path and blob of each attributes file in `tree`."""
    cache = repo.shared(_Cache).files
    if tree not in cache:
        found: dict[str, str] = {}
        for name, entry in list_folder(repo, tree):
            if entry.is_tree and name not in (".", "..") and name.lower() != ".git":
                inner = attribute_files(repo, entry.oid)
                found |= {f"{name}/{path}": oid for path, oid in inner.items()}
            elif name == _NAME and entry.is_file:
                found[name] = entry.oid
        cache[tree] = {path: oid for path, oid in found.items() if not path.startswith("/")}
    return cache[tree]


def may_merge_specially(repo: Repo, tree: str, path: str) -> bool:
    """Whether an attribute might change how `path` merges. In doubt, true."""
    cache = repo.shared(_Cache)
    patterns = list(cache.outside)
    for place in (_NAME, *(f"{folder}/{_NAME}" for folder in parent_folders(path))):
        entry = lookup(repo, tree, place)
        if entry and entry.is_file:
            if entry.oid not in cache.patterns:
                cache.patterns[entry.oid] = _merge_patterns(repo.objects.read(entry.oid))
            patterns += cache.patterns[entry.oid]
    name = path.rpartition("/")[2].lower()
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def changes_text_merges(repo: Repo) -> bool:
    """Whether the configuration gives `git cherry-pick` another text merge than its usual one."""
    algorithm = repo.config.get("diff.algorithm", "histogram").lower()
    return (
        "merge.default" in repo.config
        or repo.flag("merge.renormalize")
        or (algorithm != "histogram" and repo.version >= (2, 47))
    )


def names_merge_driver(repo: Repo, tree: str, drivers: list[str]) -> bool:
    """Whether an attributes file that applies to `tree` mentions one of `drivers`."""
    contents = [_read(path) for path in _outside_files(repo)]
    contents += repo.objects.read_many(attribute_files(repo, tree).values())
    return any(f"merge={driver}" in to_text(data) for data in contents for driver in drivers)


def _merge_patterns(data: bytes) -> list[str]:
    """Return file name globs that cover at least every line that could set `merge`."""
    patterns = []
    for line in to_text(data).lower().split("\n"):
        pattern, *attributes = line.split() or ["#"]
        if not pattern.startswith("#") and any("merge" in a or "binary" in a for a in attributes):
            name = pattern.rpartition("/")[2]
            simple = _PLAIN_GLOB.fullmatch(name) and not pattern.startswith(("[attr]", '"'))
            patterns.append(name if simple and name.isascii() else "*")
    return patterns


def _outside_files(repo: Repo) -> list[str]:
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    user = repo.config.get("core.attributesfile", f"{config_home}/git/attributes")
    return [
        os.path.join(repo.common_dir, "info", "attributes"),
        os.path.join(repo.cwd, os.path.expanduser(user)),
        "/etc/gitattributes",
    ]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
