"""Whether a module applies here: PORTKIT_DISABLE, its `[when]` table, and the other modules."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from portkit_runtime._format import installed
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.selection import is_selected
from portkit_runtime._format.variables import DISABLE, disabled
from portkit_runtime._imports import finder, preflight
from portkit_runtime._state.registry import ActiveModule, active_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from portkit_runtime._format.versions import Version


def why_not_wanted(module: Module) -> str | None:
    """Why the module is not applicable, as far as that can be told without looking for anything."""
    if is_selected(module, disabled()):
        return f"{DISABLE} turns it off"
    for name, allowed in module.when.env.items() if module.when else ():
        if (value := os.environ.get(name, "")) not in allowed:
            return f"it is for {name}={' or '.join(allowed)}, and that is {value or 'not set'}"
    for name in module.requires:
        if name in active_modules and active_modules[name].inapplicable:
            return f"it requires {name}, which is not applicable"
    return None


def must_wait(active: ActiveModule, module: Module, importing: str) -> bool:
    """Whether to decide only as the module's package is imported, or after a requirement.

    At start-up `sys.path` is not complete, and a probe is no business of other programs.
    """
    if any(active_modules[name].undecided for name in module.requires if name in active_modules):
        return True
    when, top = module.when, module.package.partition(".")[0]
    if not when or not any(when._replace(env={})) or top in ("", importing) or top in sys.modules:
        return False
    return active.at_start_up or bool(when.probe) or not finder.find_installed(top)


def why_unmet(module: Module, load_probe: Callable[[str], Callable[[], object]]) -> str | None:
    """Which of the version, the installed packages and the probe rules the module out, if any."""
    if not (when := module.when):
        return None
    top = module.package.partition(".")[0]
    if when.versions:
        from portkit_runtime._format import versions

        text, version = _installed_version(top)
        if not versions.allows(when.versions, version):
            return f"it is for {top} {when.versions}, and {text} is installed"
    for name in when.importable:
        if not _is_importable(name):
            return f"it needs {name}, which is not installed"
    if when.probe and not load_probe(when.probe)():
        return f"its probe, {when.probe}, says no"
    return None


def check_company(active: ActiveModule, module: Module) -> None:
    """Raise if the module conflicts with one that applies, or requires one that has failed."""
    for other in list(active_modules.values()):
        theirs = other.module.conflicts if other.module else ()
        if not (theirs or module.conflicts or module.requires):
            continue
        if other.error and other.name in module.requires:
            raise PatchError(f"requires {other.name}, which failed")
        applies = other.hooked and not (other.error or other.undecided or other.inapplicable)
        if applies and (other.name in module.conflicts or active.name in theirs):
            raise PatchError(f"conflicts with {other.name}", "Activate only one of them.")


def package_roots(top: str) -> tuple[str, ...]:
    """The folders from which a top-level package has been imported, or would be."""
    if spec := None if top in sys.modules else finder.find_installed(top):
        return preflight.roots_of(spec.submodule_search_locations, spec.origin)
    return preflight.imported_roots(top)


def _installed_version(top: str) -> tuple[str, Version]:
    from portkit_runtime._format import versions

    roots = package_roots(top)
    text = next(filter(None, (installed.version_of(top, root) for root in roots)), "")
    if (version := versions.parse(text)) is None:
        raise PatchError(
            f"its [when] asks for the version of {top}, which cannot be found here",
            f"Install {top}, for instance with `pip install -e`.",
        )
    return text, version


def _is_importable(name: str) -> bool:
    from importlib.util import find_spec

    if name in sys.modules:
        return sys.modules[name] is not None
    try:
        return find_spec(name) is not None
    except ImportError:
        return False
