"""Holding a module's code back while a library that it imports is itself importing upstream.

Had the module's code come first, that library's import would have ended before any hook applied.
So waiting gives one result in either order, where going ahead would meet a half-imported library.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable

from portkit_runtime import _compat
from portkit_runtime._state.registry import ActiveModule, activation_lock

held: dict[ActiveModule, str] = {}
"""For each `hooks.py` that is held back, the import name that it waits for."""


def may_wait() -> bool:
    """Whether there is no `activate` under way, whose caller counts on the hooks."""
    return not _compat.is_held(activation_lock)


def wait_for(names: Iterable[str], resume: Callable[[], None]) -> str | None:
    """If this thread is importing one of these, or a package above, name it and resume after it."""
    for name in names if may_wait() else ():
        while name:
            is_ours = not _compat.is_loading_elsewhere(name)
            if is_ours and _compat.when_loaded(sys.modules.get(name), resume):
                return name
            name = name.rpartition(".")[0]
    return None


def is_still_held(active: ActiveModule) -> bool:
    """Whether its `hooks.py` must stay held back. Another thread's import is waited for here."""
    if (name := held.get(active)) and may_wait():
        _compat.wait_for_other_threads([name])
        return _compat.is_loading(sys.modules.get(name))
    return False
