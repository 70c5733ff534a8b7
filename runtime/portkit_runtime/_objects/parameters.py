"""Refusing a hook whose parameters do not fit its target's, before a call fails on them."""

from __future__ import annotations

from types import FunctionType

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.signatures import Signature, live_signature, misfits


def check_parameters(
    body: FunctionType, wraps: bool, outer: FunctionType, inner: FunctionType
) -> None:
    """Raise unless `body` can stand for `outer`, which is `inner` or a decorator round it."""
    hook, target = live_signature(body, skip=wraps), live_signature(inner)
    if outer is not inner:
        # A decorator, or the binding of a method, may supply leading arguments or use them up.
        shift = _shift(hook, target)
        used_up = min(max(-shift, 0), outer.__code__.co_argcount)
        hook = live_signature(body, skip=wraps + used_up)
        target = live_signature(inner, skip=max(shift, 0))._replace(required=set())
    if wraps:
        target = _without_unused(target, hook)
    if problems := misfits(hook, target, strict=False):
        raise PatchError(
            f"the hook does not fit its target: {'; '.join(problems)}",
            "Upstream's signature may have changed. Bring the hook up to date.",
        )


def _shift(hook: Signature, target: Signature) -> int:
    """How many places later the target has the first positional parameter that both name."""
    for index, name in enumerate(hook.positional):
        if name in target.positional:
            return target.positional.index(name) - index
    return 0


def _without_unused(target: Signature, hook: Signature) -> Signature:
    """The target without the optional parameters that a wrapper leaves to their defaults."""
    known = {*target.positional, *target.keywords}
    pairs = zip(hook.positional, target.positional, strict=False)
    renamed = {theirs for ours, theirs in pairs if ours not in known}
    used = {*target.required, *hook.positional, *hook.keywords, *renamed}
    return target._replace(
        positional=[name for name in target.positional if name in used],
        keywords=[name for name in target.keywords if name in used],
    )
