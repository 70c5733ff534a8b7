"""Scaffolding a vendor's package, which carries its modules to wherever it is installed."""

from __future__ import annotations

import json
import keyword
import os
import re
import sys
from collections.abc import Sequence

from portkit.errors import PortkitError
from portkit.files import write_atomically
from portkit_runtime._format.selection import select, split_selectors

_TEMPLATES = os.path.join(os.path.dirname(__file__), "templates", "wheel")
_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?")


def scaffold_wheel(
    root: str,
    patches: str,
    name: str | None = None,
    activate: Sequence[str] = (),
    runtime_only: bool = False,
) -> list[str]:
    """Write the package in a folder of its own under `root`, and return the files written.

    The modules stay in `patches`, behind a link: a wheel or an sdist gets a copy, and an editable
    install sees edits. `activate` lists the selectors that installing it makes active. With
    `runtime_only` it depends on portkit-runtime, in place of portkit.
    """
    name = name or "vendor-patches"
    package = re.sub(r"[-.]", "_", name).lower()
    taken = {
        "portkit",
        "portkit_runtime",
        "portkit_runtime_only",
        "portkit_patches",
        *sys.stdlib_module_names,
    }
    if not _NAME.fullmatch(name) or package in taken or keyword.iskeyword(package):
        raise PortkitError(
            f"{name!r} cannot name the package",
            "Use letters, digits and `._-`, starting with a letter, as in acme-patches.",
        )
    patches = os.path.join(root, patches)
    selectors = [word for text in activate for word in text.replace(",", " ").split()]
    select([patches] if os.path.isdir(patches) else [], *split_selectors(selectors))
    folder = os.path.join(root, name)
    if os.path.lexists(folder):
        raise PortkitError(f"{folder} already exists", "Choose another --name, or move it away.")
    needs = "portkit-runtime" if runtime_only else "portkit"
    files = _render(
        {"name": name, "package": package, "selectors": selectors, "needs": needs}, package
    )
    for path, text in files.items():
        write_atomically(os.path.join(folder, path), text.encode())
    link = os.path.join(folder, package, "modules")
    os.symlink(os.path.relpath(patches, os.path.dirname(link)), link)
    return [*(os.path.join(folder, path) for path in files), link]


def _render(values: dict[str, object], package: str) -> dict[str, str]:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    # JSON's strings and lists are TOML's and Python's too.
    environment.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False)
    templates = {
        "pyproject.toml": "pyproject.toml",
        f"{package}/__init__.py": "package.py",
        f"{package}.pth": "package.pth",
        f"{package}.start": "package.start",
    }
    return {
        path: environment.get_template(f"{template}.jinja").render(values)
        for path, template in templates.items()
    }
