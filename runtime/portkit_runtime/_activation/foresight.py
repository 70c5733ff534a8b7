"""Reading from a module's source what it targets and imports, without running it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.manifest import Module
from portkit_runtime._imports.cache import cached

TYPE_CHECKING = False
if TYPE_CHECKING:
    from portkit_runtime._activation.named_targets import Reading

_READER = str(os.stat(os.path.join(os.path.dirname(__file__), "named_targets.py")).st_mtime_ns)
"""A reading is only as good as the code that made it."""


def foresee(module: Module) -> list[tuple[str, str]] | None:
    """The kind and target of each hook, or None if one of them cannot be told."""
    paths, targets, imported = [os.path.join(module.path, "hooks.py")], [], set()
    for path in paths:
        named, imports = _read(path)
        if named is None:
            return None
        targets += named
        for name in imports:
            if not name.startswith("."):
                imported.add(name.partition(".")[0])
            # A file beside it is also reached by its plain name, once its folder is on `sys.path`.
            if name != "portkit_runtime":
                paths += (it for it in _files_of(name, path) if it not in paths)
    if module.package:
        return targets
    # With no package to go by, a library that is imported may be what declares the hooks.
    known = {"portkit_runtime", *(top_of(target) for _, target in targets)}
    return targets if targets and imported <= known | sys.stdlib_module_names else None


def hooks_imports(module: Module) -> list[str]:
    """The libraries that `hooks.py` is sure to import before any of its hooks takes effect."""
    named, imports = _read(os.path.join(module.path, "hooks.py"))
    if any(kind == "stand_in" for kind, _ in named or ()):
        return []  # A stand-in is in effect as soon as it is declared.
    return [name for name in imports if not name.startswith(".")]


def probe_imports(module: Module) -> list[str]:
    """The libraries that calling the module's probe is sure to import."""
    name, _, function = (module.when.probe if module.when else "").partition(":")
    if not name.startswith("."):
        return [name] if name else []
    files = list(_files_of(name, os.path.join(module.path, "hooks.py")))
    source = read_bytes(files[-1]) if files else b""

    def read() -> list[str]:
        from portkit_runtime._activation.named_targets import read_call_imports

        return read_call_imports(source, function)

    return cached((_READER, function, source), read)


def top_of(target: str) -> str:
    """The top-level package of `package.module:name`."""
    return target.partition(":")[0].partition(".")[0]


def _read(path: str) -> Reading:
    source = read_bytes(path)

    def read() -> Reading:
        from portkit_runtime._activation.named_targets import read_targets

        return read_targets(source)

    return cached((_READER, source), read)


def _files_of(relative: str, importer: str) -> Iterator[str]:
    """The module's own files that an import in the file `importer` may run."""
    stem, name = importer, relative.lstrip(".")
    for _ in range(len(relative) - len(name) or 1):
        stem = os.path.dirname(stem)
    for part in name.split("."):
        stem = os.path.join(stem, part)
        yield from filter(os.path.isfile, (f"{stem}.py", os.path.join(stem, "__init__.py")))
