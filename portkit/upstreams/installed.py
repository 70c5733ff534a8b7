"""Finding the files of installed packages, without importing them."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Collection, Sequence

from portkit.errors import PortkitError
from portkit.interpreter import ask_python
from portkit.upstreams.members import Member, file_member, folder_members
from portkit_runtime._format.installed import metadata_of

_ASK_FOR_PLACES = """\
import sys
sys.path = list(filter(None, sys.path))
import importlib.util, json
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
print(json.dumps([p for s in specs for p in s.submodule_search_locations or [s.origin] if p]))
"""


def installed_members(python: str, packages: Collection[str]) -> list[Member]:
    """The files of those top-level `packages` that `python` has."""
    places = json.loads(ask_python(python, _ASK_FOR_PLACES, *sorted(packages)))
    if members := package_members(places):
        return members
    if not packages:
        raise PortkitError(
            "nothing says which installed package is upstream", "Set `package` in patch.toml."
        )
    raise PortkitError(
        f"{' or '.join(sorted(packages))} is not installed for {python}",
        "Activate the environment that has it, or name a wheel or NAME==VERSION.",
    )


def package_members(places: Sequence[str]) -> list[Member]:
    """The files of the packages at these paths, with all else that was installed with them."""
    members: list[Member] = []
    for place in filter(os.path.exists, places):
        root, name = os.path.split(place)
        if os.path.isdir(place):
            members += folder_members(place, f"{name}/")
        else:
            members.append(file_member(name, place))
        if info := metadata_of(name.partition(".")[0], root):
            members += folder_members(info, f"{os.path.basename(info)}/")
            members += _recorded(info) if os.path.dirname(info) == root else []
    return list({member.name: member for member in reversed(members)}.values())


def recorded_names(record: bytes) -> list[str]:
    """The paths that a `RECORD` lists."""
    return [row[0] for row in csv.reader(record.decode(errors="replace").splitlines()) if row]


def _recorded(info: str) -> list[Member]:
    """The files in site-packages that the installer says it wrote."""
    record = os.path.join(info, "RECORD")
    names = recorded_names(file_member("", record).read()) if os.path.isfile(record) else []
    inside = (name for name in names if not {"", "..", "__pycache__"} & {*name.split("/")})
    paths = ((name, os.path.join(os.path.dirname(info), name)) for name in inside)
    return [file_member(name, path) for name, path in paths if os.path.isfile(path)]
