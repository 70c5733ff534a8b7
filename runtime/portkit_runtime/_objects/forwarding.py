"""Code objects that pass a call on, for putting inside a function whose identity must last."""

from __future__ import annotations

import functools
from types import CodeType, FunctionType
from typing import Any

from portkit_runtime._compat import drop_shortcuts
from portkit_runtime._format.signatures import live_signature

GENERATOR, COROUTINE, ITERABLE_COROUTINE, ASYNC_GENERATOR = 0x20, 0x80, 0x100, 0x200
_KIND = GENERATOR | COROUTINE | ASYNC_GENERATOR
_DESCRIPTION = tuple({*functools.WRAPPER_ASSIGNMENTS} - {"__annotations__", "__annotate__"})

# An asynchronous generator has no `yield from`, so sending, throwing and closing are spelt out.
_BODIES = {
    0: "return {call}",
    GENERATOR: "return (yield from {call})",
    COROUTINE: """\
_portkit_result = {call}
return await _portkit_result if hasattr(_portkit_result, "__await__") else _portkit_result""",
    ASYNC_GENERATOR: """\
_portkit_inner = {call}
_portkit_step = _portkit_inner.__anext__()
while True:
    try:
        _portkit_item = await _portkit_step
    except StopAsyncIteration:
        return
    try:
        _portkit_sent = yield _portkit_item
    except GeneratorExit:
        await _portkit_inner.aclose()
        raise
    except BaseException as _portkit_error:
        _portkit_step = _portkit_inner.athrow(_portkit_error)
    else:
        _portkit_step = _portkit_inner.asend(_portkit_sent)""",
}


def kind_of(function: object) -> int:
    """The flag that makes it a generator, a coroutine or an asynchronous generator; or 0."""
    return function.__code__.co_flags & _KIND if isinstance(function, FunctionType) else 0


def fixed_parameters(body: object, skip: int) -> tuple[str, str] | None:
    """The hook's parameters after the first `skip`, and the arguments that pass them on.

    None when it takes `*args` or `**kwargs`. Calls without those are several times cheaper.
    """
    if not isinstance(body, FunctionType):
        return None
    code = body.__code__
    positional, keywords, _, *starred = live_signature(body, skip)
    if any(starred) or code.co_argcount - len(body.__defaults__ or ()) < skip:
        return None
    arguments = [*positional, *(f"{name}={name}" for name in keywords)]
    if code.co_posonlyargcount > skip:
        positional.insert(code.co_posonlyargcount - skip, "/")
    parameters = [*positional, "*", *keywords] if keywords else positional
    return ", ".join(parameters), ", ".join(arguments)


def forwarding_code(
    like: CodeType, parameters: str, call: str, label: str, number: str = ""
) -> CodeType:
    """Code of the same kind and name as `like`, with as many free variables, that runs `call`.

    `call` must reach its callee through a global: torch.compile cannot trace a function that is
    held as a constant. `number` takes the place of `_N_` in the names of those globals.
    """
    kind = like.co_flags & _KIND
    cells = ", ".join(f"_portkit_cell{n}" for n in range(len(like.co_freevars)))
    lines = [f"nonlocal {cells}"] if cells else []
    lines += _BODIES[kind].format(call=call).split("\n")
    keyword = "async def" if kind in (COROUTINE, ASYNC_GENERATOR) else "def"
    source = f"def outer({cells}):\n {keyword} inner({parameters}):\n  " + "\n  ".join(lines)
    code = _compiled(source)
    changes: dict[str, Any] = {"co_flags": code.co_flags | like.co_flags & ITERABLE_COROUTINE}
    changes["co_names"] = tuple(name.replace("_N_", number) for name in code.co_names)
    if hasattr(like, "co_qualname"):
        changes["co_qualname"] = like.co_qualname
    return code.replace(co_name=like.co_name, co_filename=f"<portkit: {label}>", **changes)


@functools.cache
def _compiled(source: str) -> CodeType:
    """The inner function's code. `exec` is used, as `compile` first builds all of `ast`'s types."""
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    return inner_code(namespace["outer"].__code__)


def inner_code(code: CodeType) -> CodeType:
    """The code of the last function that `code` defines."""
    return [value for value in code.co_consts if isinstance(value, CodeType)][-1]


def forwarder(callee: Any, like: Any, label: str, first: Any = None) -> FunctionType:
    """A new plain function that calls `callee`, with any `first` argument, and passes for `like`.

    A bound method could supply that argument, but older versions of torch.compile cannot trace one.
    """
    model = like.__code__ if isinstance(like, FunctionType) else forwarder.__code__
    call = f"callee({'' if first is None else 'first, '}*args, **kwargs)"
    code = forwarding_code(model, "*args, **kwargs", call, label)
    namespace = {"callee": callee, "first": first, "__builtins__": __builtins__}
    function = FunctionType(code, namespace, closure=getattr(like, "__closure__", None))
    updated = ["__dict__"] if isinstance(like, FunctionType) else []
    functools.update_wrapper(function, like, _description(like), updated)
    drop_shortcuts(function)
    return function


def _description(function: object) -> tuple[str, ...]:
    """The attributes to copy. From Python 3.14, reading `__annotations__` would evaluate them."""
    is_deferred = getattr(function, "__annotate__", None) is not None
    return (*_DESCRIPTION, "__annotate__" if is_deferred else "__annotations__")


def copy_function(function: FunctionType, code: CodeType, closure: Any) -> FunctionType:
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copy, function, _description(function))
    copy.__dict__ = vars(function).copy()  # Without the `__wrapped__` that was just added.
    return copy
