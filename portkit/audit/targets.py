"""Telling which part of a dotted name is a Python module of upstream's."""

from __future__ import annotations

from collections.abc import Sequence

from portkit.python.plugin.values import Imported
from portkit.python.project import Project


def target_of(name: Imported, projects: Sequence[Project], *, is_attribute: bool = True) -> str:
    """The name as `package.module:Class.name`. With `is_attribute`, its last part is no module."""
    parts = name.name.split(".")
    most = max(len(parts) - is_attribute, 1)
    length = min(name.module.count(".") + 1, most)
    while length < most and _is_module(".".join(parts[: length + 1]), projects):
        length += 1
    # In a name such as `torch.distributed.Work.wait`, only the capital tells.
    while length < most and not is_upstream(name.name, projects) and parts[length].islower():
        length += 1
    return ":".join(filter(None, (".".join(parts[:length]), ".".join(parts[length:]))))


def has_package(project: Project, name: str) -> bool:
    """Whether upstream has the top-level package, or a part of that namespace package."""
    return project.has_top_level(name) or project.at(name).kind == "namespace"


def is_upstream(name: str, projects: Sequence[Project]) -> bool:
    """Whether a dotted name is upstream's to provide. A namespace package has other owners too."""
    top, *rest = name.split(".")
    return bool(top) and any(
        it.has_top_level(top) or it.has_top_level(".".join([top, *rest[:1]])) for it in projects
    )


def dotted(target: str) -> str:
    return target.replace(":", ".")


def _is_module(name: str, projects: Sequence[Project]) -> bool:
    parent, _, last = name.rpartition(".")
    # `find` would parse the parent to see whether it makes modules, which tells nothing here.
    return any(
        it.at(f"{it.find(parent).stem}/{last}").kind in ("module", "package", "namespace")
        for it in projects
        if it.find(parent).kind in ("package", "namespace")
    ) or any(it.has_top_level(name) for it in projects if it.at(parent).kind == "namespace")
