"""Working out what a module's source change makes of an installed package, in memory."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from portkit_runtime import _format
from portkit_runtime._format.errors import Misfit, PatchError
from portkit_runtime._format.files import read_bytes
from portkit_runtime._format.layout import (
    InstalledPath,
    import_name,
    installed_path,
    is_aside,
    is_test,
)
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.source_change import SourceChange, added_content
from portkit_runtime._format.states import APPLIED, REMOVED, UPSTREAM
from portkit_runtime._imports.cache import cached
from portkit_runtime._state import report
from portkit_runtime._state.registry import ActiveModule, Hook, is_within, pending_overlays, watch

if TYPE_CHECKING:
    from portkit_runtime._format.rule_table import Rule

_NOWHERE = "/portkit-overlay"
"""Stands for the folder of a package that exists only in an overlay."""


class Layer(NamedTuple):
    """What one module does to one top-level package."""

    active: ActiveModule
    top: str
    roots: tuple[str, ...]
    """The folders that hold the package: one, or several for a namespace package."""
    files: dict[str, bytes | None]


_layers: list[Layer] = []


class Overlay:
    """A source change, sorted by the top-level packages that it touches."""

    def __init__(self, active: ActiveModule, module: Module) -> None:
        self.active, self.module = active, module
        self.change = SourceChange(module, self._installed)
        self.created = {*module.files, *(d.path for d in self.change.diffs if not d.old_path)}
        self.prefixes: dict[str, str] = {}
        """By top-level package, what comes before it in the repository."""
        self.rules: dict[str, list[Rule]] = {}
        self.loaded = False
        refused = [path for path in sorted(self.change.paths) if not self._take_path(path)]
        refused += [glob for rule in module.rules for glob in self._take_rule(rule)]
        if refused:
            part = "move that change to a module of its own and " if self.prefixes else ""
            raise PatchError(
                f"an overlay cannot deliver {', '.join(refused)}",
                "It reaches the Python files of the manifest's `package`. Ship the module as "
                f"commits with `portkit apply`, or {part}leave it out (`--without NAME`).",
            )
        pending_overlays.update(self.prefixes)
        for top in self.prefixes:
            active.add(Hook(active, "overlay", top, value=self))

    def _installed(self, path: str) -> bytes | None:
        """The installed Python file for a repository path, by which a patch's -p is chosen."""
        inside = installed_path(path, self.module.package).path
        if import_name(inside) is None or os.path.isabs(inside):
            return None
        return _current(inside, tuple(sys.path) or (_NOWHERE,))

    def _take_path(self, path: str) -> bool:
        """Note the package that a path belongs to, and return whether it can be delivered."""
        place = installed_path(path, self.module.package)
        if is_aside(place, self.module.package):
            return True
        if import_name(place.path) is None or not (self._is_target(place) or path in self.created):
            return False
        self.prefixes.setdefault(place.top, place.prefix)
        return True

    def _take_rule(self, rule: Rule) -> Iterator[str]:
        """Note the packages that a rule covers, and yield the globs that cannot be delivered."""
        package = self.module.package
        tops = []
        whole = True
        for glob in (glob for glob in rule.paths if not glob.startswith("!")):
            place = installed_path(glob, package)
            python = glob.endswith((".py", "*"))
            if is_aside(place, package):
                whole = False
            elif python and package and not place.top.isidentifier():
                whole = False
                tops.append(InstalledPath(place.prefix, package.partition(".")[0]))
            elif python and place.top.isidentifier() and self._is_target(place):
                tops.append(place)
            else:
                yield glob
        if not whole or len({place.top for place in tops}) > 1:
            # The count is over the whole repository, of which only a part is installed.
            rule = rule._replace(expected=1, or_more=True)
        for top, prefix in {place.top: place.prefix for place in tops}.items():
            self.prefixes.setdefault(top, prefix)
            self.rules.setdefault(top, []).append(rule)

    def _is_target(self, place: InstalledPath) -> bool:
        return self.module.package.partition(".")[0] in ("", place.top)

    def creates(self, top: str) -> bool:
        """Whether the package is wholly the module's own, so that nothing installed is needed."""
        prefix, package = self.prefixes[top], self.module.package.partition(".")[0]
        starts = {f"{prefix}{top}.py", f"{prefix}{top}/__init__.py"}
        return bool(starts & self.created) or package not in ("", top)

    def compute(self, top: str, roots: tuple[str, ...], importing: str | None) -> None:
        """Work out a package's files at once, so that a misfit shows before any of it runs."""
        roots = roots or (_NOWHERE,)
        _layers[:] = [layer for layer in _layers if layer.top != top or layer.roots == roots]
        if top not in self.prefixes or any(
            it.active is self.active and it.top == top for it in _layers
        ):
            return
        files = self._result(top, roots, _layers)
        maker = None if files else self._maker(top, roots)
        if maker:
            # Holding the same files keeps the other overlay in place for as long as this one.
            changed = (
                path for path in maker.files if self.change.touches(self.prefixes[top] + path)
            )
            files = {path: _current(path, roots) for path in changed}
        names = {path: name for path in files if (name := import_name(path))}
        for path, name in names.items():
            is_imported = name != importing and name in sys.modules
            if is_imported and not maker and _current(path, roots) is not None:
                raise PatchError(
                    f"{name} is already imported, so its source can no longer be changed",
                    "Activate before importing it, or use PORTKIT_PATCHES or `portkit run`.",
                )
        _layers.append(Layer(self.active, top, roots, files))
        self._list_hooks(top, files, names)
        if maker:
            for name in names.values():
                for hook in self.active.hooks_on(name, "overlay"):
                    hook.reason = hook.reason or f"{maker.active.name} already makes this change"
                    hook.state = APPLIED if name in sys.modules else hook.state
        pending_overlays.discard(top)

    def _maker(self, top: str, roots: tuple[str, ...]) -> Layer | None:
        """The earlier overlay that leaves this one nothing to do; None if upstream's code does."""
        prefix = self.prefixes[top]
        for count in range(len(_layers), 0, -1):
            layer = _layers[count - 1]
            if layer.top == top and any(self.change.touches(prefix + p) for p in layer.files):
                try:
                    if self._result(top, roots, _layers[: count - 1]):
                        return layer
                except Misfit:
                    return layer
        return None

    def _list_hooks(self, top: str, files: dict[str, bytes | None], names: dict[str, str]) -> None:
        active = self.active
        active.hooks = [
            hook
            for hook in active.hooks
            if hook.kind != "overlay" or not is_within(hook.import_name, top)
        ]
        if not files:
            active.add(Hook(active, "overlay", top)).state = UPSTREAM
        for path, name in names.items():
            watch(name)
            if not is_test(path):
                hook = active.add(Hook(active, "overlay", name))
                if files[path] is None:
                    hook.state, hook.reason = APPLIED, REMOVED

    def _result(
        self, top: str, roots: tuple[str, ...], under: list[Layer]
    ) -> dict[str, bytes | None]:
        prefix, change = self.prefixes[top], self.change
        change.module = self.module._replace(rules=tuple(self.rules.get(top, ())))
        paths = (
            {prefix + path for path in _python_files(top, roots)} if top in self.rules else set()
        )
        before = {
            path: _current(path.removeprefix(prefix), roots, under)
            for path in sorted(paths | change.paths)
            if change.touches(path) and self._belongs(path, top)
        }

        def wanted(path: str) -> bool:
            left_out_of_the_wheel = before.get(path) is None and path not in self.created
            return path in before and not (is_test(path) and left_out_of_the_wheel)

        def compute() -> tuple[dict[str, bytes | None], list[str]]:
            changed = change.apply(before.get, before, wanted)
            files = {path.removeprefix(prefix): data for path, data in changed.items()}
            return files, change.warnings

        files, warnings = cached(self._inputs(top, before), compute)
        for warning in warnings if under is _layers else ():
            report.say(f"warning: {self.module.name}: {warning}")
        return files

    def _belongs(self, path: str, top: str) -> bool:
        place = installed_path(path, self.module.package)
        return (
            place.top == top and path.endswith(".py") and not is_aside(place, self.module.package)
        )

    def _inputs(self, top: str, before: dict[str, bytes | None]) -> Iterator[str | bytes]:
        """Everything that the result depends on, as its cache key."""
        module = self.module
        # A result is only as good as the code that worked it out.
        engine = os.path.dirname(_format.__file__)
        sources = [os.path.join(engine, n) for n in sorted(os.listdir(engine)) if n.endswith(".py")]
        for found in map(os.stat, [__file__, *sources]):
            yield f"{found.st_mtime_ns} {found.st_size}"
        yield repr(
            (top, module.strip, module.package, module.rules, module.files, len(module.patches))
        )
        yield from (read_bytes(os.path.join(module.path, name)) for name in module.patches)
        yield from (added_content(module, path) for path in module.files)
        yield from (added_content(module, path) for path in module.files_of_patches)
        for path, data in before.items():
            yield from (path, b"-" if data is None else b"+" + data)

    def remove(self) -> bool:
        """Take the overlay away and return true, unless run code or a later overlay rests on it."""
        ours: set[str] = set()
        for layer in _layers:
            if layer.active is self.active:
                ours.update(layer.files)
            elif ours.intersection(layer.files):
                return False
        if not self.loaded:
            _layers[:] = [layer for layer in _layers if layer.active is not self.active]
        return not self.loaded


