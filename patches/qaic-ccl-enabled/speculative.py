"""The `comp_ctx_lengths` input of a speculative-decoding target model."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

INPUT = "comp_ctx_lengths"


def with_lengths_input(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Give `forward` the input, and hand it to the decoder that `forward` calls.

    The ONNX export names and orders its inputs by the signature, so `**kwargs` would not do.
    The parameter comes last to leave positional callers alone.
    """
    signature = inspect.signature(forward)
    added = inspect.Parameter(INPUT, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    signature = signature.replace(parameters=[*signature.parameters.values(), added])

    @functools.wraps(forward)
    def widened(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(self, *args, **kwargs).arguments
        lengths = given.pop(INPUT, None)
        if lengths is None:
            return forward(**given)
        with self.model.register_forward_pre_hook(
            lambda _, inputs, named: (inputs, {**named, INPUT: lengths}), with_kwargs=True
        ):
            return forward(**given)

    widened.__signature__ = signature  # type: ignore[attr-defined]
    return widened
