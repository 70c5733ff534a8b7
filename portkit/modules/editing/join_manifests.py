"""Making one manifest of several, with all of their comments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from portkit.errors import PortkitError
from portkit.modules.manifest_writer import append_text, set_keys
from portkit.text import printable
from portkit_runtime._format.files import read_text
from portkit_runtime._format.manifest import Module

_LISTS = ("tags", "requires", "conflicts", "links", "tested_on", "origin", "reference", "formerly")
_PROSE = ("reason", "drop_when")
_IF_STATED = ("package", "versions")
_SAME = ("when", "strip", "reference_only")
_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|\'{3}.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\''
_TOKEN = re.compile(
    rf"{_STRING}|(?P<comment>#[^\n]*)|(?P<rules>^[ \t]*\[\[[ \t]*rules[ \t]*\]\])", re.S | re.M
)


def join_manifests(folder: Path, host: Module, members: Sequence[Module]) -> list[str]:
    """Add the other members to the copy of `host`'s manifest in `folder`. Return warnings."""
    _check_alike(members)
    names = [module.name for module in members]
    values: dict[str, str | list[str]] = {}
    for key in _LISTS:
        items = [item for module in (host, *members) for item in getattr(module, key)]
        if key == "requires":
            items = [item for item in items if item not in names]
        if key == "formerly":
            items = [item for item in items + names if item != folder.name]
        values[key] = list(dict.fromkeys(items))
    for key in (*_PROSE, *_IF_STATED):
        texts = dict.fromkeys(getattr(module, key) for module in members)
        values[key] = "\n\n".join(filter(None, texts))
    for key in ("base", "author"):
        values[key] = next(filter(None, (getattr(m, key) for m in (host, *members))), "")
    if any(module.hooks for module in members) and any(module.has_source for module in members):
        values["runtime"] = _runtime(members)
    set_keys(folder, values)
    carried = (_carried_text(module, host) for module in members if module is not host)
    append_text(folder, "".join(text.rstrip("\n") + "\n" for text in carried))
    if any(set(module.tags) != set(host.tags) for module in members):
        return [f"their tags differed, and {folder.name} has all of them"]
    return []


def _check_alike(members: Sequence[Module]) -> None:
    """Refuse modules that one manifest cannot describe."""
    for module in members:
        if rival := next((other for other in members if other.name in module.conflicts), None):
            raise PortkitError(f"{module.name} conflicts with {rival.name}", "Keep them apart.")
    for key in (*_IF_STATED, *_SAME):
        stating = [module for module in members if key in _SAME or getattr(module, key)]
        for first, module in pairwise(stating):
            if getattr(first, key) != getattr(module, key):
                raise PortkitError(
                    f"{first.name} and {module.name} differ in `{key}`",
                    "Make that the same in both manifests, or keep them apart.",
                )


def _runtime(members: Sequence[Module]) -> str:
    """How to deliver the joined module, so that each part arrives as it did."""
    hooked = {module.runtime != "overlay" for module in members if module.hooks}
    overlaid = {module.runtime != "hooks" for module in members if module.has_source}
    if len(hooked) > 1 or len(overlaid) > 1:
        raise PortkitError(
            "the modules differ in `runtime`, so a change would be delivered twice or not at all",
            "Make that the same in their manifests, or keep them apart.",
        )
    return "overlay" if not hooked.pop() else "both" if overlaid.pop() else "hooks"


def _carried_text(module: Module, host: Module) -> str:
    """A module's comments and rules, and as comments what the joined manifest has no key for."""
    import tomlkit

    text = read_text(module.manifest)
    rules = ""
    if module.rules:
        document = tomlkit.parse(text)
        document.pop("when", None)
        plain = document.as_string()
        start = next((found.start() for found in _TOKEN.finditer(plain) if found["rules"]), None)
        if start is None:
            raise PortkitError(
                f"{module.manifest}: `rules` is written inline", "Write [[rules]] tables instead."
            )
        rules = plain[start:]
    lines = [f"# From {module.name}: {printable(module.summary, '')}"]
    if module.status and module.status != host.status:
        lines.append(f"# Its status was {printable(module.status, '')}.")
    comments = (found["comment"] for found in _TOKEN.finditer(text))
    lines += [comment for comment in comments if comment and comment not in rules]
    return "\n".join(["", *lines, rules])
