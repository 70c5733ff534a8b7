"""Patching a function in place, by swapping its code, so that every reference to it follows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from portkit_runtime import _compat
from portkit_runtime._compat import BEFORE_SCRIPTING, drop_shortcuts, forget_parameters
from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.signatures import (
    Signature,
    live_signature,
    misfits,
    reordered,
    untaken,
)
from portkit_runtime._objects import forwarding, saved_originals
from portkit_runtime._objects.forwarding import ASYNC_GENERATOR, COROUTINE, kind_of
from portkit_runtime._state.registry import Hook, Undo, in_order, when_imported

_patched: dict[FunctionType, _PatchedFunction] = {}
_numbers = itertools.count()


class _PatchedFunction:
    """One patched function: a copy of what it was, and the hooks on it."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self.original = forwarding.copy_function(function, function.__code__, function.__closure__)
        self.hooks: dict[Hook, Any] = {}

    def rebuild(self) -> None:
        """Chain the hooks: the replacement innermost, and later wrappers round earlier ones."""
        if not self.hooks:
            self._restore()
            return
        hooks = self._inside_out()
        self._forward(hooks[-1], self._chain(hooks[:-1], self.original))
        self._describe(self.hooks[hooks[0]] if hooks[0].kind == "replace" else self.original)

    def _inside_out(self) -> list[Hook]:
        return sorted(self.hooks, key=lambda hook: (hook.kind == "wrap", hook.rank))

    def _chain(self, hooks: list[Hook], inner: Any) -> Any:
        for hook in hooks:
            body = self.hooks[hook]
            if hook.kind == "wrap":
                body = forwarding.forwarder(body, self.original, hook.target, inner)
            inner = body
        return inner

    def for_fx(self, flatten: Any) -> Any:
        from portkit_runtime._objects.fx_tracing import with_flat_parameters

        wrappers = [hook for hook in self._inside_out() if hook.kind == "wrap"]
        inner = vars(self.function)["__wrapped__"]
        return with_flat_parameters(inner, lambda it: self._chain(wrappers, it), flatten)

    def _forward(self, hook: Hook, inner: Any) -> None:
        """Swap in code that calls the outermost hook through new globals.

        The old globals stay, since another thread may be about to read them.
        """
        function, body, wraps = self.function, self.hooks[hook], hook.kind == "wrap"
        number = str(next(_numbers))
        fixed = forwarding.fixed_parameters(body, skip=wraps)
        first = "_portkit_inner_N_, " if wraps else ""
        if fixed:
            parameters, arguments = fixed
            call = f"_portkit_hook_N_({first}{arguments})"
        else:
            parameters, start = "*args, **kwargs", f"_portkit_hook_N_({first}*args"
            call = f"({start}, **kwargs) if kwargs else {start}))"
        function.__globals__[f"_portkit_hook{number}"] = body
        if wraps:
            function.__globals__[f"_portkit_inner{number}"] = inner
        label = f"{hook.active.name} on {hook.target}"
        code = forwarding.forwarding_code(self.original.__code__, parameters, call, label, number)
        self._swap(code, body if fixed else self.original)

    def _describe(self, body: Any) -> None:
        """Make `inspect` give upstream's signature, and the source of the body that now runs."""
        hook = next(iter(self.hooks))
        refusal = _Unscriptable(f"{hook.active.name}: {hook.label}")
        vars(self.function).update({"__wrapped__": body, BEFORE_SCRIPTING: refusal})
        drop_shortcuts(self.function)
        when_imported("inspect", self._sign)

    def _sign(self, inspect: Any) -> None:
        try:
            if self.hooks:
                vars(self.function)["__signature__"] = _compat.late_signature(
                    inspect, self.original
                )
        except (TypeError, ValueError, AttributeError):
            return  # A builtin may have no signature, and `inspect` may be half imported.

    def _restore(self) -> None:
        self._swap(self.original.__code__, self.original)
        own = vars(self.function)
        for name in ("__wrapped__", "__signature__", BEFORE_SCRIPTING):
            own.pop(name, None)
        own.update({**vars(self.original), **own})
        del _patched[self.function]

    def _swap(self, code: Any, defaults: FunctionType) -> None:
        function = self.function
        function.__code__ = code
        function.__defaults__ = defaults.__defaults__
        function.__kwdefaults__ = defaults.__kwdefaults__
        forget_parameters(function)