def lookup(name: str) -> tuple[str, bytes | None] | None:
    """The file name and patched source of a module that an overlay changes, adds or removes."""
    latest: dict[str, tuple[str, bytes | None]] = {}
    for layer in _layers_with(name):
        for path in _paths_of(name):
            if path in layer.files:
                latest[path] = _file_name(path, layer.roots), layer.files[path]
    # A file that became a package is both removed and added.
    return max(latest.values(), key=lambda found: found[1] is not None, default=None)


def _paths_of(name: str) -> tuple[str, str]:
    stem = name.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def _layers_with(name: str) -> list[Layer]:
    """The layers that change, add or remove a Python module."""
    package, file = _paths_of(name)
    return [layer for layer in _layers if package in layer.files or file in layer.files]


def adds_below(name: str) -> bool:
    """Whether an overlay has a file inside this package."""
    folder = name.replace(".", "/") + "/"
    return any(
        path.startswith(folder) and data is not None
        for layer in _layers
        for path, data in layer.files.items()
    )


def mark_loaded(name: str) -> None:
    """Record that an overlaid Python module has run, so its overlays can no longer be removed."""
    for layer in _layers_with(name):
        if layer.active.overlay:
            layer.active.overlay.loaded = True
            for hook in layer.active.hooks_on(name, "overlay"):
                hook.state = APPLIED


def _file_name(path: str, roots: tuple[str, ...]) -> str:
    choices = [os.path.join(root, path) for root in roots]
    return next(filter(os.path.isfile, choices), choices[0])


def _current(path: str, roots: tuple[str, ...], under: list[Layer] = _layers) -> bytes | None:
    """A file's content under the overlays so far, or None if there is no such file."""
    for layer in reversed(under):
        if path in layer.files:
            return layer.files[path]
    name = _file_name(path, roots)
    return read_bytes(name) if os.path.isfile(name) else None


def _python_files(top: str, roots: tuple[str, ...]) -> set[str]:
    found = {f"{top}.py", *(path for layer in _layers for path in layer.files)}
    for root in roots:
        for folder, _, names in os.walk(os.path.join(root, top)):
            inside = os.path.relpath(folder, root)
            found.update(f"{inside}/{name}" for name in names if name.endswith(".py"))
    return found
