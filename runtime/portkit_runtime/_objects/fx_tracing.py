"""Letting torch.fx trace a hooked function.

For a function with keyword-only or starred parameters, torch.fx rewrites the code so that each
takes one positional proxy. It reads them from `__wrapped__`, so the rewrite fits the function
inside the hooks, and not the forwarding code.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def with_flat_parameters(
    inner: Function, add_hooks: Callable[[Function], Function], flatten: Function
) -> Function:
    """What torch.fx should call: hooks get an ordinary call, and `inner` the starred proxies."""
    signature = inspect.signature(inspect.unwrap(inner))
    kinds = {name: it.kind for name, it in signature.parameters.items()}
    positional = [name for name in kinds if kinds[name] < inspect.Parameter.VAR_POSITIONAL]
    keywords = [name for name in kinds if kinds[name] is inspect.Parameter.KEYWORD_ONLY]
    starred = [name for name in kinds if name not in (*positional, *keywords)]
    order = [*positional, *keywords, *starred]

    def traced(*values: Any) -> Any:
        given = dict(zip(order, values, strict=True))

        def innermost(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            flat = {**call.arguments, **{it: call.arguments[it] or given[it] for it in starred}}
            return flatten(inner, len(order))(*(flat[name] for name in order))

        # A decorator's own code takes other parameters than those that torch.fx has read.
        hooked = add_hooks(inner if hasattr(inner, "__wrapped__") else innermost)
        return hooked(*(given[it] for it in positional), **{it: given[it] for it in keywords})

    return traced