def patch_function(
    function: FunctionType, hook: Hook, body: Callable[..., Any], owner: Any
) -> Undo:
    """Put a hook on a function. `body` is the function that the hook's author wrote."""
    patched = _patched.get(function) or _PatchedFunction(function)
    if hook in patched.hooks:
        return lambda: None
    if kind_of(body) in (COROUTINE, ASYNC_GENERATOR) and kind_of(body) not in (
        kind_of(patched.original),
        kind_of(_unwrapped(patched.original)),
    ):
        raise PatchError("the hook is `async`, and its target is not of that kind", "Use `def`.")
    if hook.kind == "replace":
        for other in patched.hooks:
            if other.kind == "replace":
                raise other.clash()
    if isinstance(body, FunctionType):
        _check_parameters(hook, body, patched.original)
    restore = saved_originals.redirect(hook, owner, body, function, patched.original)
    patched.hooks[hook] = body
    _patched[function] = patched
    _prepare_fx()
    patched.rebuild()

    def undo() -> None:
        del patched.hooks[hook]
        patched.rebuild()
        restore()

    return undo


@functools.cache
def _prepare_fx() -> None:
    def change(function: FunctionType, flatten: Any) -> Any:
        return _patched[function].for_fx(flatten) if function in _patched else None

    when_imported(_compat.FX_TRACER, lambda tracer: _compat.intercept_fx(tracer, change))


class _Unscriptable(str):
    """A callable that refuses TorchScript. It is a `str` so that it can be pickled."""

    def __call__(self) -> None:
        raise PatchError(
            f"{self}: TorchScript would compile the source, and leave the hook out",
            "Deliver the change as an overlay.",
        )


def hooks_on(function: object) -> list[Hook]:
    patched = _patched.get(function) if isinstance(function, FunctionType) else None
    return list(patched.hooks) if patched else []


def _unwrapped(function: FunctionType) -> FunctionType:
    """The function whose parameters callers see: past decorators that pass everything on."""
    seen = set()
    while function not in seen and live_signature(function).more_positional:
        seen.add(function)
        inner = getattr(function, "__wrapped__", None)
        if isinstance(inner, FunctionType):
            function = _patched[inner].original if inner in _patched else inner
    return function


def _check_parameters(hook: Hook, body: FunctionType, original: FunctionType) -> None:
    """Raise if a call that suits `original` would fail in `body`, or swap its arguments."""
    wraps, inner = hook.kind == "wrap", _unwrapped(original)
    ours, theirs = live_signature(body, skip=wraps), live_signature(inner)
    if inner is original and not _has_outer_wrapper(hook):
        problems = misfits(ours, _without_unused(theirs, ours) if wraps else theirs, strict=False)
    else:
        # A decorator, a wrapper or the binding of a method may add arguments or use them up.
        problems = [*reordered(ours, theirs), *(() if wraps else untaken(ours, theirs))]
    if problems:
        raise PatchError(
            f"the hook does not fit its target: {'; '.join(problems)}",
            "Upstream's signature may have changed. Bring the hook up to date.",
        )


def _has_outer_wrapper(hook: Hook) -> bool:
    """Whether a wrapper is declared that will stand between the callers and this hook."""
    return any(
        other.path == hook.path and (hook.kind == "replace" or other.rank > hook.rank)
        for active in in_order()
        if active.live
        for other in active.hooks_on(hook.import_name, "wrap")
    )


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
