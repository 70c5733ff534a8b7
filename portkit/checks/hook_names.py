"""The `names` check for a vendor's file that lies outside upstream's tree, such as `hooks.py`.

Each fault is a line and a message.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence

import portkit_runtime
from portkit.checks.finding_hints import module_clue, name_clue, spelling_clue
from portkit.python.generated_modules import is_generated
from portkit.python.outline import Outline
from portkit.python.project import Project
from portkit.python.pyflakes import find_problems


def undefined_names(source: bytes, tree: ast.Module, outline: Outline) -> Iterator[tuple[int, str]]:
    if outline.makes_names or set(outline.stars) - {"portkit_runtime"}:
        return
    starred = portkit_runtime.__all__ if outline.stars else ()
    for kind, name, line, _ in find_problems(tree, source, "hooks.py"):
        if kind in ("undefined", "starred") and name not in starred:
            yield line, f"undefined name {name!r}"


def broken_imports(
    outline: Outline,
    projects: Sequence[Project],
    supplied: Collection[str] = (),
    *,
    is_built: bool = False,
) -> Iterator[tuple[int, str]]:
    """The imports from upstream that none of `projects` serves.

    `supplied` holds the Python modules and `module:name` targets that are added at run time.
    With `is_built`, as for a wheel, no Python module is still to be generated.
    """
    first, last = projects[0], projects[-1]
    for module, name, line, _ in outline.imports:
        parts = module.split(".")
        above = {".".join(parts[:length]) for length in range(1, len(parts) + 1)}
        if not parts[0] or not {*above, f"{module}:{name}", f"{module}.{name}"}.isdisjoint(
            supplied
        ):
            continue
        places = [(project, project.find(module)) for project in projects]
        present = [(project, place) for project, place in places if place.kind != "absent"]
        if not present:
            stem = places[0][1].stem
            if is_built or not is_generated(first, last, stem, was_source=False):
                clue = module_clue(first, (), stem)
                yield line, f"no module named {module!r} in the repository{clue}"
        elif name and name != "*" and not any(it.offers(place, name) for it, place in present):
            project, place = present[0]
            inside = f"{place.stem}/{name}"
            if (
                is_built
                or place.kind == "module"
                or not is_generated(first, last, inside, was_source=False)
            ):
                clue = name_clue(project, name, near=place.stem)
                clue = clue or spelling_clue(name, project.names(place) or ())
                yield line, f"cannot import name {name!r} from {module!r}{clue}"
