"""The compute context lengths (CCL) that a model is compiled for."""

import ast


def parse(name: str, value: object) -> list[int] | None:
    """Accept a list of integers, or its literal as a command line passes it."""
    if value is None:
        return None
    problem = f"`{name}` must be a list of integers such as [512, 1024], not {value!r}."
    if isinstance(value, str):
        try:
            value = ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError):
            raise ValueError(problem) from None
    if not isinstance(value, list | tuple) or not all(type(item) is int for item in value):
        raise ValueError(problem)
    return list(value)


def normalise(
    prefill: list[int] | None,
    decode: list[int] | None,
    ctx_len: int | None,
    prefill_seq_len: int | None,
) -> tuple[list[int], list[int]] | tuple[None, None]:
    """Cap both lists at `ctx_len`, and give prefill no length that decode has.

    Odd input (repeats after capping, negative decode lengths) gives what upstream gives, so that
    a model compiles to the same specialisations once this module is dropped.
    """
    if prefill is None or decode is None:
        return None, None
    if ctx_len is None:
        raise TypeError("Pass `ctx_len` to compile() together with the compute context lengths.")
    if prefill_seq_len == 1:
        shared = [min(length, ctx_len) for length in sorted({*prefill, *decode})]
        return shared, list(shared)
    for_decode = {min(length, ctx_len) for length in decode}
    taken = set(for_decode)
    for length in {min(length, ctx_len) for length in prefill}:
        while length in taken:
            length -= 1
        if length >= 0:
            taken.add(length)
    return sorted(taken - for_decode), sorted(for_decode)
