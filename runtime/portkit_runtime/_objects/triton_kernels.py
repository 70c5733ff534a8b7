"""Triton kernels, which are compiled from source and launched by subscript, and so are rebound."""

from __future__ import annotations

from types import FunctionType
from typing import Any

from portkit_runtime._format.errors import PatchError
from portkit_runtime._format.signatures import live_signature, misfits
from portkit_runtime._state.registry import Hook

_CLASSES = ("KernelInterface", "InterpretedFunction")


def is_kernel(value: object) -> bool:
    """Whether `triton.jit`, `triton.autotune` or `triton.heuristics` made it."""
    return any(
        kind.__name__ in _CLASSES and kind.__module__.startswith("triton.")
        for kind in type(value).__mro__
    )


def definition_of(value: Any) -> Any:
    """The function under a kernel's decorators. Any other value is returned as it is."""
    while is_kernel(value) and hasattr(value, "fn"):
        value = value.fn
    return value


def check_replacement(hook: Hook, kernel: object) -> None:
    """Raise unless upstream's launches of `kernel` will suit what the hook puts in its place."""
    if hook.kind == "wrap":
        raise PatchError(
            "a Triton kernel cannot be wrapped",
            "Replace it, or wrap the function that launches it.",
        )
    if not hasattr(type(hook.value), "__getitem__"):
        raise PatchError(
            "is a Triton kernel, and its replacement cannot be launched",
            "Put @triton.jit below @replace, or replace the function that launches it.",
        )
    ours, theirs = definition_of(hook.value), definition_of(kernel)
    if not (isinstance(ours, FunctionType) and isinstance(theirs, FunctionType)):
        return
    signature = live_signature(ours)
    if hook.value.fn is not ours:  # An autotuner or a heuristic gives some of the arguments.
        signature = signature._replace(required=set())
    if problems := misfits(signature, live_signature(theirs), strict=False):
        raise PatchError(
            f"the kernel does not fit its target: {'; '.join(problems)}",
            "Bring it up to date. If you also replace what launches it, use assign().",
        )
