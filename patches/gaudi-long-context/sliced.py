"""Causal attention over a long prefix, one chunk of queries and keys at a time.

Tensors are `[batch, heads, tokens, dim]`. The mask is additive and covers every query and key.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor


class Partial(NamedTuple):
    """Attention over some of the keys, in float32.

    `peak` is each row's highest score and `total` its sum of `exp(score - peak)`. A row that
    sees no key has output 0, peak -inf and total 0.
    """

    output: Tensor
    peak: Tensor
    total: Tensor


Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, float], Partial]


def torch_kernel(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Partial:
    scores = query.float() @ key.float().mT * scale + mask
    peak = scores.amax(-1, keepdim=True)
    weights = _relative(scores, peak)
    total = weights.sum(-1, keepdim=True)
    return Partial(_share(weights @ value.float(), total), peak, total)


def hpu_kernel(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float, *, softmax_mode: str
) -> Partial:
    tensors = [tensor.contiguous() for tensor in (query, key, value, mask)]
    # No dropout, not causal, and `requires_backward`, which is what returns the statistics.
    results = torch.ops.hpu.sdpa_recomp_fwd(
        *tensors, 0.0, scale, False, True, softmax_mode, None, "right"
    )
    output, peak, inverse_total = (result.float() for result in results[:3])
    # What the operator returns for a fully masked row is not known, so it is never used.
    blind = mask.amax(-1, keepdim=True) == -math.inf
    return Partial(
        output.masked_fill(blind, 0),
        peak.masked_fill(blind, -math.inf),
        inverse_total.reciprocal().masked_fill(blind, 0),
    )


def merge(first: Partial, second: Partial) -> Partial:
    """The log-sum-exp merge of attention over two disjoint sets of keys."""
    peak = torch.maximum(first.peak, second.peak)
    left = first.total * _relative(first.peak, peak)
    right = second.total * _relative(second.peak, peak)
    total = left + right
    return Partial(_share(left * first.output + right * second.output, total), peak, total)


def chunks(start: int, end: int, size: int) -> Iterator[slice]:
    """Walk back from `end`, so that only the earliest chunk can be short."""
    for stop in range(end, start, -size):
        yield slice(max(stop - size, start), stop)


def sliced_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    *,
    chunk_size: int,
    scale: float | None = None,
    kernel: Kernel = torch_kernel,
    break_graph: Callable[[], None] | None = None,
) -> Tensor:
    """Equal to SDPA with `mask`, which must hide each query's future: those keys are skipped.

    Every chunk gets its part of the mask. Leaving it out where no padding is expected is faster,
    but silently wrong once a request is padded by more than that.
    """
    prefix = key.shape[-2] - query.shape[-2]
    group = query.shape[1] // key.shape[1]
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    outputs = []
    for rows in chunks(0, query.shape[-2], chunk_size):
        merged = None
        own = chunks(prefix, prefix + rows.stop, chunk_size)
        for keys in (*own, *chunks(0, prefix, chunk_size)):
            part = kernel(
                query[..., rows, :],
                key[..., keys, :].repeat_interleave(group, dim=1),
                value[..., keys, :].repeat_interleave(group, dim=1),
                mask[..., rows, keys],
                scale,
            )
            merged = part if merged is None else merge(merged, part)
            if break_graph:
                break_graph()
        assert merged is not None
        outputs.append(merged.output.to(query.dtype))
    return torch.cat(outputs[::-1], dim=-2)


def _relative(scores: Tensor, peak: Tensor) -> Tensor:
    """`exp(scores - peak)`, with 0 rather than NaN where both are -inf."""
    return torch.exp(scores - peak.masked_fill(peak == -math.inf, 0))


def _share(weighted: Tensor, total: Tensor) -> Tensor:
    return weighted / total.masked_fill(total == 0, 1)
