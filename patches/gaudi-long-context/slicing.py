"""When a FusedSDPA call is sliced, and how finely."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import habana_frameworks.torch as htorch
import torch
from vllm_gaudi.extension.bucketing.common import get_bucketing_manager
from vllm_gaudi.extension.config import boolean
from vllm_gaudi.extension.logger import logger
from vllm_gaudi.extension.runtime import get_config

from . import sliced

PREFIX = "VLLM_HPU_FSDPA_SLICE_"
STEP = 1024


class Slicer:
    """Takes the place of a `ModuleFusedSDPA` for one call."""

    def __init__(self, threshold: int, chunk_size: int, break_graph: Callable[[], None] | None):
        self.threshold = threshold
        self.chunk_size = chunk_size
        self.break_graph = break_graph
        self.has_operator = hasattr(torch.ops.hpu, "sdpa_recomp_fwd")

    def suits(self, batch_size: int, queries: int, keys: int) -> bool:
        return batch_size == 1 and queries < keys and keys >= self.threshold

    def __call__(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: torch.Tensor,
        _dropout: float,
        _is_causal: bool,
        scale: float | None,
        softmax_mode: str,
        *_rest: Any,
    ) -> torch.Tensor:
        fused = functools.partial(sliced.hpu_kernel, softmax_mode=softmax_mode)
        return sliced.sliced_attention(
            query,
            key,
            value,
            mask,
            chunk_size=self.chunk_size,
            scale=scale,
            kernel=fused if self.has_operator else sliced.torch_kernel,
            break_graph=self.break_graph,
        )


def configured_slicer() -> Slicer | None:
    """Read the variables, with the defaults and limits that upstream later gave them."""
    if not _flag("ENABLED"):
        return None
    if obstacle := _obstacle():
        if PREFIX + "ENABLED" in os.environ:
            logger().warning("%sENABLED has no effect: slicing needs %s.", PREFIX, obstacle)
        return None
    manager = get_bucketing_manager()
    threshold = _number("SEQ_LEN_THLD", min(manager.max_num_batched_tokens, 8192))
    if threshold < STEP or threshold <= manager.block_size:
        raise ValueError(
            f"{PREFIX}SEQ_LEN_THLD is {threshold}: set it to at least {STEP} and above the "
            f"block size, or set {PREFIX}ENABLED=0."
        )
    chunk_size = math.ceil(_number("CHUNK_SIZE", threshold // 2) / STEP) * STEP
    if not manager.block_size < chunk_size <= threshold:
        raise ValueError(
            f"{PREFIX}CHUNK_SIZE comes to {chunk_size} when rounded up to a multiple of {STEP}: "
            f"it must be above the block size and at most the threshold, {threshold}."
        )
    breaks = htorch.utils.internal.is_lazy() and _flag("WITH_GRAPH_BREAKS")
    return Slicer(threshold, chunk_size, htorch.core.mark_step if breaks else None)


def _obstacle() -> str | None:
    config = get_config()
    if not config.use_bucketing or config.bucketing_strategy != "pad":
        return "VLLM_BUCKETING_STRATEGY=pad"
    if config.merged_prefill:
        return "merged prefill off"
    # Intel Neural Compressor swaps in its own attention, which slicing would go around.
    if "QUANT_CONFIG" in os.environ:
        return "QUANT_CONFIG unset"
    if not getattr(get_bucketing_manager(), "initialized", False):
        return "an initialised bucketing manager"
    return None


def _flag(name: str) -> bool:
    return bool(boolean(os.environ.get(PREFIX + name, "1").strip()))


def _number(name: str, default: int) -> int:
    value = os.environ.get(PREFIX + name, default)
    try:
        return int(value)
    except ValueError:
        raise ValueError(f"{PREFIX}{name} must be a number of tokens: {value!r}") from None
