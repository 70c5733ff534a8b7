"""The modules that are active in this process, and their hooks.

Variables named `active` are `ActiveModule`s. An `import_name` names a Python module.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator

from portkit_runtime._compat import new_lock
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.manifest import Module
from portkit_runtime._format.states import (
    APPLIED,
    FAILED,
    NO_CHANGE,
    NOT_APPLICABLE,
    UPSTREAM,
    WAITING,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from portkit_runtime._imports.overlay import Overlay

Undo = Callable[[], object]
ABSENT: Any = object()
CHANGES = ("wrap", "replace", "assign")
HOOKS = (*CHANGES, "after_import")

lock = new_lock()
"""Guards changes to what is patched. Never held while a module's own code runs."""
activation_lock = new_lock()
"""Held throughout `activate` and `deactivate`. The importer never takes it."""
active_modules: dict[str, ActiveModule] = {}
watched: set[str] = set()
"""The import names that the importer looks at: every target, and the packages above it."""
pending_overlays: set[str] = set()
"""Packages with an overlay still to work out. The first import from one of them does that."""
awaited: dict[str, list[Callable[[Any], None]]] = {}
"""The callbacks of `when_imported`, by the import name that they wait for."""
before_import: dict[str, Callable[[str], None]] = {}
"""By top-level package, what the importer calls with its name just before it is imported."""
_order = itertools.count()


class Hook:
    """One hook, stand-in, test for `already_upstream`, or file of an overlay."""

    def __init__(self, active: ActiveModule, kind: str, target: str, value: Any = None) -> None:
        self.active, self.kind, self.target, self.value = active, kind, target, value
        self.import_name, _, attribute = target.partition(":")
        self.path = tuple(attribute.split(".")) if attribute else ()
        self.rank = (active.rank, next(_order))
        self.key: Any = ABSENT
        self.new = False
        self.only_here = False
        self.source: str | None = None
        """The `package.module:name` from which `value` is imported when the hook applies."""
        self.unless: Callable[[Any], object] | None = None
        self.declared_for: object = None
        """The imported module whose `after_import` function declared this hook, if one did."""
        self.state = WAITING
        self.reason: str | None = None
        self.rebound = False
        """True while something else holds the target, so that the hook does not run."""
        self.placed: object = ABSENT
        """What the target held once this hook had been applied."""

    @property
    def label(self) -> str:
        return self.target if self.key is ABSENT else f"{self.target}[{self.key!r}]"

    def look_up(self, module: object) -> Any:
        """What the target holds now, found without running any of upstream's code."""
        found: Any = module
        for name in self.path:
            for holder in found.__mro__ if issubclass(type(found), type) else (found,):
                if (found := getattr(holder, "__dict__", {}).get(name, ABSENT)) is not ABSENT:
                    break
        if self.key is ABSENT:
            return found
        return dict.get(found, self.key, ABSENT) if issubclass(type(found), dict) else ABSENT

    def clash(self) -> PatchError:
        """The error for a later hook that would replace what this one has changed."""
        if self.kind == "wrap":
            return PatchError(
                f"{self.active.name} wraps it", "Use replace(), which keeps wrappers."
            )
        return PatchError(
            f"{self.active.name} replaces it already",
            "Select only one of the two, give each a [when] table, or make one of them a wrapper.",
        )


