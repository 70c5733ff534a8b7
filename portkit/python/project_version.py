"""The version that a commit of upstream would install as, where that can be told."""

from __future__ import annotations

import re

from portkit.git.refs import list_refs
from portkit.git.repo import Repo
from portkit.git.trees import read_file
from portkit.python.project import Project
from portkit.upstreams.opened import opened_at, releases_of
from portkit_runtime._format import versions
from portkit_runtime._format.manifest import Module

_STATED = re.compile(rb"""^__version__\s*=\s*["']([^"']+)["']""", re.M)
_IN_PYPROJECT = re.compile(
    rb"""^\[project\]\s*\n(?:(?!\[).*\n)*?version\s*=\s*["']([^"']+)["']""", re.M
)


def why_ruled_out(repo: Repo, commit: str, module: Module) -> str | None:
    """Say so if the commit's version is known, and outside the module's `[when]`."""
    if not (module.when and module.when.versions):
        return None
    top = module.package.partition(".")[0]
    found = [(text, it) for text in _stated(repo, commit, top) if (it := versions.parse(text))]
    if not found or any(versions.allows(module.when.versions, it) for _, it in found):
        return None
    return f"it is for {top} {module.when.versions}, and this is {found[0][0]}"


def _stated(repo: Repo, commit: str, top: str) -> list[str]:
    """The commit's tags, and the versions that its `pyproject.toml` and its package spell out."""
    if (opened := opened_at(repo, commit)) and opened.releases:
        return [release.partition("==")[2] for release in releases_of(opened, top)]
    tags = list_refs(repo, "refs/tags")
    texts = [name.rpartition("/")[2] for name, oid in tags.items() if oid == commit]
    tree = repo.objects.tree_of(commit)
    package = Project(repo, tree).find(top)
    places = {
        "pyproject.toml": _IN_PYPROJECT,
        package.path: _STATED,
        f"{package.stem}/version.py": _STATED,
    }
    for path, pattern in places.items() if package.oid else ():
        texts += [
            it.decode(errors="replace")
            for it in pattern.findall(read_file(repo, tree, path) or b"")
        ]
    return texts