class ActiveModule:
    """An active module. Hooks that a program declares for itself have no `module`."""

    def __init__(self, name: str, module: Module | None, rank: tuple[int, ...]) -> None:
        self.name, self.module, self.rank = name, module, rank
        self.hooks: list[Hook] = []
        self.reached: set[str] = set()
        """The import names that its hooks have ever named, and the packages above them."""
        self.packages: set[str] = set()
        """Those packages alone."""
        self.prepared: dict[str, tuple[str, ...]] = {}
        """By top-level package, the folders for which its version and overlay were last checked."""
        self.undos: list[tuple[Hook, object, Undo]] = []
        """Each with the imported module that it belongs to, oldest first."""
        self.seen: dict[str, object] = {}
        """The imported modules that have had their hooks."""
        self.early: list[Hook] = []
        """The hooks applied to a module that is half imported, to be judged when it is whole."""
        self.added: dict[str, str] = {}
        """The repository path of each Python file under `files/`, by import name."""
        self.overlay: Overlay | None = None
        self.requested = True
        """False when only another module's `requires` keeps it active."""
        self.hooked = True
        """False once deactivated, when all that remains is an overlay."""
        self.declared = True
        """False until `hooks.py` has run to its end. It may import a target before that."""
        self.has_begun = False
        """Whether `hooks.py` has started to run."""
        self.foreseen: list[Hook] = []
        """Until `hooks.py` starts to run, the hooks that its source names."""
        self.waits_for: set[str] = set()
        """The top-level packages before whose import `hooks.py` must have run."""
        self.fatal = False
        """Set when a failure must end the process, as no caller is there to catch it."""
        self.at_start_up = False
        self.undecided = False
        """True until its conditions have been looked at. None of it is loaded before."""
        self.inapplicable: str | None = None
        """Why it does not apply in this process."""
        self.version_checked = False
        self.stood_down = False
        self.baked_into: str | None = None
        """The name and version of the installed wheel, if that holds its source change."""
        self.error: PatchError | None = None
        self.deferred_failure: tuple[Hook, Exception] | None = None
        """A failure that an unanswered `already_upstream` may yet excuse."""

    @property
    def live(self) -> bool:
        """Whether it applies here, and has neither failed nor stood down."""
        return not (self.error or self.stood_down or self.undecided or self.inapplicable)

    @property
    def ready(self) -> bool:
        """Whether its hooks may be applied."""
        return self.live and self.hooked and self.declared

    def unanswered(self) -> list[Hook]:
        """The `already_upstream` tests that have not run yet."""
        return [h for h in self.hooks if h.kind == "already_upstream" and h.state == WAITING]

    def add(self, hook: Hook) -> Hook:
        self.hooks.append(hook)
        watch(hook.import_name)
        self.reached.update(_with_packages(hook.import_name))
        self.packages.update(_with_packages(hook.import_name.rpartition(".")[0]))
        return hook

    def stand_ins(self) -> list[Hook]:
        """Its stand-ins, declared or foreseen, while it applies."""
        hooks = (*self.hooks, *self.foreseen) if self.live and self.hooked else ()
        return [hook for hook in hooks if hook.kind == "stand_in"]

    def hooks_on(self, name: str, *kinds: str) -> list[Hook]:
        return [hook for hook in self.hooks if hook.import_name == name and hook.kind in kinds]

    def undo(self, imported: object = ABSENT) -> None:
        """Undo every hook, or those on one imported module."""
        with lock:
            chosen = [it for it in self.undos if imported is ABSENT or it[1] is imported]
            self.undos = [it for it in self.undos if not any(it is other for other in chosen)]
        for _, _, undo in reversed(chosen):
            undo()

    def undo_early(self, name: str, attribute: str | None = None) -> None:
        """Undo the hooks on a half-imported module, or on one of its names."""
        with lock:
            for hook in self.early[::-1]:
                if hook.import_name == name and attribute in (None, hook.path[0]):
                    self.early.remove(hook)
                    if own := [n for n, entry in enumerate(self.undos) if entry[0] is hook]:
                        _, _, undo = self.undos.pop(own[-1])
                        undo()

    def describe(self) -> dict[str, Any]:
        """The module's entry in `status()`."""
        hooks = [hook for hook in (*self.hooks, *self.foreseen) if hook.kind != "already_upstream"]
        states = {hook.state for hook in hooks}
        reason = None
        if self.error:
            state, reason = FAILED, self.error.message
        elif self.undecided or self.inapplicable:
            state, reason = WAITING if self.undecided else NOT_APPLICABLE, self.inapplicable
        elif lost := [hook for hook in hooks if hook.state == FAILED]:
            state, reason = FAILED, f"{self.name}: {lost[0].label}: {lost[0].reason}"
        elif self.stood_down or states == {UPSTREAM}:
            state, reason = UPSTREAM, self.baked_into and f"baked into {self.baked_into}"
        elif not hooks and not self.declared:
            state = WAITING
        elif not hooks and not self.added:
            state, reason = NOT_APPLICABLE, NO_CHANGE
        else:
            state = APPLIED if APPLIED in states or not hooks else WAITING
        targets = [
            {"target": hook.label, "by": hook.kind, "state": hook.state, "reason": hook.reason}
            for hook in hooks
        ]
        package = self.module.package if self.module else ""
        return {"state": state, "reason": reason, "package": package or None, "targets": targets}


def in_order() -> list[ActiveModule]:
    """The active modules, in the order in which their hooks apply."""
    return sorted(active_modules.copy().values(), key=lambda active: active.rank)


def concerned_with(name: str) -> list[ActiveModule]:
    """The active modules, in order, that importing `name` may concern: all, for a top package."""
    if "." not in name:
        return in_order()
    found = [it for it in active_modules.copy().values() if name in it.reached or it.foreseen]
    return sorted(found, key=lambda active: active.rank)


def watch(name: str) -> None:
    """Have the finder look at this import name and the packages above it."""
    watched.update(_with_packages(name))


def _with_packages(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Call back with a Python module: now if it is imported, or else once it is."""
    if name in sys.modules:
        callback(sys.modules[name])
    elif callback not in awaited.get(name, ()):
        awaited.setdefault(name, []).append(callback)
        watch(name)


def is_within(name: str, package: str) -> bool:
    return name == package or name.startswith(package + ".")


def in_reverse(undos: list[Undo]) -> Undo:
    """One undo that runs these, last first."""

    def undo_all() -> None:
        with lock:
            for undo in reversed(undos):
                undo()

    return undo_all
